"""Labelling an embedded archive. It all happens in memory, so it can be repeated after each new label."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from naghma.catalog.records import Catalog
from naghma.classify.accuracy import estimate_accuracy
from naghma.classify.calibration import Calibration, Evidence, Fold, Passages, fit_calibration
from naghma.classify.classifier import Classifier
from naghma.classify.combination import Combination
from naghma.classify.cross_validation import held_out_folds
from naghma.classify.presence_calibration import PresenceCalibration
from naghma.classify.propagation import Fit, Graph
from naghma.classify.scores import best_classes, one_hot, pooled, shares, unit
from naghma.classify.threads import one_blas_thread
from naghma.corpus.labels import Labels, given_labels
from naghma.corpus.passages import Corpus
from naghma.embed.embeddings import Embedder, Embeddings
from naghma.embed.vectors import Vectors, choose_combination, combined
from naghma.labelling.conclusion import conclude
from naghma.labelling.nodes import Nodes, chunk_nodes, piece_nodes, with_chunk_head
from naghma.labelling.result import RESULT, Labelling
from naghma.labelling.scoring import ChunkScores, chunks_within_pieces, smoothed_chunks
from naghma.labelling.timeline import Timeline
from naghma.settings.sections import Settings


@dataclass(frozen=True)
class Learnt:
    labelling: Labelling
    classifier: Classifier
    calibration: Calibration | PresenceCalibration
    evidence: Evidence | None = None


@dataclass(frozen=True)
class Labeller:
    """An archive with its embeddings. Its vectors and graph are made when they are first needed, and then kept."""

    corpus: Corpus
    embedder: Embedder
    embeddings: Embeddings
    combination: Combination
    settings: Settings

    @cached_property
    def vectors(self) -> Vectors:
        return combined(self.corpus, self.embeddings, self.combination, self.settings.propagate)

    def given(self, catalog: Catalog) -> Labels:
        return given_labels(self.corpus, catalog, speech_class=self.settings.features.speech_class)

    def reweighted(self, labels: Labels) -> "Labeller":
        """The same archive, with its embeddings weighed by `labels`, as a new run would weigh them."""
        return replace(
            self, combination=choose_combination(self.corpus, self.embeddings, labels, self.settings.propagate)
        )

    def label(self, catalog: Catalog) -> Labelling:
        """Label the archive from `catalog`. With fewer than two classes to learn from, nothing is predicted."""
        labels = self.given(catalog)
        if len(self.learnable(labels)) >= 2:
            return self.learn(labels).labelling
        nothing = np.zeros((len(self.corpus.chunks), len(labels.classes)), np.float32)
        pieces = self.vectors.pieces
        vectors = self.vectors.chunks if pieces is None else pieces[self.corpus.chunks["piece"]]
        timeline = Timeline(self.corpus, labels, ChunkScores(nothing, nothing, vectors))
        return conclude(timeline, None, self.embeddings, self.settings)

    def learnable(self, labels: Labels) -> set[int]:
        """The classes that have an example with something to embed."""
        return set(np.unique(labels.chunks[self.vectors.chunks.any(axis=1)]).tolist()) - {-1}

    @one_blas_thread()
    def learn(self, labels: Labels, *, instead: ChunkScores | None = None, baselines: bool = False) -> Learnt:
        """Fit the classifier, cross-validate it and calibrate it.

        If `instead` is given, the predicted labels come from those scores and not from the classifier's. `baselines`
        adds the scores of the probe and of a majority vote.
        """
        nodes, classes = self.nodes(labels), len(labels.classes)
        fit = self.fit(nodes, classes)
        scores = self.chunk_scores(nodes, fit)
        timeline = Timeline(self.corpus, labels, replace(instead, vectors=scores.vectors) if instead else scores)
        examples, recordings, example_labels, folds = self._cross_validated(nodes, labels, scores.vectors)
        segments = timeline.segments
        unlabelled = segments.passages[~segments.given & segments.scores.any(axis=1)]
        groups = labels.groups[recordings]
        calibration, evidence = fit_calibration(examples, example_labels, groups, unlabelled, fit.probe, folds)
        labelling = conclude(timeline, calibration, self.embeddings, self.settings)
        proposed = labelling.recordings.query("status in ('sure', 'unsure')")["confidence"].to_numpy()
        estimate, no_estimate = estimate_accuracy(proposed, calibration, evidence)
        labelling = replace(labelling, estimate=estimate, no_estimate=no_estimate)
        labelling = labelling.with_out_of_fold(
            recordings, [labels.classes[one] for one in example_labels], examples.scores
        )
        if baselines:
            probe = nodes.by_chunk(fit.probe(nodes.graph.vectors))
            votes = one_hot(best_classes(labelling.chunk_scores[RESULT]), classes)
            labelling = self.with_methods(labelling, {"probe": probe})
            labelling.scores["majority_vote"] = self._by_recording(votes)
        return Learnt(labelling, fit.classifier, calibration, evidence)

    def with_methods(self, labelling: Labelling, methods: dict[str, np.ndarray]) -> Labelling:
        """`labelling` with the (chunks, classes) scores of other methods beside its own, smoothed and pooled alike."""
        smoothed = {
            name: smoothed_chunks(self.corpus, own, self.vectors.chunks, self.settings).smoothed
            for name, own in methods.items()
        }
        scores = {name: self._by_recording(own) for name, own in smoothed.items()}
        return replace(labelling, scores=labelling.scores | scores, chunk_scores=labelling.chunk_scores | smoothed)

    def nodes(self, labels: Labels) -> Nodes:
        if self.vectors.pieces is None:
            return chunk_nodes(self.corpus, self._chunk_graph, labels)
        return piece_nodes(self.corpus, self.vectors, labels, self.settings.propagate)

    def fit(self, nodes: Nodes, classes: int, held_out: np.ndarray | None = None) -> Fit:
        """The classifier without the labels of the recordings that the mask `held_out` marks."""
        labels = nodes.labels_without(held_out)
        fit = nodes.graph.fit(labels, classes)
        return fit if self.vectors.pieces is None else with_chunk_head(fit, nodes, self.corpus, self.vectors, labels)

    def chunk_scores(self, nodes: Nodes, fit: Fit) -> ChunkScores:
        if self.vectors.pieces is None:
            return smoothed_chunks(self.corpus, fit.scores, self.vectors.chunks, self.settings)
        return chunks_within_pieces(
            self.corpus, nodes.by_chunk(fit.scores), fit.classifier, self.vectors, self.settings
        )

    def folds(self, nodes: Nodes, labels: Labels) -> list[np.ndarray]:
        """For each fold of the cross-validation, the mask of the recordings that it holds out."""
        leading = np.full(len(labels.groups), -1)
        leading[nodes.recordings[nodes.labels >= 0]] = nodes.labels[nodes.labels >= 0]
        return held_out_folds(leading, labels.groups, np.random.default_rng(self.settings.seed))

    @cached_property
    def _chunk_graph(self) -> Graph:
        return Graph(
            self.vectors.chunks, self.corpus.content_ids[self.corpus.chunks["recording"]], self.settings.propagate
        )

    def _by_recording(self, scores: np.ndarray) -> np.ndarray:
        return shares(self.corpus.recording_means(scores))

    def _cross_validated(
        self, nodes: Nodes, labels: Labels, vectors: np.ndarray
    ) -> tuple[Passages, np.ndarray, np.ndarray, list[Fold]]:
        """The examples with their out-of-fold scores, their recordings, their labels, and the folds.

        An example is all that lies under one label in one recording.
        """
        classes, known = len(labels.classes), (labels.chunks >= 0) & (nodes.of_chunk >= 0)
        recordings, seconds = self.corpus.chunks.loc[known, ["recording", "music_s"]].to_numpy().T
        pairs, ids = np.unique(recordings * classes + labels.chunks[known], return_inverse=True)
        scores, folds = np.zeros((len(pairs), classes), np.float32), []
        for held_out in self.folds(nodes, labels):
            fit, own = nodes.graph.fit(nodes.labels_without(held_out), classes), held_out[pairs // classes]
            scores[own] = pooled(fit.scores[nodes.of_chunk[known]], ids, len(pairs), seconds)[own]
            folds.append(Fold(own, fit.classifier.head, fit.probe))
        return (
            Passages(scores, unit(pooled(vectors[known], ids, len(pairs), seconds))),
            *np.divmod(pairs, classes),
            folds,
        )
