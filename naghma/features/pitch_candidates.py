"""The few pitches that may be the melody in each frame, and what the pitch network is told about each.

The bundled pitch network was trained on these inputs, so it must be trained again after any change here.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from naghma.features.pitch import PITCH_RATE, SAMPLE_RATE
from naghma.features.spectra import parabolic_offset, spectrogram

CANDIDATES = 10
LOWEST_HZ = 65.0
STEP_CENTS = 20

_WINDOW = 1024
_FFT = 2048
_BINS = 512  # Up to 4 kHz.
_STEPS = 276  # Up to 1.56 kHz.

_DRONE_QUANTILE = 0.3
# In a shorter block, what is steady is a note.
_DRONE_SHORTEST_S = 3
# Some of what is steady stays, so that a note held through a whole block is still a candidate.
_DRONE_KEPT = 0.05

_HARMONICS = np.arange(1, 13, dtype=np.float32)
# The spectrum is read at each harmonic, and at these (frames, bins) from it: an accompaniment's partials are narrow
# and stay in place, and a voice's move.
_AROUND = ((0, 0), (0, -2), (0, 2), (-2, 0), (2, 0), (-6, 0), (6, 0))
_SALIENCE_LAGS = (-8, -3, -1, 0, 1, 3, 8)
_MARGIN = 8
INPUTS = (len(_AROUND) + 2) * len(_HARMONICS) + len(_SALIENCE_LAGS) + 5


@dataclass(frozen=True)
class Candidates:
    cents: np.ndarray
    """(frames, CANDIDATES) pitches above `LOWEST_HZ`."""
    inputs: np.ndarray
    """(frames, CANDIDATES, INPUTS) float32, independent of the block's level."""


def find_candidates(samples: np.ndarray) -> Candidates:
    """The candidates in one block of mono audio at `SAMPLE_RATE` that is not empty.

    Whatever sounds throughout the block, as a drone does, is taken out of the spectrum. The candidates are the
    harmonic combs that best match what is left.
    """
    spectrum = magnitudes(samples)
    peaks = spectrum.max(axis=1)
    spectrum = spectrum / max(np.quantile(peaks, 0.9), 0.01 * peaks.max(), np.float32(1e-30))
    steady = drone_spectrum(spectrum)
    roots = np.sqrt(np.maximum(spectrum - 1.2 * steady, _DRONE_KEPT * spectrum))
    salience = roots @ combs(0.002, 15)
    steps, _ = highest_peaks(salience, CANDIDATES)

    cents, nearest = steps * STEP_CENTS, np.rint(steps).astype(np.intp)
    fundamental = (LOWEST_HZ * _FFT / SAMPLE_RATE * 2 ** (cents / 1200))[..., None]
    on, between = (
        np.minimum(fundamental * harmonics + 0.5, _BINS + 2).astype(np.intp)
        for harmonics in (_HARMONICS, _HARMONICS - 0.5)
    )
    compressed = _compress(spectrum)
    levels = np.linalg.norm(roots, axis=1, keepdims=True)
    single = [
        cents / 1200 - 2,
        np.take_along_axis(salience, nearest, axis=1) / (levels + 1e-6) * 3,
        np.maximum(salience, 0).mean(axis=0)[nearest],
        np.broadcast_to(levels / 4, cents.shape),
        np.broadcast_to(compressed.mean(axis=1, keepdims=True), cents.shape),
    ]
    inputs = [
        *_read(compressed, on, _AROUND),
        *_read(compressed, between, [(0, 0)]),
        np.pad(_compress(steady), (0, _MARGIN))[on],
        *_read(salience, nearest[..., None], [(lag, 0) for lag in _SALIENCE_LAGS]),
        np.stack(single, axis=2),
    ]
    return Candidates(cents, np.concatenate(inputs, axis=2, dtype=np.float32))


def magnitudes(samples: np.ndarray) -> np.ndarray:
    """The (frames, bins) spectrogram that pitches are found in."""
    hop = SAMPLE_RATE // PITCH_RATE
    return spectrogram(samples, window=_WINDOW, hop=hop, size=_FFT, bins=_BINS)[: -(-len(samples) // hop)]


def drone_spectrum(spectrum: np.ndarray) -> np.ndarray:
    """(bins,) what sounds throughout a block."""
    return np.quantile(spectrum[::4], _DRONE_QUANTILE, axis=0) * (len(spectrum) >= _DRONE_SHORTEST_S * PITCH_RATE)


@cache
def combs(widening: float, fading: float) -> np.ndarray:
    """(bins, steps) unit-length combs: teeth on each pitch's harmonics, with troughs between them.

    The troughs rule out the octave above, and the fading teeth the octave below (after Camacho and Harris, 2008).
    With each harmonic the teeth widen by `widening`, and over `fading` harmonics they fall by a factor of e.
    """
    pitches = LOWEST_HZ * 2 ** (np.arange(_STEPS) * STEP_CENTS / 1200)
    hz = np.arange(_BINS)[:, None] * SAMPLE_RATE / _FFT
    harmonic = hz / pitches
    widths = np.hypot(12 / pitches, widening * harmonic)
    teeth = np.exp(-0.5 * ((harmonic - np.maximum(np.rint(harmonic), 1)) / widths) ** 2)
    envelope = (harmonic > 0.4) * np.maximum(harmonic, 1) ** -0.5 * np.exp(-harmonic / fading)
    weights = envelope * (teeth - (envelope * teeth).sum(axis=0) / envelope.sum(axis=0))
    return (weights / np.linalg.norm(weights, axis=0)).astype(np.float32)


def highest_peaks(salience: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The fractional steps and the heights, both (frames, count), of each frame's highest local maxima."""
    before, inner, after = salience[:, :-2], salience[:, 1:-1], salience[:, 2:]
    heights = np.where((inner > before) & (inner >= after), inner, -np.inf)
    best = np.argpartition(-heights, count, axis=1)[:, :count]
    at = np.arange(len(best))[:, None], best
    return (best + 1).astype(np.float32) + parabolic_offset(before[at], inner[at], after[at]), heights[at]


def _compress(spectrum: np.ndarray) -> np.ndarray:
    """Magnitudes on a logarithmic scale, from 0 for silence to about 2 for the block's loud partials."""
    return np.log(1 + 300 * spectrum) / 3


def _read(values: np.ndarray, columns: np.ndarray, offsets: Iterable[tuple[int, int]]) -> list[np.ndarray]:
    """For each offset in (frames, columns), `values` at that offset from each frame's `columns`; 0 beyond the edges."""
    padded = np.pad(values, _MARGIN)
    width = padded.shape[1]
    flat = columns + width * np.arange(len(values))[:, None, None]
    return [padded.ravel()[(_MARGIN + lag) * width + _MARGIN + shift :].take(flat) for lag, shift in offsets]
