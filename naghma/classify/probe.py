"""A linear probe by ridge regression, and the choice of pseudo-labels to refit it with.

Labels are (nodes,) class indices with -1 for none. `owners` numbers each node's recording from 0.
"""

import numpy as np

from naghma.classify.scores import margin, one_hot

_RIDGE = 0.15
_REFIT_RIDGE = 0.1
_GIVEN_WEIGHT = 3.0
_CROSS_FITS = 8


def label_weights(labels: np.ndarray, owners: np.ndarray, *, by_class: float) -> np.ndarray:
    """(nodes,) weights under which a long recording counts no more than a short one; 0 where there is no label.

    They sum to the number of labelled recordings. `by_class` evens out classes: 0 not at all, and 1 wholly.
    """
    known = labels >= 0
    weights = np.zeros(len(labels), np.float32)
    if known.any():
        pairs = owners[known].astype(np.int64) * (labels.max() + 1) + labels[known]
        _, pair, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
        shares = 1 / sizes[pair]
        shares /= np.bincount(labels[known], shares)[labels[known]] ** by_class
        weights[known] = shares * len(sizes) / shares.sum()
    return weights


def probe(vectors: np.ndarray, labels: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """(nodes, classes) regressions on the labels: about 1 for a typical member of a class, and 0 for the rest."""
    known = labels >= 0
    weights = label_weights(labels, owners, by_class=1)[known]
    centre = weights @ vectors[known] / weights.sum()
    targets = one_hot(labels[known], classes)
    prior = weights @ targets / weights.sum()
    slopes = _solve(*_moments(vectors[known] - centre, targets - prior, weights), _RIDGE)
    return vectors @ slopes + (prior - centre @ slopes)


def refit(vectors: np.ndarray, labels: np.ndarray, pseudo: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """`probe` on `pseudo`, which includes `labels`. No recording is scored with its own pseudo-labels."""
    weights = label_weights(pseudo, owners, by_class=0.5) * np.where(labels >= 0, np.float32(_GIVEN_WEIGHT), 1)
    targets = one_hot(pseudo, classes)
    prior = weights @ targets / weights.sum()
    centre = weights @ vectors / weights.sum()
    folds = owners % _CROSS_FITS
    parts = [labels >= 0] + [(folds == fold) & (pseudo >= 0) & (labels < 0) for fold in range(_CROSS_FITS)]
    moments = (_moments(vectors[part] - centre, targets[part] - prior, weights[part]) for part in parts)
    grams, products = zip(*moments, strict=True)
    gram, product = np.sum(grams, axis=0), np.sum(products, axis=0)
    fitted = np.empty_like(targets)
    for fold in range(_CROSS_FITS):
        slopes = _solve(gram - grams[1 + fold], product - products[1 + fold], _REFIT_RIDGE)
        fitted[folds == fold] = vectors[folds == fold] @ slopes + (prior - centre @ slopes)
    return fitted


def most_certain(scores: np.ndarray, labels: np.ndarray, share: float) -> np.ndarray:
    """`labels`, with a pseudo-label for the `share` of each class's unlabelled nodes that `scores` is surest of."""
    chosen, best = labels.copy(), scores.argmax(axis=1)
    if scores.shape[1] < 2:
        return chosen
    candidates = np.flatnonzero((labels < 0) & scores.any(axis=1))
    candidates = candidates[np.argsort(-margin(scores, floor=1e-30)[candidates], kind="stable")]
    for label in range(scores.shape[1]):
        own = candidates[best[candidates] == label]
        chosen[own[: int(share * len(own))]] = label
    return chosen


def _moments(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weighted = inputs.T * weights.astype(np.float32)
    return weighted @ inputs, weighted @ targets


def _solve(gram: np.ndarray, product: np.ndarray, ridge: float) -> np.ndarray:
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), product).astype(np.float32)
