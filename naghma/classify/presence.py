"""The head where several classes may be present at once: one present-or-absent problem for each class.

For two classes, the linear discriminant points the same way as the ridge regression of their labels. In that form all
the problems share one matrix, and a target may be a probability. The head is self-trained on such targets.

`lists` is (labels, classes) booleans that say which classes each label names, and a label of -1 is none.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from naghma.classify.cross_validation import FOLDS, balanced_sample
from naghma.classify.head import Head
from naghma.classify.scores import best_classes, one_hot
from naghma.settings.learning import Spreading

# The head is fitted on at most this many labelled rows, and this many unlabelled ones.
_MOST_LABELLED, _MOST_UNLABELLED = 6000, 3000
# The settings' shrinkage is multiplied by this.
_SHRINKAGE = 0.5
# The bias is the weight of this constant input. A small input regularises the bias, which keeps it near the class's
# frequency in the labels. With a free bias, the absence of some instruments would predict the presence of another.
_CONSTANT = 0.1
# The weight of an unlabelled row relative to a labelled one, and the cap on the ratio of their total weights.
_UNLABELLED_WEIGHT, _MOST_UNLABELLED_WEIGHT = 0.3, 3.0
# The first head is the one fitted to the given labels alone. Its log-odds are scaled to this root mean square. Its
# threshold lies this share of the way from the mean score to where it would be if the classes were perfectly separated.
_FIRST_SPREAD, _FIRST_SEPARATION = 3.0, 0.7
# A floor on the scores' root mean square, so that noise is not amplified for a class that is absent throughout.
_LEAST_SPREAD = 0.13
# Examples may be solos where the archive is not, so the first head expects at least this many classes at once.
_FEWEST_AT_ONCE = 2.5
# Self-training can drift, so the first head keeps this share of the log-odds.
_FIRST_HEAD_SHARE = 0.3
# A self-trained head has fitted its own guesses, and its log-odds are too large until they are multiplied by this.
_SELF_TRAINED_SCALE = np.float32(0.3)
# The noise variance that is added to the predictive variance from `PresenceHead.variance`.
_NOISE_VARIANCE = np.float32(0.1)
# Runs of this many consecutive rows of one passage are so similar that they are kept in one fold.
_BLOCK = 6
_LARGEST_LOG_ODDS = 12.0


@dataclass(frozen=True)
class PresenceHead(Head):
    """A head whose log-odds are of each class being present, whatever the others are."""

    variance: np.ndarray = field(kw_only=True)
    """(dimensions, dimensions) the posterior covariance of a Bayesian linear regression on the labelled rows, relative
    to the prior's. For a unit vector v, `v @ variance @ v` is near 0 if those rows span v, and 1 if it is orthogonal to
    them."""

    def log_odds(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes), nearer to 0 for a row that is less like the labelled ones."""
        variances = np.vecdot(vectors @ self.variance, vectors)[:, None]
        return super().log_odds(vectors) / np.sqrt(_NOISE_VARIANCE + variances.clip(min=0))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes) each class's own probability; zeros for a row of zeros."""
        log_odds = self.log_odds(vectors).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        return expit(log_odds) * vectors.any(axis=1, keepdims=True)


def two_sided(scores: np.ndarray) -> np.ndarray:
    """From (rows, classes) probabilities of being present to (classes, rows, 2) scores of absent and present."""
    return np.stack([1 - scores.T, scores.T], axis=2) * scores.any(axis=1, keepdims=True)


