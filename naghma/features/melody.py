"""A melody as the sequence of its voiced pitches, and histograms of it that are finer than a semitone.

Pitch classes lie on a circle of `BINS` bins of 10 cents. Bin 0 is the melody's own median pitch, so transposing a
recording changes nothing here but `reference_hz`. A *tonic* is a bin of that circle.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import median_filter

from naghma.features.pitch import PITCH_RATE

BINS = 120

# Long enough to remove a tracker's slips, and short enough to keep ornaments.
_MEDIAN_FRAMES = 7
# A tonic lies in the octave that starts this many bins below the median pitch.
_TONIC_BELOW = 100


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
        part = slice(*np.searchsorted(self.frames, [start_s * PITCH_RATE, end_s * PITCH_RATE]))
        return Melody(self.steps[part], self.frames[part], self.reference_hz)

    def bin_of(self, hz: float) -> int:
        """The pitch class of a frequency."""
        return round(BINS * np.log2(hz / self.reference_hz)) % BINS

    def tonic_hz(self, tonic: int) -> float:
        """A tonic's frequency, in the octave where the melody most likely rests on it."""
        return self.reference_hz * 2 ** (((tonic + _TONIC_BELOW) % BINS - _TONIC_BELOW) / BINS)

    def histogram(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(BINS,) frames in each pitch class, or the sum of their `weights`."""
        return np.bincount(self.steps % BINS, weights, BINS).astype(np.float32)

    def surface(self, delay_s: float, weights: np.ndarray | None = None) -> np.ndarray:
        """The time-delayed surface (Gulati et al., 2016) as (intervals, pitch classes), both of `BINS` bins.

        It counts how often a pitch class is followed, `delay_s` later, by the pitch that lies an interval above it.
        In this form a transposition turns only the last axis, as it does a histogram's.
        """
        delay = round(delay_s * PITCH_RATE)
        first, second = self.steps[:-delay], self.steps[delay:]
        cells = (second - first) % BINS * BINS + first % BINS
        counts = np.bincount(cells, None if weights is None else weights[:-delay], BINS * BINS)
        return counts.reshape(BINS, BINS).astype(np.float32)


def fading(count: int, length: float) -> np.ndarray:
    """(count,) weights that start at 1 and fall by a factor of e every `length` steps."""
    return np.exp(np.maximum(-np.arange(count) / length, -30))


@cache
def blur(bins: int, cents: float) -> np.ndarray:
    """The (BINS, bins) matrix that smooths a pitch-class histogram by a Gaussian and samples it at `bins` points."""
    octaves = (np.arange(BINS)[:, None] / BINS - np.arange(bins) / bins + 0.5) % 1 - 0.5
    weights = np.exp(-0.5 * (octaves * 1200 / cents) ** 2)
    # Far tails would become denormal numbers, which are slow.
    return np.where(weights > 1e-6, weights, 0).astype(np.float32)
