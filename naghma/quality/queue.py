"""Which unlabelled recordings are most worth labelling next.

Each pick is the one whose label would take most variance out of a Gaussian process over the archive, counting each
recording by how doubtful it still is. So a pick stands for many doubtful recordings, lies away from the labelled ones,
and leaves little for a second pick nearby. The covariance is half straight-line likeness and half diffusion over the
neighbour graph, as the labels spread in both ways.
"""

import numpy as np
from scipy.linalg import cholesky, inv, solve_triangular

from naghma.quality.crossfit import choose_references
from naghma.quality.kernel import Kernel

# A larger archive is sampled, which bounds the time and memory.
_MOST_CANDIDATES = 2500
_MOST_LABELLED = 1000
_NEIGHBOURS = 10
_ALPHA = 0.9
_NOISE = 0.05


def doubt(scores: np.ndarray) -> np.ndarray:
    """(recordings,) from 0 to 1: one less the margin between the two best of (recordings, classes) probabilities."""
    best = np.sort(np.pad(scores, ((0, 0), (2, 0))), axis=1)
    return 1 - best[:, -1] + best[:, -2]


def reason(scores: np.ndarray, classes: list[str], *, novel: bool) -> str:
    """Why a recording with these (classes,) probabilities was proposed."""
    if novel or not scores.any():
        return "it is unlike any labelled recording, and may be of a new class"
    first, *rest = np.argsort(-scores)
    if rest and scores[rest[0]] > scores[first] / 4:
        return f"it lies between {classes[first]} and {classes[rest[0]]}, and its label would help with others like it"
    return "it is typical of recordings that have no label near them"


def propose(
    view: np.ndarray, labels: np.ndarray, doubts: np.ndarray, *, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to `count` rows whose label is -1, best first. `view` is (recordings, dimensions), of unit length."""
    candidates, known = np.flatnonzero(labels < 0), np.flatnonzero(labels >= 0)
    if not count or not len(candidates):
        return np.empty(0, int)
    weights = (doubts + 0.02).astype(np.float32)
    if len(candidates) > _MOST_CANDIDATES:
        chances = weights[candidates] / weights[candidates].sum(dtype=float)
        candidates = rng.choice(candidates, _MOST_CANDIDATES, replace=False, p=chances)
    known = known[choose_references(labels[known], _MOST_LABELLED, rng)]
    covariance, split = _covariance(view[np.concatenate([known, candidates])]), len(known)
    factor = cholesky(covariance[:split, :split] + _NOISE * np.eye(split, dtype=np.float32), lower=True)
    explained = solve_triangular(factor, covariance[:split, split:], lower=True)
    return candidates[_greedy(covariance[split:, split:] - explained.T @ explained, weights[candidates], count)]


def _covariance(points: np.ndarray) -> np.ndarray:
    similarity = points @ points.T
    np.fill_diagonal(similarity, -1)
    k = min(_NEIGHBOURS, len(points))
    nearest = np.argpartition(similarity, -k, axis=1)[:, -k:]
    affinity = np.zeros_like(similarity)
    np.put_along_axis(affinity, nearest, np.take_along_axis(similarity, nearest, axis=1).clip(0) ** 3, axis=1)
    affinity += affinity.T
    scale = (affinity.sum(axis=1) + 1e-9) ** -0.5
    diffusion = inv(np.eye(len(points), dtype=np.float32) - _ALPHA * affinity * scale * scale[:, None])
    scale = diffusion.diagonal() ** -0.5
    # Less the kernel's constant, which any one label explains.
    return (diffusion * scale * scale[:, None] + Kernel(points)(points) - 1) / 2


def _greedy(covariance: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Rows picked one at a time, each as if the earlier ones were labelled. Their updates are kept as low-rank rows."""
    count = min(count, len(covariance))
    variances, reach = covariance.diagonal().copy(), np.einsum("ij,ij,j->i", covariance, covariance, weights)
    updates, picks = np.zeros((count, len(covariance)), np.float32), np.empty(count, int)
    for turn in range(count):
        gains = reach / (variances + _NOISE) * np.sqrt(weights)
        gains[picks[:turn]] = -np.inf
        pick = picks[turn] = gains.argmax()
        earlier = updates[:turn]
        update = (covariance[pick] - earlier[:, pick] @ earlier) / np.sqrt(variances[pick] + _NOISE)
        weighted = weights * update
        reach += update * (update * (weighted @ update) - 2 * (covariance @ weighted - earlier @ weighted @ earlier))
        variances -= update**2
        updates[turn] = update
    return picks
