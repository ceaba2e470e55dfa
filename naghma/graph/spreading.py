"""Labels spread over embeddings: the diffusion and the probe, joined.

Labels are (nodes,) class indices with -1 for none. Scores are (nodes, classes) probabilities, where a row of zeros
means no evidence.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from naghma.graph.diffusion import affinity, diffuse
from naghma.graph.neighbours import nearest
from naghma.graph.probe import label_weights, most_certain, one_hot, probe, refit
from naghma.settings.learning import Spreading

PROBE_GAIN = 40.0
"""Log-odds for each unit of a probe's output, when it counts alone."""
_LAST_REFIT_SHARE = 0.9
# The diffusion's scores fall off exponentially with distance, and a far class is unlikely, not impossible.
_LEAST_DIFFUSED = 1e-4


class Graph:
    """The neighbour graph of (nodes, dimensions) unit-length `vectors`; `owners` names each node's recording.

    It does not depend on labels, so one graph serves every fold.
    """

    def __init__(self, vectors: np.ndarray, owners: np.ndarray, settings: Spreading) -> None:
        self.vectors, self.settings = vectors, settings
        self.owners = np.unique(owners, return_inverse=True)[1]
        neighbours = nearest(vectors, settings.k, owners=self.owners, own_edges=settings.own_edges)
        self.affinity = affinity(neighbours, gamma=settings.gamma)

    def spread(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """Scores from the diffusion and the probe. A labelled node is scored too, with its own label among the seeds."""
        share = self.settings.probe_share
        diffused = self.diffused(labels, classes)
        if not share or not (labels >= 0).any():
            return diffused
        present = np.bincount(labels[labels >= 0], minlength=classes) > 0
        evidence = np.where(present, (1 - share) * np.log(diffused + _LEAST_DIFFUSED), np.float32(-np.inf))
        scores = softmax(evidence + share * PROBE_GAIN * probe(self.vectors, labels, self.owners, classes), axis=1)
        for done in range(1, self.settings.refits + 1):
            pseudo = most_certain(scores, labels, _LAST_REFIT_SHARE * done / self.settings.refits)
            fitted = refit(self.vectors, labels, pseudo, self.owners, classes)
            scores = softmax(evidence + share * PROBE_GAIN * fitted, axis=1)
        return scores

    def diffused(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """Scores from the diffusion alone."""
        settings = self.settings
        owners = self.owners if settings.balance else np.arange(len(labels))
        seeds = one_hot(labels, classes) * label_weights(labels, owners, by_class=1)[:, None]
        mass = diffuse(
            self.affinity, seeds, alpha=settings.alpha, tolerance=settings.tolerance, iterations=settings.iterations
        )
        return shares(shares(mass.T).T if settings.balance else mass)

    def reached(self, labels: np.ndarray) -> np.ndarray:
        """(nodes,) whether any path leads to a labelled node."""
        components = connected_components(self.affinity, directed=False)[1]
        return np.isin(components, components[labels >= 0])


def probe_scores(vectors: np.ndarray, labels: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """Scores from a linear probe on the given labels alone: the baseline that spreading has to beat."""
    return softmax(PROBE_GAIN / 2 * probe(vectors, labels, owners, classes), axis=1)


def shares(mass: np.ndarray) -> np.ndarray:
    """Each row divided by its sum. Zeros stay zeros."""
    sums = mass.sum(axis=-1, keepdims=True)
    return np.divide(mass, sums, out=np.zeros_like(mass), where=sums > 0)
