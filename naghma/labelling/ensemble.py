"""The task `ensemble`, in which a label lists all that plays.

Each class is a problem of its own, absent or present, with the timeline of any other task. This module splits the
labels into those problems, and joins their results into lists again. The classes of its `Labels` are whole lists.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from naghma.catalog.classes import list_members, listed_names
from naghma.catalog.records import Catalog
from naghma.classify.classifier import Classifier
from naghma.classify.cross_validation import held_out_folds
from naghma.classify.presence import PresenceHead, fit_presence, two_sided
from naghma.classify.presence_calibration import PresenceCalibration, fit_presence_calibration
from naghma.classify.scores import pooled, unit
from naghma.classify.threads import one_blas_thread
from naghma.corpus.labels import Labels
from naghma.labelling.conclusion import conclude
from naghma.labelling.labeller import Labeller, Learnt
from naghma.labelling.overlaps import overlaps
from naghma.labelling.result import PLAYING_S, RESULT, Labelling, best_lists
from naghma.labelling.scoring import ChunkScores, smoothed_chunks
from naghma.labelling.timeline import Timeline

_SIDES = ["absent", "present"]
# The calibration looks at about this many unlabelled chunks.
_SAMPLE = 4000
# An instrument is named for a piece if it plays for this share of it, and for `PLAYING_S`.
_PLAYING_SHARE = 0.1
# A floor on confidence, so that `present` always has a probability above one half, and `absent` one below.
_LEAST_CONFIDENCE = 0.501


@dataclass(frozen=True)
class EnsembleLabeller(Labeller):
    def label(self, catalog: Catalog) -> Labelling:
        """Label the archive from `catalog`. With fewer than two lists to learn from, nothing is predicted."""
        labels = self.given(catalog)
        if len(self.learnable(labels)) >= 2 or not labels.classes:
            return replace(super().label(catalog), lists=True)
        nothing = np.zeros((len(self.corpus.chunks), 0), np.float32)
        return conclude_lists(self, labels, ChunkScores(nothing, nothing, self.vectors.chunks), [], None)

    @one_blas_thread()
    def learn(self, labels: Labels, *, instead: ChunkScores | None = None, baselines: bool = False) -> Learnt:
        vectors, classes = self.vectors.chunks, listed_names(labels.classes)
        lists = list_members(labels.classes, classes)
        head, probe = self._fit_lists(labels.chunks, lists)
        examples, recordings, numbers = self._examples(labels, lists)
        unlabelled = head(vectors[labels.chunks < 0][:: max(len(vectors) // _SAMPLE, 1)])
        calibration, offsets, (estimate, no_estimate) = fit_presence_calibration(
            examples, lists[numbers], labels.groups[recordings], unlabelled
        )
        head = replace(head, bias=head.bias + offsets)

        scores = smoothed_chunks(self.corpus, head(vectors), vectors, self.settings)
        labelling = conclude_lists(self, labels, scores, classes, calibration)
        labelling = replace(labelling, estimate=estimate, no_estimate=no_estimate)
        given = [labels.classes[number] for number in numbers]
        labelling = labelling.with_out_of_fold(recordings, given, calibration.chances(examples))
        if baselines:
            labelling = self.with_methods(labelling, {"probe": probe(vectors)})
        classifier = Classifier(head, vectors[:0], np.zeros((0, len(classes)), np.float32), self.settings.propagate)
        return Learnt(labelling, classifier, calibration)

    def _fit_lists(self, given: np.ndarray, lists: np.ndarray) -> tuple[PresenceHead, PresenceHead]:
        pieces = self.corpus.chunks["piece"].to_numpy()
        return fit_presence(self.vectors.chunks, given, lists, pieces, self.settings.propagate)

    def _examples(self, labels: Labels, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each example's out-of-fold scores, recording and label. An example is one recording's chunks of one label."""
        known = labels.chunks >= 0
        recordings, seconds = self.corpus.chunks[["recording", "music_s"]].to_numpy().T
        labelled = np.isin(np.arange(len(labels.groups)), recordings[known])
        scores = np.zeros((len(known), lists.shape[1]), np.float32)
        for fold in held_out_folds(labelled - 1, labels.groups, np.random.default_rng(self.settings.seed)):
            held_out = fold[recordings] & known
            head, _ = self._fit_lists(np.where(held_out, -1, labels.chunks), lists)
            scores[held_out] = head(self.vectors.chunks[held_out])
        pairs, ids = np.unique(recordings[known] * len(lists) + labels.chunks[known], return_inverse=True)
        return pooled(scores[known], ids, len(pairs), seconds[known]), *np.divmod(pairs, len(lists))

    def _by_recording(self, scores: np.ndarray) -> np.ndarray:
        return self.corpus.recording_means(scores)


