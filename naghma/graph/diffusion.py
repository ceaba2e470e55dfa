"""Equations 4 to 8 of the propagation paper: from neighbours to a graph, and labels diffused over it."""

import logging

import numpy as np
from scipy.sparse import csr_array, diags_array

from naghma.graph.neighbours import Neighbours

logger = logging.getLogger(__name__)


def edges(neighbours: Neighbours, weights: np.ndarray) -> csr_array:
    """The directed (nodes, nodes) graph that has the (nodes, k) `weights` on the edges to `neighbours`."""
    kept = (neighbours.indices >= 0) & (weights > 0)
    starts = np.concatenate([[0], kept.sum(axis=1).cumsum()]).astype(np.int32)
    columns = neighbours.indices[kept].astype(np.int32)
    return csr_array((weights[kept].astype(np.float32), columns, starts), shape=(len(kept), len(kept)))


def affinity(neighbours: Neighbours, *, gamma: float) -> csr_array:
    """S = D^-1/2 W D^-1/2, where W = M + M' and M holds the positive cosines to the power `gamma`."""
    directed = edges(neighbours, np.maximum(neighbours.cosines, 0) ** np.float32(gamma))
    weights = directed + directed.T
    scale = diags_array(np.maximum(weights.sum(axis=1), np.float32(1e-30)) ** -0.5)
    return (scale @ weights @ scale).tocsr()


def diffuse(affinity: csr_array, seeds: np.ndarray, *, alpha: float, tolerance: float, iterations: int) -> np.ndarray:
    """Solve (I - alpha S) Z = Y for all classes at once by conjugate gradients.

    `affinity` is the (nodes, nodes) normalised graph S and `seeds` the (nodes, classes) matrix Y. A node that no seed
    reaches keeps a row of zeros.
    """
    residual = seeds.astype(np.float32)
    solution, direction = np.zeros_like(residual), residual.copy()
    size = first = _column_products(residual, residual)
    for _ in range(iterations):
        if (size <= tolerance**2 * first).all():
            break
        moved = affinity @ direction
        moved *= np.float32(-alpha)
        moved += direction
        step = _ratio(size, _column_products(direction, moved))
        solution += step * direction
        residual -= step * moved
        size, before = _column_products(residual, residual), size
        direction *= _ratio(size, before)
        direction += residual
    else:
        logger.debug("The diffusion stopped at a relative residual of %.2g", _ratio(size, first).max() ** 0.5)
    return np.maximum(solution, 0)


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("nc,nc->c", left, right)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """A class that has no seed, or is solved, takes steps of zero."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-30)
