"""Linear maps, fitted without labels, under which a cosine says more about the class."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from naghma.classify.diffusion import edges
from naghma.classify.neighbours import nearest
from naghma.classify.scores import unit

BATCH_ROWS = 4096
"""Long arrays are projected this many rows at a time, so that the intermediate results stay small."""

DIMENSIONS = 128
# Components beyond this share of the number of rows mostly describe single rows, and whitening would magnify them.
_COMPONENTS_PER_ROW, _FEWEST_COMPONENTS = 0.25, 8
_NEIGHBOURS = 5
_ONE_WAY_WEIGHT = 0.1
_SHRINKAGE = 2.0


@dataclass(frozen=True)
class Projection:
    mean: np.ndarray
    """(inputs,)"""
    axes: np.ndarray
    """(inputs, outputs)"""

    @classmethod
    def identity(cls, dimensions: int) -> "Projection":
        """The projection that only brings vectors to unit length."""
        return cls(np.zeros(dimensions, np.float32), np.eye(dimensions, dtype=np.float32))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """From (rows, inputs) to (rows, outputs) of unit length."""
        projected = np.empty((len(vectors), self.axes.shape[1]), np.float32)
        for rows in gen_batches(max(len(vectors), 1), BATCH_ROWS):
            projected[rows] = unit((vectors[rows] - self.mean) @ self.axes)
        return projected


def whitening(vectors: np.ndarray, *, standardise: bool, power: float = 0.4, most: int = DIMENSIONS) -> Projection:
    """Up to `most` principal components of (rows, inputs) `vectors`, each divided by its spread to the `power`."""
    mean = _centre(vectors)
    centred = vectors - mean
    spread = np.sqrt(np.square(centred).mean(axis=0))
    scale = 1 / (spread + 1e-2 * np.median(spread) + 1e-12) if standardise else np.ones_like(spread)
    count = min(most, max(int(_COMPONENTS_PER_ROW * len(vectors)), _FEWEST_COMPONENTS), *vectors.shape)
    _, sizes, axes = randomized_svd(centred * scale, count, n_iter=2, random_state=0)
    gains = np.maximum(sizes / max(sizes[0], 1e-20), 1e-3) ** -power
    return Projection(mean, (scale[:, None] * axes.T * gains).astype(np.float32))


def neighbour_whitening(vectors: np.ndarray, recording_ids: np.ndarray) -> Projection:
    """The axes along which `vectors` vary most in proportion to how much near neighbours differ.

    Neighbours mostly share a class, so what tells them apart (the note, the loudness, the phrase) is not the class.
    This is linear discriminant analysis with the neighbour graph in place of labels.
    """
    mean = _centre(vectors)
    centred = vectors - mean
    variances, components = eigh(centred.T @ centred / len(centred), driver="evd")
    # The rest is solved among the leading principal components, which is several times faster and no less accurate.
    count = min(3 * DIMENSIONS, *vectors.shape)
    total, components = np.diag(variances[-count:].astype(float)), components[:, -count:]
    centred = centred @ components
    neighbours = nearest(unit(centred), _NEIGHBOURS, recording_ids=recording_ids, own_edges=1)
    directed = edges(neighbours, np.ones_like(neighbours.cosines))
    pairs = directed.multiply(directed.T) + _ONE_WAY_WEIGHT * (directed + directed.T)
    within = centred.T @ (pairs.sum(axis=1)[:, None] * centred - pairs @ centred) / max(pairs.sum(), 1)
    shrinkage = _SHRINKAGE * (np.trace(within) + 1e-3 * np.trace(total) + 1e-20) / count
    ratios, axes = eigh(total, within + shrinkage * np.eye(count))
    axes = (axes * np.maximum(ratios, 0) ** 0.25)[:, ::-1][:, :DIMENSIONS]
    return Projection(mean, np.ascontiguousarray(components @ axes, np.float32))


def _centre(vectors: np.ndarray) -> np.ndarray:
    # Not quite the mean, or a lone recording would become a row of zeros, which stands for no sound.
    return (vectors.mean(axis=0) * (1 - 1e-4)).astype(np.float32)
