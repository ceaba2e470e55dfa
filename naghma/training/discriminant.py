"""Linear discriminant analysis of melody embeddings, which holds up with one example a class."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from naghma.classify.scores import one_hot
from naghma.models.melody import UNSEEN, Head

# Before any example is seen, a class is taken to be round, with this variance and the weight of this many examples.
_PRIOR_VARIANCE = 0.002
_PRIOR_EXAMPLES = 600
# An embedding's dimensions are far from independent witnesses, so Gaussian odds would be far too sure.
_TEMPERATURE = 8


@dataclass(frozen=True)
class Discriminant:
    head: Head
    whitening: np.ndarray
    """(dimensions, dimensions) into the space where classes are round: what varies within a mode counts for less."""


def fit_discriminant(embeddings: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Discriminant:
    """Fit to the rows whose label is not -1. Classes are taken to be equally likely."""
    known = labels >= 0
    embeddings, labels, weights = embeddings[known], labels[known], weights[known, None].astype(np.float32)
    members = one_hot(labels, n_classes) * weights
    sizes = members.sum(axis=0)
    means = members.T @ embeddings / np.maximum(sizes, 1e-12)[:, None]

    residuals = (embeddings - means[labels]) * np.sqrt(weights)
    identity = np.eye(embeddings.shape[1], dtype=np.float32)
    scatter = residuals.T @ residuals + _PRIOR_EXAMPLES * _PRIOR_VARIANCE * identity
    covariance = scatter / (_PRIOR_EXAMPLES + np.maximum(sizes - 1, 0).sum())
    whitening = solve_triangular(cholesky(covariance), identity)

    centres = means @ whitening
    bias = np.where(sizes > 0, -0.5 * np.square(centres).sum(axis=1) / _TEMPERATURE, UNSEEN)
    return Discriminant(Head(whitening @ centres.T / _TEMPERATURE, bias), whitening)
