"""Progress on long work. The library reports it here and draws nothing unless a caller asks for bars."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_bars: ContextVar["Progress | None"] = ContextVar("bars", default=None)


def track(items: Iterable[T], description: str, *, total: int | None = None) -> Iterator[T]:
    """Yield `items`, moving a bar if `shown` is in force. Give `total` when `items` has no length."""
    bars = _bars.get()
    if bars is None:
        yield from items
        return
    task = bars.add_task(description, total=total)
    try:
        yield from bars.track(items, total=total, task_id=task)
    finally:
        bars.remove_task(task)


@contextmanager
def shown() -> Iterator[None]:
    """Show naghma's log lines on standard error, with progress bars when that is a terminal."""
    from rich.console import Console
    from rich.logging import RichHandler
    from rich.progress import Progress

    console = Console(stderr=True)
    handler: logging.Handler = logging.StreamHandler()
    if console.is_terminal:
        handler = RichHandler(console=console, show_time=False, show_level=False, show_path=False)
    logger = logging.getLogger("naghma")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    with Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)
            logger.removeHandler(handler)
            logger.setLevel(level)
