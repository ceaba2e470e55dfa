"""Clusters of passages that may be a class of their own, which nobody has labelled."""

import numpy as np
from scipy.cluster.hierarchy import ward

_SMALLEST = 8
# A cluster of a size that would hold this many labels, if they fell evenly, has none by chance one time in five.
_EXPECTED_LABELS = 1.5
_FAR = -0.4


def novel_clusters(vectors: np.ndarray, labelled: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """(rows,) numbers from 1, largest cluster first, and 0 for a row in none.

    Such a cluster is a branch of Ward's tree over `vectors` that is large, holds no `labelled` row, and lies far from
    the examples: `similarity` says how near each row is to those of its predicted class, in standard deviations.
    """
    novel = np.zeros(len(vectors), int)
    if (~labelled).sum() < _SMALLEST:
        return novel
    # A branch is its rows, or None once it holds a label.
    branches: list[list[int] | None] = [None if known else [row] for row, known in enumerate(labelled)]
    found = []
    for left, right in ward(vectors)[:, :2].astype(int):
        first, second = branches[left], branches[right]
        branches[left] = branches[right] = None
        branches.append(first + second if first and second else None)
        if bool(first) != bool(second):
            found.append(first or second or [])
    smallest = max(_SMALLEST, _EXPECTED_LABELS * (~labelled).sum() / labelled.sum())
    found = [members for members in found if len(members) >= smallest and similarity[members].mean() < _FAR]
    for number, members in enumerate(sorted(found, key=len, reverse=True), 1):
        novel[members] = number
    return novel
