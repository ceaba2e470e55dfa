"""Out-of-distribution detection: which passages may belong to a class that nobody has labelled.

Self-training assigns such a class to the nearest labelled one, with wide margins, so margins do not reveal it. The
diffusion does, since little label mass reaches it. A passage's *support* is the mass that it receives from its
predicted class, scaled so that 1 means that mass is spread evenly over a class of average size.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import squareform

from naghma.classify.neighbours import search
from naghma.classify.propagation import Graph
from naghma.classify.scores import pooled, shares
from naghma.settings.learning import Spreading

# Below the first support a passage is doubtful. A cluster whose geometric mean is below the second is reported.
_DOUBTFUL, _REPORTED = 0.38, 0.01
# Below this support, a passage counts as unknown in the lower bound on accuracy.
_UNKNOWN = 0.1
# A cluster with no label is a candidate if it has at least this many passages, and if random labelling would be
# expected to have given it at least this many labels.
_FEWEST_MEMBERS, _FEWEST_MISSING = 8, 2.0
# Confidence is scaled down for this share of the passages with the lowest density, to half for the lowest of all.
_OUTLIERS = 0.05
# A cosine above this is that of a passage with itself.
_SAME = 0.9999


@dataclass(frozen=True)
class Novelty:
    references: np.ndarray
    """(references, dimensions) a sample of the archive's passages, labelled and not."""
    densities: np.ndarray
    """(references,) each one's mean cosine to its three nearest."""
    support: np.ndarray
    """(references, classes)"""
    clusters: np.ndarray
    """(references,) the number of the possible new class that each is in, or 0."""

    def __call__(self, vectors: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: whether it is doubtful, the new class that it may be of, and a factor for its confidence."""
        around, cosines, densities = _surroundings(vectors, self.references)
        # A row has the support of its nearest references, and less if it is further from them than their neighbours.
        weights, usual = cosines.clip(0) ** 3, np.maximum(cosines, self.densities[around]).clip(0.01) ** 3
        support = np.vecdot(weights, self.support[around, predicted[:, None]]) / usual.sum(axis=1)
        clusters, rank = self.clusters[around[:, 0]], np.searchsorted(np.sort(self.densities), densities)
        factor = np.minimum(0.5 + 0.5 * rank / len(self.densities) / _OUTLIERS, 1) / np.where(clusters > 0, 2, 1)
        return (support < _DOUBTFUL) | (clusters > 0), clusters, factor


def fit_novelty(
    references: np.ndarray, labels: np.ndarray, predicted: np.ndarray, classes: int
) -> tuple[Novelty, float]:
    """The detector, and the largest share of the unlabelled references that could plausibly be of other classes.

    `labels` is -1 for the unlabelled references, and `predicted` has a class for every reference.
    """
    rows, labelled = np.arange(len(references)), labels >= 0
    branches = np.unique(_unlabelled_branches(references, labelled), return_inverse=True)[1]
    sizes = np.bincount(branches)
    # `missing` is about the number of labels that random labelling would give a cluster of this size. The chance that
    # it would get none is about exp(-missing).
    missing = sizes * (sizes >= _FEWEST_MEMBERS) * np.log1p(labelled.sum() / max((~labelled).sum(), 1))
    mass = shares(Graph(references, rows, Spreading()).mass(labels, classes).T).T * (len(rows) / classes)
    support = ((mass + 1e-3) * np.exp(-missing.clip(max=5) / 2)[branches, None]).astype(np.float32)
    own = support[rows, predicted]
    reported = (missing >= _FEWEST_MISSING) & (np.exp(pooled(np.log(own), branches, len(sizes))) < _REPORTED)
    numbers = np.zeros(len(sizes), int)
    numbers[reported] = np.argsort(np.argsort(-sizes[reported], kind="stable")) + 1
    unknown = ((missing >= _FEWEST_MISSING)[branches] | (own < _UNKNOWN))[~labelled]
    novelty = Novelty(references, _surroundings(references, references)[2], support, numbers[branches])
    return novelty, float(unknown.sum() / max(len(unknown), 1))


def _surroundings(vectors: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's three nearest references and their cosines; and its density, for which a row skips itself."""
    found = search(vectors, references, min(8, len(references)))
    others = -np.sort(-np.where(found.cosines > _SAME, 0, found.cosines), axis=1)
    return found.indices[:, :3], found.cosines[:, :3], others[:, :3].mean(axis=1)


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
