"""An inverted index that is searched a cell at a time, so that the work is done by matrix products.

The usual index files a vector under its nearest centre, and each query probes several lists of its own choosing. Here
a vector is filed under several centres and a query reads one list. The same pairs are compared, but all the queries of
a cell share their candidates.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from joblib.externals.loky import get_reusable_executor
from scipy.sparse import csr_array

from naghma.classify.threads import in_threads

_NODES_PER_CELL = 128
_LISTS_PER_NODE = 12
# With more centres than this, they are found region by region, or finding cells would outgrow searching them.
_EXACT_CENTRES = 1000
_CENTRES_PER_REGION = 48
_SAMPLES_PER_CENTRE, _ITERATIONS = 16, 3
_BLOCK_VALUES = 1 << 20
_FEWEST_BLOCK_ROWS = 64


@dataclass(frozen=True)
class Cells:
    centres: np.ndarray
    """(cells, dimensions) unit vectors."""
    members: list[np.ndarray]
    """For each cell, the queries that are nearest to it."""
    lists: list[np.ndarray]
    """For each cell, the vectors that are filed under it."""

    def widening(self, cell: int) -> Iterator[np.ndarray]:
        """The cell's list, and then that with the lists of ever more cells around it, until all are in."""
        yield self.lists[cell]
        order = np.argsort(-self.centres @ self.centres[cell])
        for doubled in range(1, len(order).bit_length() + 1):
            yield np.unique(np.concatenate([self.lists[cell], *(self.lists[near] for near in order[: 2**doubled])]))


def cells_of(vectors: np.ndarray) -> Cells:
    """The index in which (nodes, dimensions) unit-length `vectors` are both queries and candidates."""
    count = max(len(vectors) // _NODES_PER_CELL, 1)
    if count <= _EXACT_CENTRES:
        centres = _centres(vectors, count)
        homes = _closest(vectors, centres, _LISTS_PER_NODE)
    else:
        centres, homes = _by_region(vectors, count // _CENTRES_PER_REGION)
    return Cells(centres, _filed(homes[:, :1], len(centres)), _filed(homes, len(centres)))


def in_blocks(rows: np.ndarray, columns: int) -> list[np.ndarray]:
    """`rows` in pieces whose products with so many `columns` stay in the processor's cache."""
    size = max(_BLOCK_VALUES // max(columns, 1), _FEWEST_BLOCK_ROWS)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def greatest(values: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` greatest values, or of all if it has fewer, greatest first."""
    rest = max(values.shape[1] - count, 0)
    columns = np.argpartition(values, max(rest - 1, 0), axis=1)[:, rest:]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(values, columns, axis=1), axis=1), axis=1)


def _by_region(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres, and each vector's nearest ones, through an index of `count` regions over the centres themselves."""
    middles = _centres(vectors, count)
    members = _filed(_closest(vectors, middles, 1), count)
    centres = np.vstack([_centres(vectors[rows], -(-len(rows) // _NODES_PER_CELL)) for rows in members if len(rows)])
    regions = Cells(middles, members, _filed(_closest(centres, middles, _LISTS_PER_NODE), count))
    homes = np.empty((len(vectors), _LISTS_PER_NODE), np.int32)
    for region, rows in enumerate(members):
        near = next(near for near in regions.widening(region) if len(near) >= _CENTRES_PER_REGION)
        homes[rows] = near[_closest(vectors[rows], centres[near], _LISTS_PER_NODE)]
    return centres, homes


def _closest(vectors: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """(vectors, count) rows of `centres`, nearest first."""
    found = np.empty((len(vectors), min(count, len(centres))), np.int32)

    def search(rows: np.ndarray) -> None:
        found[rows] = greatest(vectors[rows] @ centres.T, count)

    in_threads(search, in_blocks(np.arange(len(vectors)), len(centres)))
    return found


def _filed(homes: np.ndarray, cells: int) -> list[np.ndarray]:
    """For each cell, the rows of (vectors, lists) `homes` that name it."""
    starts = np.arange(0, homes.size + 1, homes.shape[1], dtype=np.int32)
    table = csr_array((np.ones(homes.size, bool), homes.ravel(), starts), shape=(len(homes), cells)).tocsc()
    return np.split(table.indices, table.indptr[1:-1])


def _centres(vectors: np.ndarray, count: int) -> np.ndarray:
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: _SAMPLES_PER_CENTRE * count]]
    if sys.platform == "darwin":
        # There faiss and torch each bring an OpenMP runtime, and two in one process crash.
        return get_reusable_executor(max_workers=1).submit(_k_means, sample, count).result()
    return _k_means(sample, count)


def _k_means(sample: np.ndarray, count: int) -> np.ndarray:
    import faiss

    means = faiss.Kmeans(sample.shape[1], count, niter=_ITERATIONS, spherical=True, min_points_per_centroid=1)
    means.train(sample)
    return np.asarray(means.centroids)
