"""The head: a linear discriminant, and the choice of pseudo-labels that it is fitted again with.

Labels are (rows,) class indices with -1 for none. `recording_ids` numbers each row's recording from 0.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import softmax

from naghma.classify.scores import best_classes, lead, one_hot

UNSEEN = -1e9
"""The bias of a class that had no example."""

# A discriminant's log-odds assume Gaussian classes, and are far too extreme. They are rescaled so that a class's logit
# is, on average, half this value at the class's own mean, and minus half of it at the mean of all the data.
_LOG_ODDS = 16.0


@dataclass(frozen=True)
class Head:
    weights: np.ndarray
    """(dimensions, classes), or with `landmarks` (landmarks, classes)."""
    bias: np.ndarray
    """(classes,)"""
    landmarks: np.ndarray | None = None
    """Unit vectors. A head that has them is linear in a Gaussian kernel on them, as in models of formats 1 and 2."""

    def log_odds(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes)"""
        inputs = vectors if self.landmarks is None else np.exp(vectors @ self.landmarks.T - 1)
        return inputs @ self.weights + self.bias

    def scaled(self, factor: float) -> "Head":
        """The head whose log-odds are these times `factor`."""
        return Head(factor * self.weights, factor * self.bias, self.landmarks)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities; zeros for a row of zeros."""
        return softmax(self.log_odds(vectors), axis=1) * vectors.any(axis=1, keepdims=True)


def fit_head(vectors: np.ndarray, labels: np.ndarray, weights: np.ndarray, classes: int, *, shrinkage: float) -> Head:
    """Linear discriminant analysis of the labelled rows, with equally likely classes.

    `shrinkage` is added to the diagonal of the scatter within classes, so it matters less as the labels grow more.
    scikit-learn's discriminant takes no `weights`, without which one long recording would outweigh many short ones.
    """
    known = labels >= 0
    vectors, labels, weights = vectors[known], labels[known], weights[known].astype(np.float32)
    members = one_hot(labels, classes) * weights[:, None]
    sizes, centre = members.sum(axis=0), weights @ vectors / weights.sum()
    means = members.T @ vectors / np.maximum(sizes, 1e-12)[:, None]
    residuals = (vectors - means[labels]) * np.sqrt(weights)[:, None]
    scatter = residuals.T @ residuals + shrinkage * np.eye(len(centre), dtype=np.float32)
    slopes = solve(scatter, (means - centre).T * (sizes > 0), assume_a="pos")
    distances = np.vecdot(means - centre, slopes.T)
    scale = np.float32(_LOG_ODDS / max(distances[sizes > 0].mean(), 1e-6))
    return Head(scale * slopes, np.where(sizes > 0, -scale * (distances / 2 + centre @ slopes), np.float32(UNSEEN)))


def label_weights(labels: np.ndarray, recording_ids: np.ndarray, *, by_class: float = 1) -> np.ndarray:
    """(rows,) weights under which a long recording counts no more than a short one; 0 where there is no label.

    They sum to the number of labelled recordings. `by_class` evens out classes: 0 not at all, and 1 wholly.
    """
    known = labels >= 0
    weights = np.zeros(len(labels), np.float32)
    if known.any():
        pairs = recording_ids[known].astype(np.int64) * (labels.max() + 1) + labels[known]
        _, pair, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
        shares = 1 / sizes[pair]
        shares /= np.bincount(labels[known], shares)[labels[known]] ** by_class
        weights[known] = shares * len(sizes) / shares.sum()
    return weights


def most_certain(scores: np.ndarray, labels: np.ndarray, share: float) -> np.ndarray:
    """`labels`, with a pseudo-label for the `share` of each class's unlabelled rows that have the widest margins."""
    chosen, best = labels.copy(), best_classes(scores)
    candidates = np.flatnonzero((labels < 0) & (best >= 0))
    margins = lead(np.log(scores[candidates] + 1e-30), best[candidates])
    candidates = candidates[np.argsort(-margins, kind="stable")]
    for label in range(scores.shape[1]):
        own = candidates[best[candidates] == label]
        chosen[own[: int(share * len(own))]] = label
    return chosen
