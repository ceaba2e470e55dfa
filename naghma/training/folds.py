"""Scores of labelled recordings that were got without their group's labels."""

from collections.abc import Callable

import numpy as np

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


def in_several_groups(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether each row's class would still have an example with the row's group left out."""
    classes, counts = np.unique(np.unique(np.stack([labels, groups]), axis=1)[0], return_counts=True)
    return np.isin(labels, classes[(counts > 1) & (classes >= 0)])
