"""Which passages may belong to a class that nobody has labelled.

A passage's `similarity` is its cosine to the mean of the examples of its predicted class.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import squareform

from naghma.classify.neighbours import search

# A passage is doubtful if its similarity, as a share of its density, is below the first number. The limit rises by the
# second for each label that is missing from its cluster.
_LEAST_SIMILARITY, _PER_MISSING_LABEL = 0.5, 0.08
# A cluster has at least this many passages. It is reported as a possible new class if it misses so many labels, and
# lies so far below its limit on average.
_FEWEST_MEMBERS, _FEWEST_MISSING, _REPORTED_BELOW = 8, 2.0, 0.25
# Over this share of the most isolated passages, the confidence falls to half.
_OUTLIERS = 0.05
# A cosine above this is that of a passage with itself.
_SAME = 0.9999


@dataclass(frozen=True)
class Novelty:
    references: np.ndarray
    """(references, dimensions) a sample of the archive's passages, labelled and not."""
    densities: np.ndarray
    """(references,) each one's mean cosine to its three nearest."""
    missing: np.ndarray
    """(references,) how many labels each one's unlabelled cluster would hold if labels fell evenly; 0 if in none."""
    clusters: np.ndarray
    """(references,) the number of the possible new class that each is in, or 0."""

    def __call__(self, vectors: np.ndarray, similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: whether it is doubtful, the new class that it may be of, and a factor for its confidence."""
        nearest, densities = _surroundings(vectors, self.references)
        clusters, rank = self.clusters[nearest], np.searchsorted(np.sort(self.densities), densities)
        doubtful = (_shortfall(similarity, densities, self.missing[nearest]) > 0) | (clusters > 0)
        return doubtful, clusters, np.minimum(0.5 + 0.5 * rank / len(self.densities) / _OUTLIERS, 1)


def fit_novelty(references: np.ndarray, labelled: np.ndarray, similarity: np.ndarray) -> Novelty:
    """`labelled` is a (references,) mask."""
    densities, branches = _surroundings(references, references)[1], _unlabelled_branches(references, labelled)
    sizes = np.bincount(branches)
    # Of the branches of one size, about exp(-missing) would have no label by chance.
    missing = (
        sizes[branches] * np.log1p(labelled.sum() / max((~labelled).sum(), 1)) * (sizes[branches] >= _FEWEST_MEMBERS)
    )
    shortfalls = np.bincount(branches, _shortfall(similarity, densities, missing)) / np.maximum(sizes, 1)
    reported = (missing >= _FEWEST_MISSING) & (shortfalls[branches] > _REPORTED_BELOW)
    clusters = np.zeros(len(references), int)
    for number, branch in enumerate(sorted(np.unique(branches[reported]), key=lambda own: -sizes[own]), 1):
        clusters[branches == branch] = number
    return Novelty(references, densities, missing, clusters)


def _shortfall(similarity: np.ndarray, densities: np.ndarray, missing: np.ndarray) -> np.ndarray:
    return _LEAST_SIMILARITY + _PER_MISSING_LABEL * missing.clip(max=5) - similarity / densities.clip(0.05)


def _surroundings(vectors: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest reference, which may be itself, and its mean cosine to the three nearest others."""
    found = search(vectors, references, min(8, len(references)))
    others = -np.sort(-np.where(found.cosines > _SAME, 0, found.cosines), axis=1)
    return found.indices[:, 0], others[:, :3].mean(axis=1)


def _unlabelled_branches(vectors: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """(rows,) a number that rows share if they are in one branch of Ward's tree that holds no labelled row."""
    count = len(vectors)
    if (~labelled).sum() < _FEWEST_MEMBERS:
        return np.arange(count)
    merges = ward(np.sqrt(squareform(2 - 2 * vectors @ vectors.T, checks=False).clip(0)))[:, :2].astype(int).tolist()
    has_label, branches = labelled.tolist(), list(range(2 * count - 1))
    for left, right in merges:
        has_label.append(has_label[left] or has_label[right])
    for parent, (left, right) in reversed(list(enumerate(merges, count))):
        if not has_label[parent]:
            branches[left] = branches[right] = branches[parent]
    return np.array(branches[:count])
