"""Scores steadied along a recording."""

import numpy as np

from naghma.classify.scores import shares

# Neighbouring chunks err together, so each one's evidence is taken at less than its word.
_TEMPER = 0.5


def steadied(scores: np.ndarray, recordings: np.ndarray, *, persistence: float) -> np.ndarray:
    """(chunks, classes) posteriors of a chain that keeps its class with the chance `persistence` at each chunk.

    `recordings` is (chunks,) and sorted. Rows of zeros stay so.
    """
    if not persistence:
        return scores
    evidence = shares(scores**_TEMPER + np.float32(1e-12))
    places = np.arange(len(scores))
    forward = _predictions(evidence, places - np.searchsorted(recordings, recordings), -1, persistence)
    backward = _predictions(evidence, np.searchsorted(recordings, recordings, "right") - 1 - places, 1, persistence)
    return shares((forward * evidence * backward) ** (1 / _TEMPER) * scores.any(axis=1, keepdims=True))


def _predictions(evidence: np.ndarray, depths: np.ndarray, behind: int, persistence: float) -> np.ndarray:
    """What the chunks on one side say of each chunk. All recordings advance together, one depth at a time."""
    classes = evidence.shape[1]
    said = np.full_like(evidence, 1 / classes)
    order = np.argsort(depths, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(depths))[:-1])[1:]:
        said[rows] = persistence * shares(said[rows + behind] * evidence[rows + behind]) + (1 - persistence) / classes
    return said * classes
