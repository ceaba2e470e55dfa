"""Whether two recordings hold the same audio, judged from their stored features.

A *fingerprint* is a short vector that is nearly equal for copies and picks the pairs worth comparing. The comparison is
frame by frame, since two takes of one note differ only in their fine detail. Timbre features are compared by their
log-mel frames, and melody features by their pitch tracks.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from naghma.features.pitch import PITCH_RATE
from naghma.features.stored import DB_PER_STEP, Features

PADDING_S = 0.25
"""The most that an encoder's padding may lengthen or delay a copy."""
FINGERPRINT_DISTANCE = 2.0
"""The fingerprints of copies are no further apart than this."""

_WINDOW_S = 8
# Bands up to about 3.5 kHz, which a telephone-rate copy keeps.
_LOW_BANDS = 0.65
_FLOOR_DB, _COMPARED_DB = -60, -40
# The median difference allowed, by seconds of sound. Two strokes of one drum can come within 0.65 dB of each other.
_TOLERANCE_S, _TOLERANCE_DB = (0.5, 2), (0.6, 1.2)
_SAME_CENTS = 25


def fingerprint(features: Features) -> np.ndarray:
    """The shape of the opening's spectrum, whatever its gain; for a melody, the share of time at each pitch."""
    if len(features.pitch_hz):
        cents = _cents(features.pitch_hz)
        counts = np.histogram(cents[~np.isnan(cents)], bins=48, range=(6000, 13200))[0]
        return 3 * np.sqrt(counts / max(counts.sum(), 1))
    spectrum = _decibels(_power(features, 0, _WINDOW_S).sum(axis=0), floor=-35)
    return (spectrum - spectrum.mean()) / (1.5 * np.sqrt(len(spectrum)))


def same_audio(first: Features, second: Features) -> bool:
    """Whether one is the other at another rate, gain or codec. An excerpt or an edit is not a copy."""
    if abs(first.duration_s - second.duration_s) > PADDING_S:
        return False
    if len(first.pitch_hz):
        return _same_melody(_cents(first.pitch_hz), _cents(second.pitch_hz))
    # Broadcasts share their signature tunes, so the middle and the end must match too.
    spare_s = max(min(first.duration_s, second.duration_s) - _WINDOW_S, 0)
    starts = np.linspace(0, spare_s, min(1 + int(spare_s / (_WINDOW_S / 2)), 3))
    rate = _frame_rate(first)
    frames = (round(start_s * rate) for start_s in starts)
    return all(_same_frames(_power(first, at, _WINDOW_S), _power(second, at, _WINDOW_S), rate) for at in frames)


def _frame_rate(features: Features) -> float:
    frames = features.frames
    size = frames.size if isinstance(frames, np.ndarray) else frames.stat().st_size
    return size / features.bins / features.duration_s


def _power(features: Features, start: int, length_s: float) -> np.ndarray:
    """(frames, low bands), where the loudest cell is 1."""
    frames = features.read_frames(start, start + round(length_s * _frame_rate(features)))
    decibels = frames[:, : round(_LOW_BANDS * features.bins)] * np.float32(DB_PER_STEP)
    return 10 ** (np.maximum(decibels - decibels.max(), _FLOOR_DB) / 10)


def _decibels(power: np.ndarray, *, floor: float = _FLOOR_DB) -> np.ndarray:
    return 10 * np.log10(np.maximum(power / power.max(), 10 ** (floor / 10)))


def _same_frames(first: np.ndarray, second: np.ndarray, rate: float) -> bool:
    max_lag = int(PADDING_S * rate) + 1
    first, second = (_padded(power, max(len(first), len(second)), max_lag) for power in (first, second))
    first_db, second_db = _decibels(first), _decibels(second)
    # The lag at which the two differ least, from their circular cross-correlation.
    product = np.fft.rfft(first_db - _FLOOR_DB, axis=0) * np.fft.rfft(second_db - _FLOOR_DB, axis=0).conj()
    lags = np.arange(-max_lag, max_lag + 1)
    second = np.roll(second, lags[np.fft.irfft(product.sum(axis=1), len(first_db))[lags].argmax()], axis=0)
    loud = np.maximum(first, second) > 10 ** (_COMPARED_DB / 10)

    # A codec's delay is not a whole number of frames.
    here, beside = second[loud], {step: np.roll(second, step, axis=0)[loud] for step in (-1, 1)}
    shifted = [here] + [here + part * (other - here) for other in beside.values() for part in (0.125, 0.25, 0.375, 0.5)]
    gaps = 10 * np.log10(first[loud] / np.stack(shifted))
    gaps = gaps[np.abs(gaps - gaps.mean(axis=1, keepdims=True)).mean(axis=1).argmin()]
    typical, large = np.quantile(np.abs(gaps - np.median(gaps)), [0.5, 0.9])

    tolerance = np.interp(loud.any(axis=1).sum() / rate, _TOLERANCE_S, _TOLERANCE_DB)
    if typical > tolerance or large > 7 * tolerance:
        return False
    # Two takes of a steady note differ little, but by more than either differs from a smoothed copy of itself.
    detail = first_db - uniform_filter1d(first_db, 15, axis=0)
    detail -= uniform_filter1d(detail, 5, axis=1)
    return bool(typical <= max(np.median(np.abs(detail[loud])), 0.15))


def _padded(power: np.ndarray, length: int, margin: int) -> np.ndarray:
    """`power`, slightly smoothed in time, in the middle of silence."""
    padded = np.full((length + 2 * margin, power.shape[1]), 10 ** (_FLOOR_DB / 10), np.float32)
    padded[margin : margin + len(power)] = power
    return (padded + np.roll(padded, 1, axis=0) + np.roll(padded, -1, axis=0)) / 3


def _cents(pitch_hz: np.ndarray) -> np.ndarray:
    return 1200 * np.log2(np.where(pitch_hz > 0, pitch_hz, np.nan))


def _same_melody(first: np.ndarray, second: np.ndarray) -> bool:
    voiced = max(np.isfinite(first).sum(), np.isfinite(second).sum())
    if not np.isfinite(first).any() or np.nanstd(first) < 2 * _SAME_CENTS:
        # One held note is like any other at its pitch.
        return False
    length, max_lag = min(len(first), len(second)), int(PADDING_S * PITCH_RATE)
    gaps = (np.abs(first[:length] - np.roll(second[:length], lag)) for lag in range(-max_lag, max_lag + 1))
    return any((gap < _SAME_CENTS).sum() > 0.8 * voiced for gap in gaps)
