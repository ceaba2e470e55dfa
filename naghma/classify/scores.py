"""Scores are (rows, classes) probabilities, where a row of zeros means no evidence. A label of -1 is none."""

import numpy as np


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """(rows, classes) float32, with a row of zeros for -1."""
    return (labels[:, None] == np.arange(classes)).astype(np.float32)


def best_classes(scores: np.ndarray) -> np.ndarray:
    """(rows,) each row's likeliest class, or -1 where there is no evidence."""
    return np.where(scores.any(axis=1), scores.argmax(axis=1), -1)


def margin(scores: np.ndarray, *, floor: float = 1e-6) -> np.ndarray:
    """(rows,) the log of how many times likelier each row's best class is than its second, both raised by `floor`."""
    second, best = np.log(np.partition(scores, -2, axis=1)[:, -2:] + floor).T
    return best - second


def shares(mass: np.ndarray) -> np.ndarray:
    """Each row divided by its sum. Zeros stay zeros."""
    sums = mass.sum(axis=-1, keepdims=True)
    return np.divide(mass, sums, out=np.zeros_like(mass), where=sums > 0)


def lead(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(rows,) how far the `chosen` column of each row of `values` lies above the greatest of the others."""
    own = chosen[:, None] == np.arange(values.shape[1])
    return values[own] - np.where(own, -np.inf, values).max(axis=1)
