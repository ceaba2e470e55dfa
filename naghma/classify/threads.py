"""Keeping NumPy and SciPy to one thread, which makes fitting several times as fast.

Each has its own OpenBLAS, and PyTorch and faiss have thread pools too. Fitting alternates between them in small steps,
and the idle threads of one pool spin on the cores that the next needs.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (the controller finds only libraries that are loaded)
from threadpoolctl import ThreadpoolController

# faiss's OpenBLAS runs on OpenMP, and keeps its threads for the neighbour search.
_OPENBLAS = ThreadpoolController().select(threading_layer="pthreads")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block, or as a decorator."""
    with _OPENBLAS.limit(limits=1):
        yield
