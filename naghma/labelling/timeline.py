"""From the scores of chunks to the tables that users read: segments, pieces and recordings.

All three are stretches of seconds, and get their label, confidence and status in the same way.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from naghma.classify.calibration import Calibration, Passages
from naghma.classify.presence_calibration import PresenceCalibration
from naghma.classify.scores import best_classes, one_hot, shares, unit
from naghma.corpus.labels import Labels
from naghma.corpus.passages import APPLAUSE, MUSIC, SILENCE, SPEECH, Corpus
from naghma.labelling.scoring import ChunkScores

_LONGEST_REST_S = 2
# A stretch is `given` if given labels cover this share of its music.
_GIVEN_SHARE = 0.9


@dataclass(frozen=True)
class Stretches:
    """Parts of recordings, in order, that do not overlap. Their bounds index the corpus's arrays by second."""

    starts: np.ndarray
    ends: np.ndarray
    given: np.ndarray
    """(stretches,) whether given labels cover each."""
    scores: np.ndarray
    """(stretches, classes) the mean over each one's music: of its given labels, and elsewhere the smoothed scores."""
    passages: Passages


@dataclass(frozen=True)
class Timeline:
    corpus: Corpus
    labels: Labels
    scores: ChunkScores

    @cached_property
    def classes(self) -> np.ndarray:
        """By second, the given class or else the predicted one; -1 where there is no music or no evidence."""
        predicted = np.append(best_classes(self.scores.smoothed), -1)[self.corpus.chunk_of_second]
        return np.where((self.labels.seconds >= 0) & (self.corpus.kinds == MUSIC), self.labels.seconds, predicted)

    @cached_property
    def segments(self) -> Stretches:
        """Runs of speech or of applause, and runs of one class that are given or predicted throughout."""
        codes = np.where(self.classes >= 0, 2 * self.classes + (self.labels.seconds >= 0) + APPLAUSE + 1, -1)
        return self._pooled(*_runs(np.where(self.corpus.kinds > MUSIC, self.corpus.kinds, codes), self.corpus))

    def pieces(self, *, by_class: bool) -> Stretches:
        """The corpus's pieces. With `by_class`, a change of class starts another."""
        corpus, changes = self.corpus, np.zeros(len(self.classes) + 1, int)
        offsets = corpus.offsets[corpus.pieces["recording"]]
        starts, ends = offsets + corpus.pieces["start_s"].to_numpy(), offsets + corpus.pieces["end_s"].to_numpy()
        inside = (np.bincount(starts, minlength=len(changes)) - np.bincount(ends, minlength=len(changes))).cumsum()
        if by_class:
            seconds = np.flatnonzero(self.classes >= 0)
            same_piece = np.diff(np.searchsorted(starts, seconds, "right")) == 0
            changes[seconds[1:][same_piece & (np.diff(self.classes[seconds]) != 0)]] = 1
        changes[starts] = 1
        codes = np.select([inside[:-1] > 0, corpus.kinds == SILENCE], [changes.cumsum()[:-1], -1], -2)
        return self._pooled(*_runs(codes, corpus))

    @cached_property
    def recordings(self) -> Stretches:
        found = self._pooled(self.corpus.offsets[:-1], self.corpus.offsets[1:])
        # A recording keeps its given label even if no music was found in it.
        bare = (self.labels.recordings >= 0) & ~found.scores.any(axis=1)
        found.scores[bare], found.given[bare] = one_hot(self.labels.recordings[bare], len(self.labels.classes)), True
        if self.scores.recordings is not None:
            predicted = self.labels.recordings < 0
            found.scores[predicted] = found.passages.scores[predicted] = self.scores.recordings[predicted]
        return found

    def table(
        self, stretches: Stretches, calibration: Calibration | PresenceCalibration | None, *, sure: float
    ) -> pd.DataFrame:
        """`recording`, `file`, `start_s`, `end_s`, `label`, `confidence`, `status` and `novel`."""
        corpus, best = self.corpus, best_classes(stretches.scores)
        confidence, novel = stretches.given.astype(float), np.zeros(len(best), int)
        if calibration is not None and (asked := ~stretches.given & (best >= 0)).any():
            confidence[asked], novel[asked] = calibration(stretches.passages[asked], best[asked])
        music, speech, applause = (
            np.diff(np.append(0, (corpus.kinds == kind).cumsum())[[stretches.starts, stretches.ends]], axis=0)[0] > 0
            for kind in (MUSIC, SPEECH, APPLAUSE)
        )
        cases = {"given": stretches.given, "speech": speech & ~music, "applause": applause & ~music}
        cases |= {"none": best < 0, "sure": confidence >= sure}
        rows = corpus.recording_of_second[stretches.starts]
        columns = {
            "recording": rows,
            "file": corpus.recordings["file"].array.take(rows),
            "start_s": (stretches.starts - corpus.offsets[rows]).astype(float),
            "end_s": np.minimum(
                stretches.ends - corpus.offsets[rows], corpus.recordings["duration_s"].to_numpy()[rows]
            ),
            "label": pd.array([*self.labels.classes, ""], str).take(best),
            "confidence": confidence,
            "status": pd.array([*cases, "unsure"], str).take(np.select(list(cases.values()), range(5), 5)),
            "novel": novel,
        }
        return pd.DataFrame(columns)

    def _pooled(self, starts: np.ndarray, ends: np.ndarray) -> Stretches:
        corpus, scores, count = self.corpus, self.scores, len(starts)
        seconds = np.flatnonzero(corpus.kinds == MUSIC)
        seconds = seconds[seconds < np.append(ends, 0)[np.searchsorted(starts, seconds, "right") - 1]]
        rows, labels = np.searchsorted(starts, seconds, "right") - 1, self.labels.seconds[seconds]

        def seconds_in(columns: np.ndarray, which: np.ndarray, width: int) -> csr_array:
            return csr_array((np.ones(which.sum(), np.float32), (rows[which], columns[which])), shape=(count, width))

        chunks = corpus.chunk_of_second[seconds]
        known = seconds_in(labels, labels >= 0, len(self.labels.classes)).toarray()
        predicted, labelled = (seconds_in(chunks, which, len(scores.raw)) for which in (labels < 0, labels >= 0))
        given = known.sum(axis=1) >= np.maximum(_GIVEN_SHARE * np.bincount(rows, minlength=count), 1)
        passages = Passages(shares(known + predicted @ scores.raw), unit((predicted + labelled) @ scores.vectors))
        return Stretches(starts, ends, given, shares(known + ~given[:, None] * (predicted @ scores.smoothed)), passages)


def _runs(codes: np.ndarray, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of the runs of one code that is not negative, within each recording.

    A short run of -1 is a rest, which belongs to the run before it, or at a recording's start to the one after.
    """
    starts = np.union1d(np.flatnonzero(np.diff(codes)) + 1, corpus.offsets[:-1])
    values, follows = codes[starts], np.diff(corpus.recording_of_second[starts], prepend=-1) == 0
    rest = (values == -1) & (np.diff(starts, append=len(codes)) <= _LONGEST_REST_S)
    values = np.select([rest & follows, rest & np.roll(follows, -1)], [np.roll(values, 1), np.roll(values, -1)], values)
    kept = ~follows | (values != np.roll(values, 1))
    starts, marked = starts[kept], values[kept] >= 0
    return starts[marked], np.append(starts[1:], len(codes))[marked]