def best_members(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, classes) whether each row's likeliest list names each class, and the (rows,) chance of that list.

    Music has at least one instrument, so only a row of zeros has an empty list.
    """
    members = (probabilities >= 0.5) | one_hot(best_classes(probabilities), probabilities.shape[1]).astype(bool)
    return members, np.where(members, probabilities, 1 - probabilities).prod(axis=1) * members.any(axis=1)


def fit_presence(
    vectors: np.ndarray, labels: np.ndarray, lists: np.ndarray, piece_ids: np.ndarray, settings: Spreading
) -> tuple[PresenceHead, PresenceHead]:
    """The self-trained head, and that of the given labels alone. At least one of the (rows,) `labels` is given.

    The rows of one piece are in order of time, and those of them that share a label are a *passage*.
    """
    rng = np.random.default_rng(0)
    unlabelled = rng.permutation(np.flatnonzero(labels < 0))[:_MOST_UNLABELLED]
    rows = np.union1d(balanced_sample(labels, _MOST_LABELLED, rng), unlabelled)
    inputs, labels = np.pad(vectors[rows], ((0, 0), (0, 1)), constant_values=_CONSTANT), labels[rows]
    known, given = labels >= 0, lists[labels].astype(np.float32)
    passages = np.unique(piece_ids[rows].astype(np.int64) * (len(lists) + 1) + labels + 1, return_inverse=True)[1]
    sizes = np.bincount(passages)[passages]
    # A long passage says more than a short one, but not in proportion.
    weights = (sizes**-0.5).astype(np.float32)
    penalty = (_SHRINKAGE * settings.shrinkage + 1e-3) * np.eye(inputs.shape[1])
    weighted = (inputs * weights[:, None])[known]
    factor, shares = cho_factor(weighted.T @ inputs[known] + penalty), np.average(given[known], 0, weights[known])
    first = last = _first_slopes(cho_solve(factor, weighted.T @ (given[known] - shares)), inputs, known, shares)
    if settings.refits and len(inputs) >= 2 * FOLDS:
        most = _MOST_UNLABELLED_WEIGHT * weights[known].sum() / max(weights[~known].sum(), 1)
        weights[~known] *= min(_UNLABELLED_WEIGHT, most)
        # A row's next target comes from a fit without its fold, or it would only confirm its last one.
        folds, weighted = _folds(passages, known, rng), inputs * weights[:, None]
        factors = [cho_factor(scatter + penalty) for scatter in _products_without(folds, weighted, inputs)]
        # A class that is in every label, or in none, lacks negative or positive examples and is not self-trained.
        share = np.float32(1 - _FIRST_HEAD_SHARE) * (given[known].any(axis=0) & ~given[known].all(axis=0))
        log_odds = first_log_odds = inputs @ first
        for _ in range(settings.refits):
            chances = expit(log_odds)
            targets = np.where(known[:, None], given * _audible(chances, passages, sizes), chances).astype(np.float32)
            moments = _products_without(folds, weighted, targets - shares)
            slopes = np.array(list(map(cho_solve, factors, moments)), np.float32)
            scores = (inputs @ slopes)[folds, np.arange(len(inputs))]
            scale, offset = _discriminant(scores, targets, weights)
            log_odds = (1 - share) * first_log_odds + share * (scale * scores + offset)
        last = first + share * (_scaled(slopes.mean(axis=0), scale, offset) - first)
        # A class that is taken to be always or never present keeps its certainty.
        last *= np.where(share > 0, _SELF_TRAINED_SCALE, 1)
    variance = cho_solve(factor, penalty)[:-1, :-1].astype(np.float32)
    trained, probe = (PresenceHead(own[:-1], _CONSTANT * own[-1], variance=variance) for own in (last, first))
    return trained, probe


def _products_without(folds: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each fold, `left.T @ right` over the rows of all the others."""
    parts = np.array([left[folds == fold].T @ right[folds == fold] for fold in range(FOLDS)], float)
    return parts.sum(axis=0) - parts


def _first_slopes(slopes: np.ndarray, inputs: np.ndarray, known: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """From the regression's (dimensions, classes) `slopes` on the given labels to those of log-odds.

    `shares` says how many of the labels name each class. One that is in all of them, or in none, is taken to be so.
    """
    raised = shares * max(min(_FEWEST_AT_ONCE, 0.4 * len(shares)) / shares.sum(), 1)
    expected = np.minimum(raised, np.maximum(shares, 0.5)).clip(1e-6, 1 - 1e-6)
    threshold = _FIRST_SPREAD * _FIRST_SEPARATION * (0.5 - expected) / np.sqrt(expected * (1 - expected))
    # The examples' own scores are fitted too closely to show how widely others will spread.
    scores = inputs[~known if (~known).sum() >= 2 * FOLDS else slice(None)] @ slopes
    spread = np.sqrt(np.square(scores).mean(axis=0))
    scale = _FIRST_SPREAD / np.maximum(spread, _LEAST_SPREAD)
    return _scaled(slopes, scale, -threshold.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))


def _scaled(slopes: np.ndarray, scale: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The slopes whose scores are those of `slopes` times `scale`, plus `offset`."""
    return np.vstack([slopes[:-1] * scale, slopes[-1] * scale + offset / _CONSTANT], dtype=np.float32)


def _folds(passages: np.ndarray, known: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows,) a fold for each unlabelled passage, and for each block of a labelled one, of which there may be few."""
    blocks = pd.Series(passages).groupby(passages).cumcount().to_numpy() // _BLOCK
    return (rng.permutation(passages.max() + 1)[passages] + blocks * known) % FOLDS


def _audible(probabilities: np.ndarray, passages: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(rows, classes) the training target, from 0 to 1, for a class that the row's label names.

    An instrument that is listed for a whole piece may be silent for much of it. So in a long passage, the target
    follows the row's predicted probability relative to the passage's highest.
    """
    best = pd.DataFrame(probabilities).groupby(passages).transform("max").to_numpy()
    always = np.minimum(_BLOCK / 2 / sizes, 1).astype(np.float32)[:, None]
    return always + (1 - always) * probabilities / (best + np.float32(1e-12))


def _discriminant(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (classes,) scale and offset that turn `scores` into log-odds, if present and absent are two Gaussians."""
    present, absent = (weights @ (own * scores) / (weights @ own + 1e-9) for own in (targets, 1 - targets))
    deviations = targets * np.square(scores - present) + (1 - targets) * np.square(scores - absent)
    gap = np.maximum(present - absent, 0)
    scale = gap / np.maximum(weights @ deviations / weights.sum(), gap**2 / (2 * _LARGEST_LOG_ODDS) + 1e-9)
    return scale, -scale * (present + absent) / 2
