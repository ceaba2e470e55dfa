"""Smoothing along a recording, of its chunks' vectors and of their scores.

Chunks are in order of time, and `sequence_ids` is a sorted (chunks,) array. Each sequence is smoothed separately.
"""

import numpy as np

from naghma.classify.scores import shares, unit

# Adjoining chunks make the same errors, so each one's scores are taken to this power before they are combined.
_EVIDENCE_POWER = 0.5


def smoothed_vectors(vectors: np.ndarray, sequence_ids: np.ndarray, seconds: np.ndarray, *, share: float) -> np.ndarray:
    """Each unit vector moved towards the adjoining ones in proportion to their similarity, so changes stay sharp."""
    adjoining = sequence_ids[1:] == sequence_ids[:-1]
    pull = share * adjoining * np.vecdot(vectors[1:], vectors[:-1]).clip(min=0)
    mixed = vectors.copy()
    mixed[1:] += (pull * seconds[:-1] / seconds[1:]).astype(np.float32)[:, None] * vectors[:-1]
    mixed[:-1] += (pull * seconds[1:] / seconds[:-1]).astype(np.float32)[:, None] * vectors[1:]
    return unit(mixed)


def smoothed_scores(
    scores: np.ndarray, sequence_ids: np.ndarray, lengths: np.ndarray, *, persistence: float
) -> np.ndarray:
    """(chunks, classes) posteriors of a Markov chain that keeps its class with the chance `persistence` at each chunk.

    This is the forward-backward algorithm. `lengths` is each chunk's share of a full one, by which its evidence counts.
    Rows of zeros stay so.
    """
    if not persistence or not scores.size:
        return scores
    evidence = shares(scores ** (_EVIDENCE_POWER * lengths[:, None]).astype(np.float32) + np.float32(1e-12))
    places = np.arange(len(scores))
    first, after = (np.searchsorted(sequence_ids, sequence_ids, side) for side in ("left", "right"))
    forward = _messages(evidence, places - first, -1, persistence)
    backward = _messages(evidence, after - 1 - places, 1, persistence)
    return shares((forward * evidence * backward) ** (1 / _EVIDENCE_POWER) * scores.any(axis=1, keepdims=True))


def _messages(evidence: np.ndarray, depths: np.ndarray, behind: int, persistence: float) -> np.ndarray:
    """Each chunk's class as predicted from the chunks on one side. All sequences advance together, a step at a time."""
    classes = evidence.shape[1]
    predicted = np.full_like(evidence, 1 / classes)
    order = np.argsort(depths, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(depths))[:-1])[1:]:
        before = shares(predicted[rows + behind] * evidence[rows + behind])
        predicted[rows] = persistence * before + (1 - persistence) / classes
    return predicted * classes
