"""A model, and what it predicts for recordings that were not in its archive."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from naghma.catalog.records import Catalog
from naghma.classify.calibration import Calibration, Passages
from naghma.classify.classifier import Classifier
from naghma.classify.combination import Combination
from naghma.classify.presence_calibration import PresenceCalibration
from naghma.classify.scores import best_classes, shares
from naghma.corpus.labels import Labels, given_labels
from naghma.corpus.passages import SILENCE, Corpus
from naghma.embed.embeddings import Embedder
from naghma.embed.networks import Network
from naghma.embed.vectors import Vectors
from naghma.labelling.conclusion import conclude
from naghma.labelling.ensemble import conclude_lists
from naghma.labelling.labeller import Labeller
from naghma.labelling.result import Labelling, best_lists
from naghma.labelling.scoring import ChunkScores, predict_chunks, smoothed_chunks
from naghma.labelling.timeline import Timeline
from naghma.papers.ssa import Aggregator
from naghma.papers.supervised import network_outputs
from naghma.settings.sections import Settings


@dataclass(frozen=True)
class Model:
    """The embedder and the classifier that labelled an archive."""

    classes: list[str]
    settings: Settings
    embedder: Embedder
    combination: Combination
    classifier: Classifier
    calibration: Calibration | PresenceCalibration
    keeps_speech: bool
    """Whether speech is one of the classes, and so is not set aside."""
    pretrained_key: str
    """The content key of the pretrained encoders, if any was given as a path; otherwise empty."""
    networks: list[Network] = field(default_factory=list)
    """The papers' supervised networks, which are kept only if `train_ssa.view_share` is below 1."""
    aggregator: Aggregator = field(default_factory=lambda: Aggregator({}))
    """Their SSA."""
    keeps_applause: bool = False
    """As `keeps_speech`."""

    @property
    def chunk_s(self) -> int:
        """The length of what is scored at once."""
        return self.settings.window_s if self.networks else self.settings.features.chunk_s

    def window_scores(self, corpus: Corpus, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
        """What SSA takes: (chunks, models, classes) scores of each chunk by itself, and the (chunks,) weights."""
        own = (self.classifier.chunk_head or self.classifier)(vectors.chunks)[:, None]
        if not self.networks:
            return own, np.ones(len(own))
        outputs, share = network_outputs(self.networks, corpus, self.settings), self.settings.train_ssa.view_share
        # The papers count every window the same.
        weights = outputs["loudness"] if share else np.ones(len(own))
        return shares(outputs["scores"] ** (1 - share) * own**share), weights

    def judge(self, passage: Passages) -> tuple[str, float]:
        """The label of one passage, and the chance that it is right."""
        if isinstance(self.calibration, PresenceCalibration):
            labels, confidence = best_lists(self.calibration.chances(passage.scores), self.classes)
            return labels[0], float(confidence[0])
        best = passage.scores.argmax(axis=1)
        return self.classes[best[0]], float(self.calibration(passage, best)[0][0])

    def scores(self, corpus: Corpus, vectors: Vectors) -> ChunkScores:
        if not self.networks:
            return predict_chunks(corpus, self.classifier, vectors, self.settings)
        windows, weights = self.window_scores(corpus, vectors)
        recordings = np.zeros((len(corpus.recordings), len(self.classes)), np.float32)
        for recording, rows in corpus.chunks.groupby("recording").indices.items():
            recordings[recording] = self.aggregator(windows[rows], weights[rows])
        return replace(
            smoothed_chunks(corpus, windows.mean(axis=1), vectors.chunks, self.settings), recordings=recordings
        )


@dataclass(frozen=True)
class Predictor(Labeller):
    """New recordings under a saved model. Labels given to them stand, but the model does not learn from them."""

    model: Model

    def given(self, catalog: Catalog) -> Labels:
        return given_labels(self.corpus, catalog, known=tuple(self.model.classes))

    def label(self, catalog: Catalog) -> Labelling:
        labels, scores = self.given(catalog), self._scores
        if isinstance(self.model.calibration, PresenceCalibration):
            return conclude_lists(self, labels, scores, self.model.classes, self.model.calibration)
        # A class that the model does not know has no score.
        added = (0, 0), (0, len(labels.classes) - len(self.model.classes))
        recordings = None if scores.recordings is None else np.pad(scores.recordings, added)
        scores = ChunkScores(np.pad(scores.raw, added), np.pad(scores.smoothed, added), scores.vectors, recordings)
        return conclude(Timeline(self.corpus, labels, scores), self.model.calibration, self.embeddings, self.settings)

    def refined(self) -> "Predictor":
        """The same with chunks of one second on either side of each change of timbre, which places it to the second."""
        corpus, scores = self.corpus, self._scores.smoothed
        best = scores >= 0.5 if self.settings.task == "ensemble" else best_classes(scores)[:, None]
        changes = np.diff(best, axis=0).any(axis=1) & (np.diff(corpus.chunks["piece"]) == 0)
        if not changes.any() or self.embeddings.pieces or corpus.chunk_s == self.settings.window_s:
            return self
        split = np.append(changes, False) | np.append(False, changes)
        seconds = np.append(split, False)[corpus.chunk_of_second]
        finer = replace(corpus, cuts=tuple(np.flatnonzero(seconds).tolist()))
        added = self.embedder(replace(finer, kinds=np.where(seconds, corpus.kinds, SILENCE)))
        # For each chunk of the finer corpus, its row among the old embeddings followed by the added ones.
        rows = np.repeat(np.arange(len(split)), np.where(split, corpus.chunks["music_s"], 1))
        rows[split[rows]] = len(split) + np.arange(seconds.sum())
        embeddings = self.embeddings.followed_by(added).take(rows, np.arange(len(corpus.pieces)))
        return replace(self, corpus=finer, embeddings=embeddings)

    @cached_property
    def _scores(self) -> ChunkScores:
        if not len(self.corpus.chunks):
            nothing = np.zeros((0, len(self.model.classes)), np.float32)
            return ChunkScores(nothing, nothing, self.model.classifier.references[:0])
        return self.model.scores(self.corpus, self.vectors)
