"""From a method's evidence to a `Labelling`."""

import numpy as np
import pandas as pd

from naghma.auditing.confidence import trust
from naghma.auditing.kernel import label_free
from naghma.classify.scores import best_classes, one_hot
from naghma.classify.whitening import unit
from naghma.labelling.result import RESULT, Labelling
from naghma.labelling.verdicts import SEGMENTS, segments, verdicts
from naghma.training.corpus import Corpus
from naghma.training.method import Evidence


def conclude(corpus: Corpus, evidence: Evidence, *, sure: float) -> Labelling:
    """Give each recording its label, confidence and status, and draw the timeline. Given labels stay as they are."""
    given, groups = corpus.recordings[["label", "group"]].to_numpy().T
    view = evidence.views["joint"] if "joint" in evidence.views else unit(np.hstack(label_free(evidence.views)))
    trusted = trust(evidence.scores[RESULT], evidence.out_of_fold, view, given, groups)
    spoken = np.array([said.any() and not music.any() for said, music in zip(corpus.speech, corpus.music, strict=True)])
    table = verdicts(evidence.scores[RESULT], trusted.confidence, corpus.classes, given=given, spoken=spoken, sure=sure)
    tonic_hz = corpus.recordings["tonic_hz"] if evidence.tonic_hz is None else evidence.tonic_hz
    recordings = pd.concat([corpus.recordings[["file"]], table, corpus.recordings[["duration_s"]]], axis=1)
    return Labelling(
        classes=corpus.classes,
        recordings=recordings.assign(tonic_hz=tonic_hz, novel=trusted.novel),
        chunks=corpus.chunks[["recording", "start_s", "end_s"]],
        segments=_timeline(corpus, evidence.chunk_scores[RESULT], evidence.scores[RESULT], trusted.confidence),
        history=evidence.history,
        scores=_with_given(evidence.scores, given),
        chunk_scores=_with_given(evidence.chunk_scores, corpus.chunks["label"].to_numpy()),
        views=evidence.views,
        profiles=evidence.profiles,
        out_of_fold=evidence.out_of_fold,
        estimate=trusted.estimate,
    )


def _with_given(scores: dict[str, np.ndarray], given: np.ndarray) -> dict[str, np.ndarray]:
    result = scores[RESULT]
    return scores | {RESULT: np.where(given[:, None] >= 0, one_hot(given, result.shape[1]), result)}


def _timeline(corpus: Corpus, chunk_scores: np.ndarray, scores: np.ndarray, confidence: np.ndarray) -> pd.DataFrame:
    """Given labels stand, timed ones to the second, and `chunk_scores` fill in the rest."""
    owners, starts, ends, given = corpus.chunks[["recording", "start_s", "end_s", "label"]].to_numpy().T
    in_parts = np.isin(np.arange(len(scores)), list(corpus.timed))
    whole = (given >= 0) & ~in_parts[owners]
    best = np.where(whole, given, best_classes(chunk_scores))
    # A chunk's scores are trusted as far as its recording's turned out to deserve. One that is labelled in parts is
    # expected to be mixed, so there a low best score is no sign of modesty.
    deserved = np.minimum(confidence / np.where(in_parts, 1, np.maximum(scores.max(axis=1), 1e-6)), 1)
    chunk_confidence = np.where(whole, 1, chunk_scores.max(axis=1) * deserved[owners])
    bounds, rows = np.searchsorted(owners, np.arange(len(scores) + 1)), []
    for row, (file, duration_s) in enumerate(corpus.recordings[["file", "duration_s"]].itertuples(index=False)):
        music = corpus.music[row]
        labels, trusted = np.full(len(music), -1), np.zeros(len(music))
        for chunk in range(bounds[row], bounds[row + 1]):
            seconds = slice(starts[chunk], ends[chunk])
            labels[seconds], trusted[seconds] = best[chunk], chunk_confidence[chunk]
        if (timed := corpus.timed.get(row)) is not None:
            labels, trusted = np.where(timed >= 0, timed, labels), np.where(timed >= 0, 1, trusted)
        rows += segments(file, duration_s, labels, trusted, corpus.classes, music=music, speech=corpus.speech[row])
    return pd.DataFrame(rows, columns=SEGMENTS)
