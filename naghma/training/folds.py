"""Scores of labelled recordings that were got without their group's labels, and from chunks to recordings."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from naghma.catalog.splits import group_folds

FOLDS = 5


def out_of_fold(
    score: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    groups: np.ndarray,
    classes: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(recordings, classes) scores, with zeros for unlabelled recordings.

    `score` takes the (recordings,) mask of those whose labels it must not use, and scores every recording.
    """
    folds = group_folds(labels, groups, FOLDS, rng)
    scores = np.zeros((len(labels), classes), np.float32)
    for fold in np.unique(folds[folds >= 0]):
        if (folds[folds >= 0] != fold).any():
            scores[folds == fold] = score(folds == fold)[folds == fold]
    return scores


def pooled(values: np.ndarray, owners: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(count, columns) weighted means of the rows of `values` by owner; zeros for one that has none."""
    weights = np.ones(len(owners)) if weights is None else weights
    shares = (weights / np.bincount(owners, weights)[owners]).astype(np.float32)
    return csr_array((shares, (owners, np.arange(len(owners)))), shape=(count, len(owners))) @ values
