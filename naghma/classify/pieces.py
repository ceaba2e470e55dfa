"""Row-by-row work on long arrays, done a piece at a time so that its intermediate results stay small."""

from collections.abc import Callable

import numpy as np


def in_pieces(compute: Callable[[slice], np.ndarray], rows: int, *, size: int = 4096) -> np.ndarray:
    """What `compute` makes of `rows` rows, when it is given slices of `size`."""
    first = compute(slice(size))
    if rows <= size:
        return first
    result = np.empty((rows, *first.shape[1:]), first.dtype)
    result[:size] = first
    for start in range(size, rows, size):
        result[start : start + size] = compute(slice(start, start + size))
    return result
