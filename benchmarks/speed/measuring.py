"""Time and memory of work that is done in other processes, so that no row inherits another's caches or threads."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pkgutil import resolve_name
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

NAGHMA = [sys.executable, "-m", "naghma"]


@dataclass
class Cost:
    seconds: float = 0.0
    gigabytes: float = 0.0
    """The peak of the sum of resident memory over all child processes, which counts shared libraries in each."""

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 0}f} s, {self.gigabytes:.2f} GB"


@contextmanager
def watched() -> Iterator[Cost]:
    """Yield the cost of a block, which is known once it has ended."""
    cost, done = Cost(), threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            with suppress(psutil.Error):
                resident = sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                cost.gigabytes = max(cost.gigabytes, resident / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        done.set()


def apart(function: str, *arguments: object) -> Any:
    """Call a `module.function` of this package in a fresh process, which alone imports it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_call, function, *arguments).result()


def _call(function: str, *arguments: object) -> Any:
    return resolve_name(f"{__package__}.{function}")(*arguments)


def timed(function: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def naghma(*arguments: str | os.PathLike[str]) -> Cost:
    """Run the command as a user does."""
    with watched() as cost:
        done = subprocess.run([*NAGHMA, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return cost


def row(work: str, result: object) -> None:
    print(f"| {work} | {result} |", flush=True)
