"""Cross-validation by group: every labelled row is scored by a fit that saw no label of its group."""

from collections.abc import Callable

import numpy as np

from naghma.catalog.splits import group_folds

FOLDS = 5


def held_out_folds(
    labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator, count: int = FOLDS
) -> list[np.ndarray]:
    """For each fold, the (rows,) mask of the labelled rows that it holds out. There is none if one group has all."""
    folds = group_folds(labels, groups, count, rng)
    used = np.unique(folds[folds >= 0])
    return [folds == fold for fold in used] if len(used) > 1 else []


def out_of_fold(
    score: Callable[[np.ndarray], np.ndarray], folds: list[np.ndarray], shape: tuple[int, int]
) -> np.ndarray:
    """(rows, classes) scores, with zeros for the rows of no fold.

    `score` takes the mask of the rows whose labels it must not use, and scores every row.
    """
    scores = np.zeros(shape, np.float32)
    for held_out in folds:
        scores[held_out] = score(held_out)[held_out]
    return scores


def in_several_groups(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether each row's class would still have an example with the row's group left out."""
    classes, counts = np.unique(np.unique(np.stack([labels, groups]), axis=1)[0], return_counts=True)
    return np.isin(labels, classes[(counts > 1) & (classes >= 0)])


def balanced_sample(labels: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Sorted indices of up to `most` labelled rows, drawn from the classes in turn so that rare ones keep all."""
    order = rng.permutation(np.flatnonzero(labels >= 0))
    order = order[np.argsort(labels[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:most]])
