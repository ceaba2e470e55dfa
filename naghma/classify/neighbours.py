"""Each node's nearest neighbours by cosine, with a cap on those from its own recording."""

from dataclasses import dataclass

import numpy as np

from naghma.classify.cells import cells_of, greatest, in_blocks
from naghma.classify.threads import in_threads

EXACT_NODES = 12_000
"""Above this many nodes the search is approximate."""
# A long recording fills whole cells, so a cell's list is widened until it has this many candidates from elsewhere.
_FEWEST_STRANGERS = 1000


@dataclass(frozen=True)
class Neighbours:
    """(nodes, k) arrays, nearest first. Where a node has fewer than k, the rest have the index -1 and the cosine 0."""

    indices: np.ndarray
    cosines: np.ndarray


def nearest(vectors: np.ndarray, k: int, *, owners: np.ndarray, own_edges: int) -> Neighbours:
    """The `k` nearest of each of the (nodes, dimensions) unit-length `vectors`, never itself.

    `owners` numbers each node's recording, and at most `own_edges` neighbours share it.
    """
    vectors, nodes = np.ascontiguousarray(vectors, np.float32), np.arange(len(vectors))
    owners = (np.unique(owners, return_inverse=True)[1] if own_edges < k else nodes).astype(np.int32)
    found = Neighbours(np.full((len(nodes), k), -1, np.int32), np.zeros((len(nodes), k), np.float32))

    def search(rows: np.ndarray, candidates: np.ndarray) -> None:
        # Those that may be barred come first, so that the rest need not be looked at twice.
        kin = np.isin(owners[candidates], owners[rows])
        candidates, kin = np.concatenate([candidates[kin], candidates[~kin]]), candidates[kin]
        cosines = vectors[rows] @ vectors[candidates].T
        _bar(cosines[:, : len(kin)], rows[:, None] == kin, owners[rows, None] == owners[kin], own_edges)
        columns = greatest(cosines, k)
        cosines = np.take_along_axis(cosines, columns, axis=1)
        found.indices[rows, : columns.shape[1]] = np.where(cosines > -np.inf, candidates[columns], -1)
        found.cosines[rows, : columns.shape[1]] = np.where(cosines > -np.inf, cosines, 0)

    if len(nodes) <= EXACT_NODES:
        in_threads(lambda rows: search(rows, nodes), in_blocks(nodes, len(nodes)))
        return found

    cells = cells_of(vectors)

    def search_cell(cell: int) -> None:
        for candidates in cells.widening(cell):
            commonest = np.unique(owners[candidates], return_counts=True)[1].max()
            if len(candidates) - commonest >= max(_FEWEST_STRANGERS, 4 * k):
                break
        for rows in in_blocks(cells.members[cell], len(candidates)):
            search(rows, candidates)

    in_threads(search_cell, [cell for cell, members in enumerate(cells.members) if len(members)])
    return found


def _bar(cosines: np.ndarray, itself: np.ndarray, own: np.ndarray, own_edges: int) -> None:
    """Strike from `cosines` each row's own node, and all but the nearest `own_edges` where `own` is true."""
    # A duplicate is as near as the node itself, so that is found by its index.
    cosines[itself] = -np.inf
    if own.sum(axis=1).max() > own_edges + 1:
        np.put_along_axis(own, greatest(np.where(own, cosines, -np.inf), own_edges), False, axis=1)
        cosines[own] = -np.inf
