"""Many small pieces of NumPy work, spread over the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")


def in_threads(work: Callable[[T], None], pieces: Iterable[T]) -> None:
    """Do `work` on each piece, in as many threads as BLAS may use. BLAS has one meanwhile, or the two would fight."""
    threads = min((library["num_threads"] for library in _blas().info()), default=None)
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, pieces))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A block in which NumPy leaves the other cores to somebody else's threads."""
    with _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
