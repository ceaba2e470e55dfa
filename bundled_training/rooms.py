"""What recording does to a phrase without changing its instrument."""

import numpy as np
from scipy import fft, signal

from bundled_training.playing import RATE


def recorded(samples: np.ndarray, accompaniment: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`samples`, by chance late, in a room, accompanied, noisy or cut short. Both are of one length."""
    hz = fft.rfftfreq(len(samples), 1 / RATE)
    sound = np.pad(samples, (int(rng.integers(RATE // 5)) * (rng.random() < 0.5), 0))[: len(samples)]
    if rng.random() < 0.75:
        tail = rng.normal(size=RATE) * 10 ** (-3 * np.arange(RATE) / RATE / rng.uniform(0.1, 1.5))
        sound = _beneath(sound, signal.fftconvolve(sound, tail)[: len(sound)], rng.uniform(-3, 25))
    if rng.random() < 0.15:
        sound = _beneath(sound, accompaniment, rng.uniform(8, 25))
    if rng.random() < 0.7:
        noise = fft.irfft(fft.rfft(rng.normal(size=len(sound))) * (hz + 20) ** -rng.uniform(0, 1.2), len(sound))
        sound = _beneath(sound, noise, rng.uniform(30, 70))
    if rng.random() < 0.3:
        sound = sound[: rng.integers(RATE // 4, len(sound))]
    return (sound / (np.abs(sound).max() + 1e-9)).astype(np.float32)


def _beneath(sound: np.ndarray, other: np.ndarray, decibels: float) -> np.ndarray:
    return sound + other * (sound.std() / (other.std() + 1e-9) * 10 ** (-decibels / 20))
