"""Which unlabelled passages are most worth labelling next.

This is greedy facility location. A passage is represented by the labelled one that is most similar to it, and each pick
is the passage that raises the sum of those similarities most. So picks lie in dense regions, away from the labelled
passages and from each other. Each passage is weighted by the rank of its uncertainty (`doubt`). Uncertainty sampling
alone would pick outliers, whose labels propagate badly.
"""

import numpy as np
from scipy.linalg import inv
from scipy.sparse import eye_array
from scipy.stats import rankdata

from naghma.classify.cross_validation import balanced_sample
from naghma.classify.diffusion import affinity
from naghma.classify.neighbours import nearest

# A larger archive is sampled, which bounds the time and memory.
_MOST_CANDIDATES, _MOST_LABELLED = 1600, 600
_NEIGHBOURS, _GAMMA, _ALPHA = 10, 3, 0.8


def propose(
    vectors: np.ndarray,
    recording_ids: np.ndarray,
    labels: np.ndarray,
    doubts: np.ndarray,
    *,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Up to `count` rows whose label is -1, best first.

    `vectors` are the (passages, dimensions) embeddings, and `doubts` each passage's `doubt`.
    """
    candidates = np.sort(rng.permutation(np.flatnonzero(labels < 0))[:_MOST_CANDIDATES])
    if not count or len(candidates) < 2:
        return candidates[:count]
    rows, size = np.concatenate([candidates, balanced_sample(labels, _MOST_LABELLED, rng)]), len(candidates)
    similarity = similarities(vectors[rows], recording_ids[rows])[:, :size]
    represented = similarity[size:].max(axis=0, initial=similarity.min())
    weights = rankdata(doubts[candidates]).astype(np.float32)
    return candidates[_greedy(similarity[:size], represented, weights, count)]


def similarities(vectors: np.ndarray, recording_ids: np.ndarray) -> np.ndarray:
    """(rows, rows) the sum of two cosines: of the `vectors`, and of the rows' diffusions over their neighbour graph.

    The first is divided by the vectors' variance. The second follows a class whose shape is long or curved.
    """
    graph = affinity(nearest(vectors, _NEIGHBOURS, recording_ids=recording_ids, own_edges=1), gamma=_GAMMA)
    # The diffusions are the rows of this matrix's inverse, so their products are the inverse of its square.
    system = eye_array(len(vectors), dtype=np.float32) - np.float32(_ALPHA) * graph
    products = inv((system @ system).toarray(), overwrite_a=True, assume_a="pos")
    lengths = np.sqrt(products.diagonal())
    return products / lengths / lengths[:, None] + vectors @ vectors.T / max(vectors.var(axis=0).sum(), 1e-3)


def doubt(scores: np.ndarray, *, lists: bool) -> np.ndarray:
    """(passages,) from 0 to 1: one less the margin between the two best classes, at a temperature of 3.

    With `lists`, each score is one class's own probability, and the margin is that of the class nearest to one half.
    """
    if lists:
        nearest_half = np.minimum(scores, 1 - scores).max(axis=1, initial=0)
        scores = np.column_stack([nearest_half, 1 - nearest_half]) * scores.any(axis=1, keepdims=True)
    soft = np.cbrt(np.sort(np.pad(scores, ((0, 0), (2, 0))), axis=1), dtype=np.float32)
    return 1 - (soft[:, -1] - soft[:, -2]) / np.maximum(soft.sum(axis=1), 1)


def reason(scores: np.ndarray, classes: list[str], *, novel: bool, lists: bool) -> str:
    """Why a passage with these (classes,) probabilities was proposed."""
    if novel or not scores.any():
        return "it is unlike any labelled passage, and may be of a new class"
    first, *rest = np.argsort(np.abs(scores - 0.5) if lists else -scores)
    if lists and 0.2 < scores[first] < 0.8:
        return f"it is not clear whether {classes[first]} plays, and its label would help with others like it"
    if not lists and rest and scores[rest[0]] > scores[first] / 4:
        return f"it lies between {classes[first]} and {classes[rest[0]]}, and its label would help with others like it"
    return "it is typical of passages that have few labels near them"


def _greedy(similarity: np.ndarray, represented: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Rows of the symmetric `similarity`, each picked as if the earlier ones were labelled.

    `represented` is each row's greatest similarity to a labelled one. A pick changes it for few rows, and the gains are
    updated from those alone.
    """

    def gains_from(rows: np.ndarray) -> np.ndarray:
        return weights[rows] @ np.maximum(similarity[rows] - represented[rows, None], 0)

    represented, picks = represented.copy(), []
    gains = gains_from(np.arange(len(similarity))).astype(float)
    for _ in range(min(count, len(similarity))):
        picks.append(pick := gains.argmax())
        nearer = np.flatnonzero(similarity[pick] > represented)
        gains -= gains_from(nearer)
        represented[nearer] = similarity[pick, nearer]
        gains += gains_from(nearer)
        gains[pick] = -np.inf
    return np.array(picks)
