"""Whether a recording is like anything that a model was trained on."""

from dataclasses import dataclass

import numpy as np

_NEAREST = 3
_MOST_KNOWN = 2000


@dataclass(frozen=True)
class Acquaintance:
    known: np.ndarray
    """(recordings, dimensions) unit vectors of a sample of the training recordings."""
    closeness: np.ndarray
    """(recordings,) how close each of those lies to the ones of other groups."""

    @classmethod
    def of(cls, vectors: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> "Acquaintance":
        rows = rng.permutation(len(vectors))[:_MOST_KNOWN]
        known = vectors[rows].astype(np.float32)
        return cls(known, _closeness(np.where(groups[rows, None] == groups[rows], 0, known @ known.T)))

    def familiarity(self, vector: np.ndarray) -> float:
        """The share of the training recordings that lie further from the rest than the unit `vector` does."""
        return float(np.mean(self.closeness < _closeness(vector[None] @ self.known.T)))


def _closeness(cosines: np.ndarray) -> np.ndarray:
    return np.sort(cosines, axis=1)[:, -_NEAREST:].mean(axis=1)