def conclude_lists(
    labeller: Labeller, labels: Labels, scores: ChunkScores, scored: list[str], calibration: PresenceCalibration | None
) -> Labelling:
    """`conclude` for lists. The columns of `scores` are the classes `scored`, and `labels` may name others."""
    corpus, classes = labeller.corpus, listed_names([*scored, *labels.classes])
    columns = pd.Index(scored).get_indexer(classes)
    raw, smoothed = (two_sided(np.pad(own, ((0, 0), (0, 1)))[:, columns]) for own in (scores.raw, scores.smoothed))
    # The last row is for the label -1.
    sides = np.pad(list_members(labels.classes, classes).astype(np.int16), ((0, 1), (0, 0)), constant_values=-1)
    parts = []
    for number, side in enumerate(sides.T):
        own = Labels(_SIDES, side[labels.seconds], side[labels.chunks], side[labels.recordings], labels.groups)
        timeline = Timeline(corpus, own, ChunkScores(raw[number], smoothed[number], scores.vectors[:, :0]))
        parts.append(conclude(timeline, calibration, labeller.embeddings, labeller.settings))
    vectors = unit(corpus.recording_means(scores.vectors))
    return replace(_joined(parts, classes, sure=labeller.settings.propagate.sure), vectors=vectors)


def _joined(parts: Sequence[Labelling], classes: list[str], *, sure: float) -> Labelling:
    """Merge one absent-or-present result for each of `classes`. Only the segments of presence are kept."""
    first = parts[0]
    playing = [part.segments[part.segments["label"] == "present"] for part in parts]
    in_pieces = np.column_stack([_in_pieces(part.pieces, own) for part, own in zip(parts, playing, strict=True)])
    whole = np.column_stack([_probabilities(part.recordings) for part in parts])
    rows = pd.Index(first.recordings["file"]).get_indexer(first.pieces["file"])
    # A recording has all that its pieces have. One that is `given` has nothing that was only predicted.
    counted = (first.recordings["status"].to_numpy()[rows] != "given")[:, None] | (in_pieces == 1)
    np.maximum.at(whole, rows, in_pieces * counted)

    named = [own.assign(label=name) for own, name in zip(playing, classes, strict=True)]
    segments = pd.concat([*named, first.segments[~first.segments["label"].isin(_SIDES)]], ignore_index=True)
    order = np.lexsort([segments["start_s"], pd.Index(first.recordings["file"]).get_indexer(segments["file"])])
    return replace(
        first,
        classes=classes,
        lists=True,
        recordings=_listed(first.recordings, whole, classes, sure),
        pieces=_listed(first.pieces, in_pieces, classes, sure),
        segments=segments.iloc[order].reset_index(drop=True),
        scores={RESULT: whole},
        chunk_scores={RESULT: np.column_stack([part.chunk_scores[RESULT][:, 1] for part in parts])},
    )


def _probabilities(table: pd.DataFrame) -> np.ndarray:
    """For each row of one class's table, the probability that the class is present; 0 where it has no label."""
    labels, confidence = table["label"].to_numpy(), np.maximum(table["confidence"].to_numpy(), _LEAST_CONFIDENCE)
    return np.select([labels == "present", labels == "absent"], [confidence, 1 - confidence], 0)


def _in_pieces(pieces: pd.DataFrame, playing: pd.DataFrame) -> np.ndarray:
    """(pieces,) the probability that one class plays in each, if only for a part. `playing` are its segments."""
    found = overlaps(pieces, playing)
    part, seconds = found["part"].to_numpy(), found["overlap_s"].to_numpy()
    playing_s, given_s, confident_s = (
        np.bincount(part, seconds * weights, len(pieces))
        for weights in (1, (found["status"] == "given").to_numpy(), _probabilities(found))
    )
    needed_s = np.maximum(PLAYING_S, _PLAYING_SHARE * (pieces["end_s"] - pieces["start_s"]).to_numpy())
    enough = (playing_s >= needed_s) & (pieces["status"] != "given").to_numpy()
    probabilities = np.maximum(_probabilities(pieces), enough * confident_s / np.maximum(playing_s, 1))
    # A label's edge is rounded to a second, and may reach that far into the next piece.
    return np.where(given_s > 2, 1.0, probabilities)


def _listed(table: pd.DataFrame, probabilities: np.ndarray, classes: list[str], sure: float) -> pd.DataFrame:
    """`table`, which is any one class's, with the label, confidence and status of the whole list."""
    labels, confidence = best_lists(probabilities, classes)
    predicted = table["status"].isin(["sure", "unsure"])
    return table.assign(
        label=pd.array(labels, str),
        confidence=table["confidence"].mask(predicted, confidence),
        status=table["status"].mask(predicted, np.where(confidence >= sure, "sure", "unsure")),
    )
