"""The head where several classes may be present at once: one present-or-absent problem for each class.

For two classes, the linear discriminant points the same way as the ridge regression of their labels. In that form all
the problems share one matrix, and a target may be a probability. The head is self-trained on such targets.

`lists` is (labels, classes) booleans that say which classes each label names, and a label of -1 is none.
"""

from dataclasses import dataclass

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
# The settings' shrinkage is multiplied by this. The bias is the weight of a constant so large that it is not shrunk.
_SHRINKAGE, _CONSTANT = 0.5, 3.0
# An unlabelled row weighs this much beside a labelled one, and all of them at most this many times all of those.
_UNLABELLED_WEIGHT, _MOST_UNLABELLED_WEIGHT = 0.3, 3.0
# The first head's log-odds have this spread. Its threshold lies this share of the way from the mean score to where it
# would be if the classes were perfectly apart.
_FIRST_SPREAD, _FIRST_SEPARATION = 3.0, 0.7
# Examples may be solos where the archive is not, so the first head expects at least this many classes at once.
_FEWEST_AT_ONCE = 2.5
# Self-training can drift, so the first head keeps this share of the log-odds.
_FIRST_HEAD_SHARE = 0.3
# A self-trained head has fitted its own guesses, and its log-odds are too large until they are multiplied by this.
_SELF_TRAINED_SCALE = np.float32(0.4)
# This many rows in a row of one passage sound so much alike that they stay in one fold.
_BLOCK = 6
_LARGEST_LOG_ODDS = 12.0


class PresenceHead(Head):
    """A head whose log-odds are of each class being present, whatever the others are."""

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
    first = head = _first_slopes(inputs, given, weights, known, settings.shrinkage)
    if settings.refits and len(inputs) >= 2 * FOLDS:
        most = _MOST_UNLABELLED_WEIGHT * weights[known].sum() / max(weights[~known].sum(), 1)
        weights[~known] *= min(_UNLABELLED_WEIGHT, most)
        # A row's next target comes from a fit without its fold, or it would only confirm its last one.
        folds = _folds(passages, rng)
        ridges = [_Ridge.of(inputs, weights * (folds != fold), settings.shrinkage) for fold in range(FOLDS)]
        # A class that is in every label, or in none, has nothing to be told from.
        share = np.float32(1 - _FIRST_HEAD_SHARE) * (given[known].any(axis=0) & ~given[known].all(axis=0))
        log_odds = first_log_odds = inputs @ first
        for _ in range(settings.refits):
            chances = expit(log_odds)
            targets = np.where(known[:, None], given * _audible(chances, passages, sizes), chances)
            slopes = np.array([ridge.slopes(targets) for ridge in ridges])
            scores = (inputs @ slopes)[folds, np.arange(len(inputs))]
            scale, offset = _discriminant(scores, targets, weights)
            log_odds = (1 - share) * first_log_odds + share * (scale * scores + offset)
        head = _SELF_TRAINED_SCALE * ((1 - share) * first + share * _scaled(slopes.mean(axis=0), scale, offset))
    return _as_head(head), _as_head(first)


@dataclass(frozen=True)
class _Ridge:
    """A weighted ridge regression on fixed (rows, dimensions) inputs, for any targets."""

    weighted: np.ndarray
    factor: tuple[np.ndarray, bool]

    @classmethod
    def of(cls, inputs: np.ndarray, weights: np.ndarray, shrinkage: float) -> "_Ridge":
        weighted = inputs * weights[:, None]
        scatter = (weighted.T @ inputs).astype(float) + (_SHRINKAGE * shrinkage + 1e-3) * np.eye(inputs.shape[1])
        return cls(weighted, cho_factor(scatter))

    def slopes(self, targets: np.ndarray) -> np.ndarray:
        """(dimensions, classes)"""
        return cho_solve(self.factor, self.weighted.T @ targets).astype(np.float32)


def _first_slopes(
    inputs: np.ndarray, given: np.ndarray, weights: np.ndarray, known: np.ndarray, shrinkage: float
) -> np.ndarray:
    """(dimensions, classes) from the given labels alone. A class in all of them, or in none, is taken to be so."""
    slopes = _Ridge.of(inputs[known], weights[known], shrinkage).slopes(given[known])
    shares = np.average(given[known], axis=0, weights=weights[known])
    raised = shares * max(min(_FEWEST_AT_ONCE, 0.4 * len(shares)) / shares.sum(), 1)
    shares = np.minimum(raised, np.maximum(shares, 0.5)).clip(1e-6, 1 - 1e-6)
    threshold = _FIRST_SPREAD * _FIRST_SEPARATION * (0.5 - shares) / np.sqrt(shares * (1 - shares))
    # The examples' own scores are fitted too closely to show how widely others will spread.
    scores = inputs[~known if (~known).sum() >= 2 * FOLDS else slice(None)] @ slopes
    scale = _FIRST_SPREAD / np.maximum(scores.std(axis=0), 0.05)
    return _scaled(slopes, scale, -scale * scores.mean(axis=0) - threshold.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))


def _as_head(slopes: np.ndarray) -> PresenceHead:
    return PresenceHead(slopes[:-1], _CONSTANT * slopes[-1])


def _scaled(slopes: np.ndarray, scale: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The slopes whose scores are those of `slopes` times `scale`, plus `offset`."""
    return np.vstack([slopes[:-1] * scale, slopes[-1] * scale + offset / _CONSTANT], dtype=np.float32)


def _folds(passages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows,) a fold for each block of a passage's rows."""
    blocks = pd.Series(passages).groupby(passages).cumcount().to_numpy() // _BLOCK
    return (rng.permutation(passages.max() + 1)[passages] + blocks) % FOLDS


def _audible(probabilities: np.ndarray, passages: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(rows, classes) how far each row can be held to a class that its label names.

    An instrument that is listed for a whole piece may rest for much of it, though it plays somewhere.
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
