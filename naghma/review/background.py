"""Work that goes on while the page is in use."""

import logging
import threading
from collections.abc import Callable

from naghma.errors import NaghmaError

logger = logging.getLogger(__name__)


class Background:
    """Runs one job at a time in a thread of its own, which does not hold up the end of the program."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self.error = ""
        """Why the last job failed, or "" if it did not."""

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, job: Callable[[], object]) -> None:
        """Begin `job`, unless one is running."""

        def run() -> None:
            self.error = failure(job)

        if not self.running:
            self._thread = threading.Thread(target=run, daemon=True)
            self._thread.start()

    def join(self) -> None:
        if self._thread:
            self._thread.join()


def failure(job: Callable[[], object]) -> str:
    """Do `job`, and give its error as a message for the page, or "" if there is none."""
    try:
        job()
    except (NaghmaError, OSError) as error:
        return str(error)
    except Exception as error:
        logger.exception("An unexpected error in the review page")
        return f"an unexpected error ({error!r}); the terminal has the details"
    return ""
