"""Small operations on scores, labels and vectors.

Scores are (rows, classes) probabilities, where a row of zeros means no evidence. A label of -1 is no label.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """(rows, classes) float32, with a row of zeros for -1."""
    return (labels[:, None] == np.arange(classes)).astype(np.float32)


def best_classes(scores: np.ndarray) -> np.ndarray:
    """(rows,) each row's likeliest class, or -1 where there is no evidence."""
    return np.pad(scores, ((0, 0), (1, 0))).argmax(axis=1) - 1


def lead(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(rows,) how far the `chosen` column of each row of `values` lies above the greatest of the others."""
    own = chosen[:, None] == np.arange(values.shape[1])
    return values[own] - np.where(own, -np.inf, values).max(axis=1)


def shares(mass: np.ndarray) -> np.ndarray:
    """Each row divided by its sum. Zeros stay zeros."""
    sums = mass.sum(axis=-1, keepdims=True)
    return np.divide(mass, sums, out=np.zeros_like(mass), where=sums > 0)


def unit(vectors: np.ndarray) -> np.ndarray:
    """`vectors` at length 1 along their last axis, as float32. Zeros stay zeros."""
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], np.float32(1e-20))


def pooled(values: np.ndarray, ids: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(count, columns) weighted means of the rows of `values` that share one of `ids`; zeros for an unused id."""
    weights = np.ones(len(ids)) if weights is None else weights
    parts = (weights / np.bincount(ids, weights)[ids]).astype(np.float32)
    return csr_array((parts, (ids, np.arange(len(ids)))), shape=(count, len(ids))) @ values


def temperature_scaled(scores: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """`scores`, with each row's temperature raised until its best score is at most its `confidence`."""
    if not scores.size:
        return scores
    # A class with no evidence stays at zero.
    logs = np.where(scores > 0, np.log(scores.astype(float) + 1e-30), -1e6)
    low, high = np.full((len(scores), 1), 0.01), np.ones((len(scores), 1))
    for _ in range(16):
        power = (low + high) / 2
        above = softmax(power * logs, axis=1).max(axis=1, keepdims=True) > confidence[:, None]
        low, high = np.where(above, low, power), np.where(above, power, high)
    return softmax(high * logs, axis=1) * scores.any(axis=1, keepdims=True)
