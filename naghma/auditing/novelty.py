"""Clusters of recordings that may be a class of their own, which nobody has labelled."""

import numpy as np
from scipy.cluster.hierarchy import ward
from sklearn.metrics import pairwise_distances_argmin

_MOST_ROWS = 3000
_SMALLEST = 8
# A cluster of a size that would hold this many labels, if they fell evenly, has none by chance one time in five.
_EXPECTED_LABELS = 1.5
_FAR = -0.4


def unfamiliar_clusters(view: np.ndarray, labelled: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    """(recordings,) numbers from 1, largest cluster first, and 0 for a recording in none.

    Such a cluster is a branch of Ward's tree over `view` that is large, holds no `labelled` recording, and lies far
    from the examples: `nearness` says how near each recording is to those of its class, in standard deviations.
    """
    novel = np.zeros(len(view), int)
    if len(view) <= _SMALLEST:
        return novel
    order = np.random.default_rng(0).permutation(len(view))
    unlabelled, examples = order[~labelled[order]][:_MOST_ROWS], order[labelled[order]][:_MOST_ROWS]
    rows = np.concatenate([unlabelled, examples])
    # A branch is its rows, or None once it holds a label.
    branches: list[list[int] | None] = [None if labelled[row] else [row] for row in rows]
    found = []
    for left, right in ward(view[rows])[:, :2].astype(int):
        first, second = branches[left], branches[right]
        branches[left] = branches[right] = None
        branches.append(first + second if first and second else None)
        if bool(first) != bool(second):
            found.append(first or second or [])
    smallest = max(_SMALLEST, _EXPECTED_LABELS * len(unlabelled) / len(examples))
    found = [members for members in found if len(members) >= smallest and nearness[members].mean() < _FAR]
    for number, members in enumerate(sorted(found, key=len, reverse=True), 1):
        novel[members] = number
    rest = np.setdiff1d(np.flatnonzero(~labelled), rows)
    if len(rest) and found:
        novel[rest] = novel[rows[pairwise_distances_argmin(view[rest], view[rows])]]
    return novel
