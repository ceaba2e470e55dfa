"""Which unlabelled recordings are most worth labelling next.

Each pick is the one whose label would take most variance out of a Gaussian process over the archive. So a pick stands
for many recordings, lies away from the labelled ones, and leaves little for a second pick nearby. A doubtful recording
counts for no more than twice a sure one: asking about the most doubtful turns up oddities, whose labels spread badly.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from naghma.classify.cross_validation import balanced_sample

# A larger archive is sampled, which bounds the time and memory.
_MOST_CANDIDATES = 4000
_MOST_LABELLED = 2000
_NOISE = 0.1


def propose(
    view: np.ndarray, labels: np.ndarray, scores: np.ndarray, *, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to `count` rows whose label is -1, best first.

    `view` is the (recordings, dimensions) space in which labels spread, and `scores` the (recordings, classes) result.
    """
    candidates, known = np.flatnonzero(labels < 0), np.flatnonzero(labels >= 0)
    if not count or not len(candidates):
        return np.empty(0, int)
    candidates = np.sort(rng.permutation(candidates)[:_MOST_CANDIDATES])
    known = known[balanced_sample(labels[known], _MOST_LABELLED, rng)]
    points, split = view[np.concatenate([known, candidates])], len(known)
    covariance = np.exp(np.float32(0.5 / max(points.var(axis=0).sum(), 1e-3)) * (points @ points.T - 1))
    factor = cholesky(covariance[:split, :split] + _NOISE * np.eye(split, dtype=np.float32), lower=True)
    explained = solve_triangular(factor, covariance[:split, split:], lower=True)
    left = covariance[split:, split:] - explained.T @ explained
    return candidates[_greedy(left, 1 + doubt(scores[candidates]), count)]


def doubt(scores: np.ndarray) -> np.ndarray:
    """(recordings,) from 0 to 1: one less the margin between the two best classes, after softening the scores."""
    soft = np.cbrt(np.sort(np.pad(scores, ((0, 0), (2, 0))), axis=1), dtype=np.float32)
    return 1 - (soft[:, -1] - soft[:, -2]) / np.maximum(soft.sum(axis=1), 1)


def reason(scores: np.ndarray, classes: list[str], *, novel: bool) -> str:
    """Why a recording with these (classes,) probabilities was proposed."""
    if novel or not scores.any():
        return "it is unlike any labelled recording, and may be of a new class"
    first, *rest = np.argsort(-scores)
    if rest and scores[rest[0]] > scores[first] / 4:
        return f"it lies between {classes[first]} and {classes[rest[0]]}, and its label would help with others like it"
    return "it is typical of recordings that have few labels near them"


def _greedy(covariance: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Rows picked one at a time, each as if the earlier ones were labelled. Their updates are kept as low-rank rows."""
    count = min(count, len(covariance))
    variances, reach = covariance.diagonal().copy(), np.einsum("ij,ij,j->i", covariance, covariance, weights)
    updates, picks = np.zeros((count, len(covariance)), np.float32), np.empty(count, int)
    for turn in range(count):
        gains = reach / (variances + _NOISE)
        gains[picks[:turn]] = -np.inf
        pick = picks[turn] = gains.argmax()
        earlier = updates[:turn]
        update = (covariance[pick] - earlier[:, pick] @ earlier) / np.sqrt(variances[pick] + _NOISE)
        weighted = weights * update
        reach += update * (update * (weighted @ update) - 2 * (covariance @ weighted - earlier @ weighted @ earlier))
        variances -= update**2
        updates[turn] = update
    return picks
