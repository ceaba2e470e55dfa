"""A melody as the sequence of its voiced pitches, and histograms of it that are finer than a semitone.

Pitch classes lie on a circle of `BINS` bins of 10 cents. Bin 0 is the melody's own median pitch, so transposing a
recording changes nothing here but `reference_hz`. A *tonic* is a bin of that circle.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import correlate1d, median_filter

from naghma.features.pitch import PITCH_RATE

BINS = 120

# Long enough to remove a tracker's slips, and short enough to keep ornaments.
_MEDIAN_FRAMES = 7
# A tonic lies in the octave that starts this many bins below the median pitch.
_TONIC_BELOW = 100
_STEADY_BINS = 3
_NEW_NOTE_BINS = 6
# A melody this short is taken for an excerpt, and one this long for a whole performance.
_EXCERPT_S = (20, 50)
# A stretch of about this length has a melody if, for this share of it, the pitch is so many bins from its commonest.
_STRETCH_S, _MOVING_SHARE, _AWAY_BINS = 30, 0.03, 5


@dataclass(frozen=True)
class Melody:
    steps: np.ndarray
    """(voiced frames,) pitch in bins above `reference_hz`, not folded into an octave."""
    frames: np.ndarray
    """(voiced frames,) where each lies in the pitch track."""
    reference_hz: float

    @classmethod
    def of(cls, pitch_hz: np.ndarray, music: np.ndarray | None = None) -> "Melody":
        """The melody in a pitch track, or in those of its slices that `music` marks. It may be empty."""
        frames = np.flatnonzero(pitch_hz > 0)
        if music is not None:
            frames = frames[music[np.minimum(frames // PITCH_RATE, len(music) - 1)]]
        if not len(frames):
            return cls(frames, frames, np.nan)
        hz = median_filter(pitch_hz[frames], _MEDIAN_FRAMES).astype(float)
        reference_hz = float(np.median(hz))
        return cls(np.rint(BINS * np.log2(hz / reference_hz)).astype(int), frames, reference_hz)

    def __len__(self) -> int:
        return len(self.steps)

    def during(self, start_s: float, end_s: float) -> "Melody":
        """The part between two times, with the same reference."""
        return self.part(slice(*np.searchsorted(self.frames, [start_s * PITCH_RATE, end_s * PITCH_RATE])))

    def part(self, which: slice | np.ndarray) -> "Melody":
        """Some of the voiced frames, with the same reference."""
        return Melody(self.steps[which], self.frames[which], self.reference_hz)

    def above(self, tonic: int) -> "Melody":
        """The same melody with bin 0 on its tonic."""
        return Melody(self.steps - _step_of(tonic), self.frames, self.tonic_hz(tonic))

    def notes(self) -> "Melody":
        """One frame for each note on which the melody rests, however long."""
        steady = 2 + np.flatnonzero(np.abs(self.steps[4:] - self.steps[:-4]) < _STEADY_BINS)
        if not len(steady):
            return self.part(steady)
        starts = np.flatnonzero(np.abs(np.diff(self.steps[steady], prepend=np.inf)) > _NEW_NOTE_BINS)
        means = np.add.reduceat(self.steps[steady], starts) / np.diff(starts, append=len(steady))
        return Melody(np.rint(means).astype(int), self.frames[steady[starts]], self.reference_hz)

    def opening(self, length: float) -> np.ndarray:
        """(voiced frames,) weights that fall by a factor of e every `length` frames from the start.

        A short melody is likely to be an excerpt, whose ends mean nothing, so there the weights are nearly even.
        """
        evenness = np.interp(len(self) / PITCH_RATE, _EXCERPT_S, [2.0, 0.0])
        return evenness + np.exp(np.maximum(-np.arange(len(self)) / length, -30))

    def close(self, length: float) -> np.ndarray:
        """As `opening`, from the end."""
        return self.opening(length)[::-1]

    def bin_of(self, hz: float) -> int:
        """The pitch class of a frequency."""
        return round(BINS * np.log2(hz / self.reference_hz)) % BINS

    def tonic_hz(self, tonic: int) -> float:
        """A tonic's frequency, in the octave where the melody most likely rests on it."""
        return self.reference_hz * 2 ** (_step_of(tonic) / BINS)

    def histogram(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(BINS,) frames in each pitch class, or the sum of their `weights`."""
        return np.bincount(self.steps % BINS, weights, BINS).astype(np.float32)

    def surface(self, delay: int, weights: np.ndarray | None = None) -> np.ndarray:
        """The time-delayed surface (Gulati et al., 2016) as (intervals, pitch classes), both of `BINS` bins.

        It counts how often a pitch class is followed, `delay` frames later, by the pitch an interval above it.
        In this form a transposition turns only the last axis, as it does a histogram's.
        """
        first, second = self.steps[:-delay], self.steps[delay:]
        cells = (second - first) % BINS * BINS + first % BINS
        counts = np.bincount(cells, None if weights is None else weights[:-delay], BINS * BINS)
        return counts.reshape(BINS, BINS).astype(np.float32)


def melodic_seconds(pitch_hz: np.ndarray, music: np.ndarray) -> np.ndarray:
    """The (seconds,) mask `music` without the stretches that have no melody, such as a drum solo or a drone alone."""
    melody, seconds, melodic = Melody.of(pitch_hz, music), np.flatnonzero(music), np.zeros_like(music)
    for stretch in np.array_split(seconds, max(len(seconds) // _STRETCH_S, 1)) if len(melody) else ():
        counts = melody.during(stretch[0], stretch[-1] + 1).histogram()
        on_one_note = correlate1d(counts, np.ones(2 * _AWAY_BINS + 1), mode="wrap").max()
        melodic[stretch] = counts.sum() - on_one_note >= _MOVING_SHARE * len(stretch) * PITCH_RATE
    return melodic


@cache
def blur(bins: int, cents: float) -> np.ndarray:
    """The (BINS, bins) matrix that smooths a pitch-class histogram by a Gaussian and samples it at `bins` points."""
    octaves = (np.arange(BINS)[:, None] / BINS - np.arange(bins) / bins + 0.5) % 1 - 0.5
    weights = np.exp(-0.5 * (octaves * 1200 / cents) ** 2)
    # Far tails would become denormal numbers, which are slow.
    return np.where(weights > 1e-6, weights, 0).astype(np.float32)


def unit(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """`values` scaled to length 1, as a whole or along an axis. Zeros stay zeros."""
    return values / np.maximum(np.linalg.norm(values, axis=axis, keepdims=True), 1e-12)


def _step_of(tonic: int) -> int:
    return (tonic + _TONIC_BELOW) % BINS - _TONIC_BELOW
