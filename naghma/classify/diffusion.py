"""Equations 4 to 8 of the propagation paper: from neighbours to a graph, and labels diffused over it."""

import logging

import numpy as np
import torch
from scipy.sparse import csr_array
from torch.nn.functional import embedding_bag

from naghma.classify.neighbours import Neighbours

logger = logging.getLogger(__name__)


def edges(neighbours: Neighbours, weights: np.ndarray) -> csr_array:
    """The directed (nodes, nodes) graph that has the (nodes, k) `weights` on the edges to `neighbours`."""
    kept = (neighbours.indices >= 0) & (weights > 0)
    starts = np.concatenate([[0], kept.sum(axis=1).cumsum()]).astype(np.int32)
    columns = neighbours.indices[kept].astype(np.int32, copy=False)
    return csr_array((weights[kept], columns, starts), shape=(len(kept), len(kept)), dtype=np.float32)


def affinity(neighbours: Neighbours, *, gamma: float) -> csr_array:
    """S = D^-1/2 W D^-1/2, where W = M + M' and M holds the positive cosines to the power `gamma`."""
    directed = edges(neighbours, np.maximum(neighbours.cosines, 0) ** np.float32(gamma))
    # With a million nodes, each of these takes hundreds of megabytes.
    del neighbours
    weights = directed + directed.T
    del directed
    scale = np.maximum(weights.sum(axis=1), np.float32(1e-30)) ** -0.5
    weights.data *= scale[weights.indices]
    weights.data *= scale.repeat(np.diff(weights.indptr))
    return weights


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
        moved = _product(affinity, direction)
        moved *= np.float32(-alpha)
        moved += direction
        step = _ratio(size, _column_products(direction, moved))
        residual -= np.multiply(step, moved, out=moved)
        solution += np.multiply(step, direction, out=moved)
        size, before = _column_products(residual, residual), size
        direction *= _ratio(size, before)
        direction += residual
    else:
        logger.debug("The diffusion stopped at a relative residual of %.2g", _ratio(size, first).max() ** 0.5)
    return np.maximum(solution, 0, out=solution)


def _product(graph: csr_array, values: np.ndarray) -> np.ndarray:
    """`graph @ values`. PyTorch's sum of weighted rows is that, on all cores and four times as fast as SciPy on one."""
    columns, starts = torch.from_numpy(graph.indices), torch.from_numpy(graph.indptr[:-1])
    weights = torch.from_numpy(graph.data).float()
    return embedding_bag(columns, torch.from_numpy(values), starts, mode="sum", per_sample_weights=weights).numpy()


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("nc,nc->c", left, right)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """A class that has no seed, or is solved, takes steps of zero."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-30)
