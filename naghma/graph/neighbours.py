"""Each node's nearest neighbours by cosine, with a cap on those from its own recording."""

import sys
from dataclasses import dataclass

import numpy as np
from joblib.externals.loky import get_reusable_executor

EXACT_NODES = 12_000
"""Above this many nodes the search is approximate."""
_NODES_PER_LIST = 200
_PROBED_LISTS = 10
# A recording with more chunks than this is searched apart, with its own chunks barred.
_SMALL_OWNER = 24


@dataclass(frozen=True)
class Neighbours:
    """(nodes, k) arrays, nearest first. Where a node has fewer than k, the rest have the index -1 and the cosine 0."""

    indices: np.ndarray
    cosines: np.ndarray


def nearest(vectors: np.ndarray, k: int, *, owners: np.ndarray, own_edges: int) -> Neighbours:
    """The `k` nearest of each of the (nodes, dimensions) unit-length `vectors`, never itself.

    `owners` numbers each node's recording, and at most `own_edges` neighbours share it.
    """
    arguments = np.ascontiguousarray(vectors, np.float32), k, np.asarray(owners), own_edges
    if sys.platform == "darwin" and "torch" in sys.modules:
        # There faiss and torch each bring an OpenMP runtime, and two in one process crash.
        return get_reusable_executor(max_workers=1).submit(_search, *arguments).result()
    return _search(*arguments)


def _search(vectors: np.ndarray, k: int, owners: np.ndarray, own_edges: int) -> Neighbours:
    import faiss

    _, owners, sizes = np.unique(owners, return_inverse=True, return_counts=True)
    index = faiss.IndexFlatIP(vectors.shape[1])
    if len(vectors) > EXACT_NODES:
        index = faiss.IndexIVFFlat(index, index.d, len(vectors) // _NODES_PER_LIST, faiss.METRIC_INNER_PRODUCT)
        index.cp.niter, index.cp.max_points_per_centroid, index.nprobe = 5, 40, _PROBED_LISTS
        index.train(vectors)
    index.add(vectors)

    capped = own_edges < k
    cosines, indices = index.search(vectors, k + (int(min(sizes.max(), _SMALL_OWNER)) if capped else 1))
    own = owners[indices] == owners[:, None]
    # A duplicate may come before the node itself, so that is found by its index.
    indices[indices == np.arange(len(vectors))[:, None]] = -1
    own &= indices >= 0
    indices[own & (own.cumsum(axis=1) > own_edges)] = -1
    found = _best(indices, cosines, k)

    members = np.split(np.argsort(owners, kind="stable"), np.cumsum(sizes)[:-1]) if sizes.max() > _SMALL_OWNER else []
    for rows in (rows for rows in members if capped and len(rows) > _SMALL_OWNER):
        barred = faiss.IDSelectorBatch(rows)
        allowed = faiss.IDSelectorNot(barred)
        options = faiss.SearchParametersIVF(sel=allowed, nprobe=_PROBED_LISTS + len(rows) // _NODES_PER_LIST)
        far_cosines, far = index.search(vectors[rows], k, params=options)
        near = np.where(own[rows], indices[rows], -1)
        both = _best(np.hstack([near, far]), np.hstack([cosines[rows], far_cosines]), k)
        found.indices[rows], found.cosines[rows] = both.indices, both.cosines
    return found


def _best(indices: np.ndarray, cosines: np.ndarray, k: int) -> Neighbours:
    order = np.argsort(np.where(indices < 0, np.inf, -cosines), axis=1, kind="stable")[:, :k]
    indices = np.take_along_axis(indices, order, axis=1)
    return Neighbours(indices, np.where(indices < 0, 0, np.take_along_axis(cosines, order, axis=1)))
