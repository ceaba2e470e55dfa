"""From slices to chunks, and from chunks to recordings."""

import numpy as np
from scipy.sparse import csr_array


def pooled(values: np.ndarray, owners: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(count, columns) weighted means of the rows of `values` by owner; zeros for one that has none."""
    weights = np.ones(len(owners)) if weights is None else weights
    shares = (weights / np.bincount(owners, weights)[owners]).astype(np.float32)
    return csr_array((shares, (owners, np.arange(len(owners)))), shape=(count, len(owners))) @ values
