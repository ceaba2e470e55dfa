"""Chromagrams for the raga recipe of the propagation paper.

A chromagram is a (frames, 12) float32 array with `CHROMA_RATE` frames a second. Column 0 is C, and each frame's
greatest value is 1 unless it is silent.
"""

from functools import cache

import numpy as np

from naghma.features.pitch import PITCH_RATE, SAMPLE_RATE
from naghma.features.spectra import spectrogram

_HOP = 512
_FFT = 2048
_MIDI_A4 = 69
# Spectrograms are taken to stop here, as PIM's do.
_CEILING_HZ = 5000

CHROMA_RATE = SAMPLE_RATE / _HOP


def chroma(samples: np.ndarray) -> np.ndarray:
    """The chromagram of one block of 16 kHz mono audio: ceil(len / 512) frames, so 938 for 30 s."""
    magnitude = spectrogram(samples, window=_FFT, hop=_HOP, size=_FFT)
    return _fold(magnitude[: -(-len(samples) // _HOP)] ** 2, _FFT)


def chroma_from_spectrogram(log_magnitude: np.ndarray) -> np.ndarray:
    """The chromagram of a (bins, frames) spectrogram in decibels, whose bins run evenly from 0 Hz to 5 kHz."""
    # Each frame is scaled to its own peak in the end, so doing it first costs nothing and cannot overflow.
    power = 10 ** ((log_magnitude - log_magnitude.max(axis=0)).T.astype(np.float32) / 10)
    return _fold(power, round(SAMPLE_RATE * len(log_magnitude) / _CEILING_HZ))


def chroma_from_pitch(pitch_hz: np.ndarray) -> np.ndarray:
    """The chromagram of a pitch track. A pitch between two semitones is shared between them."""
    frames = np.arange(np.ceil(len(pitch_hz) * CHROMA_RATE / PITCH_RATE))
    hz = pitch_hz[(frames * PITCH_RATE / CHROMA_RATE).astype(int), None]
    distance = np.abs((_semitones(np.where(hz > 0, hz, 1)) - np.arange(12) + 6) % 12 - 6)
    return _scale(np.maximum(1 - distance, 0) * (hz > 0))


def roll_to_tonic(chromagram: np.ndarray, tonic_hz: float) -> np.ndarray:
    """Turn the last axis so that column 0 is the semitone nearest the tonic."""
    return np.roll(chromagram, -round(float(_semitones(np.asarray(tonic_hz)))), axis=-1)


def _semitones(hz: np.ndarray) -> np.ndarray:
    return _MIDI_A4 + 12 * np.log2(hz / 440)


def _fold(power: np.ndarray, size: int) -> np.ndarray:
    """Gather the lowest bins of a `size`-point transform, (frames, bins), into pitch classes."""
    return _scale(power @ _filter_bank(size)[:, : power.shape[1]].T)


@cache
def _filter_bank(size: int) -> np.ndarray:
    # Importing librosa's filters takes a second, which only this recipe should pay.
    from librosa.filters import chroma as filter_bank

    return filter_bank(sr=SAMPLE_RATE, n_fft=size)


def _scale(energy: np.ndarray) -> np.ndarray:
    return (energy / np.maximum(energy.max(axis=1, keepdims=True), 1e-30)).astype(np.float32)
