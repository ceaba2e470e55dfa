"""Nearest neighbours by cosine, found with faiss."""

import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

EXACT_NODES = 20_000
"""Above this many vectors the search is approximate."""

_CELL_SIZE, _PROBED_CELLS, _BATCH = 200, 12, 20_000
# The chunks of a long recording are each other's nearest neighbours, and would fill every result. So the recordings are
# divided into shards that are searched separately, and a long recording fills only the results of its own shard.
_SHARDS, _SHORT_RECORDING = 8, 12


@dataclass(frozen=True)
class Neighbours:
    """(nodes, k) arrays, nearest first. Where a node has fewer than k, the rest have the index -1 and the cosine 0."""

    indices: np.ndarray
    cosines: np.ndarray


def search(queries: np.ndarray, vectors: np.ndarray, k: int, *, probed_cells: int = 0) -> Neighbours:
    """The `k` of the unit-length `vectors` that are nearest to each of `queries`.

    The search is exact, unless `probed_cells` says how many cells of an inverted index each query reads.
    """
    arguments = np.ascontiguousarray(queries, np.float32), np.ascontiguousarray(vectors, np.float32), k, probed_cells
    if sys.platform == "darwin" and len(queries) == 1 and k <= len(vectors):
        # Sending the vectors to another process would take far longer than the one product.
        cosines = arguments[0] @ arguments[1].T
        indices = np.argsort(-cosines)[:, :k]
        cosines = cosines[:, indices[0]]
    elif sys.platform == "darwin":
        # There faiss and torch each bring an OpenMP runtime, and two in one process crash.
        cosines, indices = _faiss_process().submit(_search, *arguments).result()
    else:
        cosines, indices = _search(*arguments)
    cosines[indices < 0] = 0
    return Neighbours(indices, cosines)


def nearest(vectors: np.ndarray, k: int, *, recording_ids: np.ndarray, own_edges: int) -> Neighbours:
    """The `k` nearest of each of the (nodes, dimensions) unit-length `vectors`, never itself.

    At most `own_edges` of a node's neighbours have its own id in `recording_ids`.
    """
    nodes = np.arange(len(vectors))
    _, ids, sizes = np.unique(recording_ids if own_edges < k else nodes, return_inverse=True, return_counts=True)
    count = 1 if sizes.max() <= _SHORT_RECORDING else min(_SHARDS, len(sizes))
    cells = -(-_PROBED_CELLS // count) if len(nodes) > EXACT_NODES else 0
    asked, found = k + min(int(sizes.max()), _SHORT_RECORDING), []
    for shard in range(count):
        rows = np.flatnonzero(ids % count == shard)
        part = search(vectors, vectors if count == 1 else vectors[rows], asked, probed_cells=cells)
        indices = np.append(rows, -1).astype(np.int32)[part.indices]
        # A duplicate is as near as the node itself, so the node is recognised by its index.
        kept = (indices >= 0) & (indices != nodes[:, None])
        own = kept & (ids.astype(np.int32)[indices] == ids[:, None])
        kept &= ~own | (own.cumsum(axis=1, dtype=np.int16) <= own_edges)
        found.append(_best(indices, np.where(kept, part.cosines, -np.inf), k))
    indices, cosines = map(np.hstack, zip(*found, strict=True))
    if count > 1:
        indices, cosines = _best(indices, cosines, k)
    return Neighbours(np.where(cosines > -np.inf, indices, -1), np.where(cosines > -np.inf, cosines, 0))


def _best(indices: np.ndarray, cosines: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(indices, order, axis=1), np.take_along_axis(cosines, order, axis=1)


@cache
def _faiss_process() -> ProcessPoolExecutor:
    """Not joblib's shared executor, which its parallel loops could no longer use afterwards."""
    return ProcessPoolExecutor(max_workers=1)


def _search(queries: np.ndarray, vectors: np.ndarray, k: int, probed_cells: int) -> tuple[np.ndarray, np.ndarray]:
    import faiss

    dimensions, cells = vectors.shape[1], len(vectors) // _CELL_SIZE
    if 0 < probed_cells < cells:
        centres, half = faiss.IndexFlatIP(dimensions), faiss.ScalarQuantizer.QT_fp16
        index = faiss.IndexIVFScalarQuantizer(centres, dimensions, cells, half, faiss.METRIC_INNER_PRODUCT, False)
        # Rough centres serve as well as converged ones, which would take longer than the search.
        index.cp.niter, index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 3, 1, 16
        index.nprobe = probed_cells
        index.train(vectors)
        index.add(vectors)
        # Queries of one cell read the same lists, which stay in the processor's cache if they are asked together.
        order = np.argsort(centres.assign(queries, 1)[:, 0], kind="stable")
        cosines, indices = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int32)
        for rows in np.array_split(order, -(-len(order) // _BATCH)):
            cosines[rows], indices[rows] = index.search(queries[rows], k)
        return cosines, indices
    # The search of a flat index, without the copy that one would make.
    found = faiss.knn(queries, vectors, k, faiss.METRIC_INNER_PRODUCT)
    return found[0], found[1].astype(np.int32)
