"""Fitting the classifier: labels are diffused over a neighbour graph, and the head is self-trained beside them.

Labels are (nodes,) class indices with -1 for none.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from naghma.classify.classifier import Classifier, joint_scores
from naghma.classify.cross_validation import balanced_sample
from naghma.classify.diffusion import affinity, diffuse
from naghma.classify.head import Head, fit_head, label_weights, most_certain
from naghma.classify.neighbours import nearest
from naghma.classify.priors import class_prior, prior_offsets
from naghma.classify.scores import one_hot, shares
from naghma.classify.threads import one_blas_thread
from naghma.settings.learning import Spreading

# The head is fitted on at most so many labelled nodes. It takes so many unlabelled ones, or more for many classes.
_MOST_LABELLED, _UNLABELLED, _UNLABELLED_A_CLASS = 10_000, 4000, 250
# The last refit takes this share of each class's pseudo-labels, and a given label weighs as much as this many of them.
_LAST_SHARE, _GIVEN_WEIGHT = 0.9, 3.0


@dataclass(frozen=True)
class Fit:
    scores: np.ndarray
    """(nodes, classes). A labelled node is scored too, with its own label among the examples."""
    classifier: Classifier
    probe: Head
    """The head on the given labels alone: the baseline that propagation has to beat."""


class Graph:
    """The neighbour graph of (nodes, dimensions) unit-length `vectors`. It does not depend on any label."""

    def __init__(self, vectors: np.ndarray, recording_ids: np.ndarray, settings: Spreading) -> None:
        self.vectors, self.settings = vectors, settings
        self.recording_ids = np.unique(recording_ids, return_inverse=True)[1]
        self.affinity = affinity(
            nearest(vectors, settings.k, recording_ids=self.recording_ids, own_edges=settings.own_edges),
            gamma=settings.gamma,
        )

    @one_blas_thread()
    def fit(self, labels: np.ndarray, classes: int) -> Fit:
        """Score every node. At least one has a label."""
        settings, rng = self.settings, np.random.default_rng(0)
        labelled = balanced_sample(labels, _MOST_LABELLED, rng)
        unlabelled = rng.permutation(np.flatnonzero(labels < 0))[: max(_UNLABELLED, _UNLABELLED_A_CLASS * classes)]
        rows = np.concatenate([labelled, unlabelled])
        vectors, given, ids = self.vectors[rows], labels[rows], self.recording_ids[rows]

        def fitted(targets: np.ndarray, weights: np.ndarray | int = 1) -> Head:
            return fit_head(
                vectors, targets, weights * label_weights(targets, ids), classes, shrinkage=settings.shrinkage
            )

        probe, diffused = fitted(given), self.diffused(labels, classes)
        head = probe.scaled(2 * settings.probe_share)
        if settings.probe_share:
            # People label the same number of each class, which says nothing of the classes' sizes.
            asked = (given < 0) | (given >= 0).all()
            prior = class_prior(probe(vectors[asked]))
            diffused = shares(np.multiply(diffused, prior, out=diffused))
            scores = joint_scores(head.log_odds(vectors), diffused[rows], settings)
            for done in range(1, settings.refits * bool((given < 0).any()) + 1):
                pseudo = most_certain(scores, given, _LAST_SHARE * done / settings.refits)
                head = fitted(pseudo, np.where(given >= 0, _GIVEN_WEIGHT, 1)).scaled(2 * settings.probe_share)
                scores = joint_scores(head.log_odds(vectors), diffused[rows], settings)
                offsets = prior_offsets(prior, scores[asked])
                head, scores = Head(head.weights, head.bias + offsets), shares(scores * np.exp(offsets))
        scores = joint_scores(head.log_odds(self.vectors), diffused, settings)
        return Fit(scores, Classifier(head, self.vectors, diffused, settings), probe)

    def diffused(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """Scores from the diffusion alone."""
        mass = self.mass(labels, classes)
        return shares(shares(mass.T).T if self.settings.balance else mass)

    def mass(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """(nodes, classes) how much of each class's label the diffusion brings to each node."""
        settings = self.settings
        ids = self.recording_ids if settings.balance else np.arange(len(labels))
        seeds = one_hot(labels, classes) * label_weights(labels, ids)[:, None]
        return diffuse(
            self.affinity, seeds, alpha=settings.alpha, tolerance=settings.tolerance, iterations=settings.iterations
        )

    def reached(self, labels: np.ndarray) -> np.ndarray:
        """(nodes,) whether any path leads to a labelled node."""
        # With strong components and broadcast weights, SciPy neither transposes the graph nor copies it to float64.
        graph = self.affinity
        links = csr_array((np.broadcast_to(1.0, graph.nnz), graph.indices, graph.indptr), graph.shape)
        components = connected_components(links, connection="strong")[1]
        return np.isin(components, components[labels >= 0])
