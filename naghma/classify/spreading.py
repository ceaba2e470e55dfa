"""Labels spread over embeddings: the diffusion and the probe, joined.

Labels are (nodes,) class indices with -1 for none. Scores are (nodes, classes) probabilities, where a row of zeros
means no evidence.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from naghma.classify.diffusion import affinity, diffuse
from naghma.classify.neighbours import nearest
from naghma.classify.probe import label_weights, most_certain, probe, refit
from naghma.classify.scores import one_hot, shares
from naghma.classify.sizes import class_prior, held_to, strangeness
from naghma.settings.learning import Spreading

PROBE_GAIN = 40.0
"""Log-odds for each unit of a probe's output, when it counts alone."""
_LAST_REFIT_SHARE = 0.9
# Self-training drifts, so the probe on the given labels alone keeps this share of the say.
_ANCHOR = 0.3
_PRIOR_NODES = 5000
# The diffusion's scores fall off exponentially with distance, and a far class is unlikely, not impossible.
_LEAST_DIFFUSED = 1e-4


class Graph:
    """The neighbour graph of (nodes, dimensions) unit-length `vectors`; `owners` names each node's recording.

    It does not depend on labels, so one graph serves every fold.
    """

    def __init__(self, vectors: np.ndarray, owners: np.ndarray, settings: Spreading) -> None:
        self.vectors, self.settings = vectors, settings
        self.owners = np.unique(owners, return_inverse=True)[1]
        self.affinity = affinity(
            nearest(vectors, settings.k, owners=self.owners, own_edges=settings.own_edges), gamma=settings.gamma
        )

    def spread(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """Scores from the diffusion and the probe. A labelled node is scored too, with its label among the seeds."""
        share = self.settings.probe_share
        diffused = self.diffused(labels, classes)
        if not share or not (labels >= 0).any():
            return diffused
        absent = np.where(np.bincount(labels[labels >= 0], minlength=classes) > 0, 0, -np.inf).astype(np.float32)
        first, gain = probe(self.vectors, labels, self.owners, classes), share * PROBE_GAIN
        # People label the same number of each class, which says nothing of the classes' sizes.
        asked = np.flatnonzero((labels < 0) | (labels >= 0).all())
        asked = asked[:: len(asked) // _PRIOR_NODES + 1]
        strange = strangeness(self.vectors, labels, self.owners, asked)
        prior = class_prior(softmax(absent + PROBE_GAIN / 2 * first[asked], axis=1), strange)
        evidence = absent + (1 - share) / 2 * np.log(shares(diffused * prior) + _LEAST_DIFFUSED)
        # With a million nodes, each of these arrays takes hundreds of megabytes.
        del diffused
        scores = softmax(evidence + gain * first, axis=1)
        for done in range(1, self.settings.refits + 1):
            pseudo = most_certain(scores, labels, _LAST_REFIT_SHARE * done / self.settings.refits)
            scores = _ANCHOR * first + (1 - _ANCHOR) * refit(self.vectors, labels, pseudo, self.owners, classes)
            scores = held_to(prior, softmax(evidence + gain * scores, axis=1), asked)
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
        # Asked this way, SciPy neither transposes the graph nor copies it into double precision.
        graph = self.affinity
        links = csr_array((np.broadcast_to(1.0, graph.nnz), graph.indices, graph.indptr), graph.shape)
        components = connected_components(links, connection="strong")[1]
        return np.isin(components, components[labels >= 0])


def probe_scores(vectors: np.ndarray, labels: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """Scores from a linear probe on the given labels alone: the baseline that spreading has to beat."""
    return softmax(PROBE_GAIN / 2 * probe(vectors, labels, owners, classes), axis=1)
