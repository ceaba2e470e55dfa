"""A synthetic singer: harmonics under formants that change with each syllable, with consonants and breath."""

import numpy as np
from librosa import midi_to_hz
from scipy import ndimage, signal

from pitch_training.tunes import RATE, SAMPLES, STEP, STEP_RATE, STEPS, Note, wander

# The pitch candidates use nothing higher.
_HIGHEST_HZ = 4200
# The first three formants of some vowels and of a nasal, in Hz.
_FORMANTS = np.array(
    [
        [750, 1200, 2600],
        [650, 1050, 2600],
        [500, 1800, 2500],
        [300, 2200, 3000],
        [480, 850, 2500],
        [330, 800, 2300],
        [520, 1350, 2500],
        [270, 1300, 2400],
    ]
)


def sing(notes: list[Note], curve: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The samples of `notes` sung along the pitch `curve`, and the (STEPS,) level of their harmonic part."""
    level, hiss, formants = _syllables(notes, rng)
    hz = midi_to_hz(curve)
    numbers = np.arange(1, int(_HIGHEST_HZ / hz.min()) + 1)
    partials = hz[:, None] * numbers
    gains = numbers ** -(rng.uniform(0.7, 2) + 0.15 * wander(0.2, rng)[:, None]) * (partials < _HIGHEST_HZ)
    for centre, width in zip([*formants.T, np.full(STEPS, 3600)], rng.uniform(70, 220, 4), strict=True):
        gains /= np.hypot(1 - (partials / centre[:, None]) ** 2, partials * width / centre[:, None] ** 2)
    gains *= 10 ** (rng.normal(0, 3, len(numbers)) / 20) * np.where(numbers == 1, rng.uniform(0.5, 2.5), 1)
    gains *= (level / np.linalg.norm(gains, axis=1))[:, None]

    jitter = 1 + rng.uniform(0, 0.008) * np.repeat(rng.normal(size=STEPS), STEP)
    phase = (2 * np.pi * (np.cumsum(_to_samples(hz) * jitter / RATE) % 1)).astype(np.float32).reshape(STEPS, STEP)
    waves = np.sin(
        phase[:, None, :] * numbers[:, None].astype(np.float32) + rng.random((len(numbers), 1), np.float32) * 6
    )
    # Each step fades from its own gains to the next step's.
    now, then = (np.stack([gains, np.roll(gains, -1, axis=0)], axis=1).astype(np.float32) @ waves).transpose(1, 0, 2)
    tone = (now + (then - now) * np.arange(STEP) / STEP).ravel()
    noise = signal.lfilter([1, rng.uniform(-0.9, 0.9)], [1], rng.normal(size=SAMPLES))
    return tone + noise * _to_samples(hiss + level * 10 ** rng.uniform(-2.3, -1.1)), level


def _syllables(notes: list[Note], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (STEPS,) levels of tone and of consonants, and the (STEPS, 3) formants."""
    level, hiss, formants = np.zeros(STEPS), np.zeros(STEPS), np.tile(_FORMANTS[0], (STEPS, 1)).astype(float)
    wordiness = rng.choice([0.2, 0.8, 0.9])
    for note in notes:
        length = note.end - note.start
        level[note.start : note.end] = 10 ** (np.linspace(rng.normal(0, 2.5), rng.normal(-3, 4), length) / 20)
        if rng.random() < wordiness:
            for start in (note.start, note.start + rng.integers(length * 2)):
                formants[start:] = _FORMANTS[rng.integers(len(_FORMANTS))] * rng.normal(1, 0.07, 3)
            consonant = slice(note.start, note.start + min(int(rng.uniform(0.04, 0.15) * STEP_RATE), length // 2))
            if rng.random() < 0.55:
                level[consonant], hiss[consonant] = 0, rng.uniform(0, 0.15)
            else:
                level[consonant] *= rng.uniform(0.25, 0.7)
    level = ndimage.gaussian_filter1d(level, rng.uniform(1.5, 4))
    level *= 10 ** ((2.5 * wander(0.5, rng) + wander(0.03, rng)) / 20)
    return level, hiss, ndimage.gaussian_filter1d(formants, 6, axis=0) * rng.uniform(0.92, 1.25)


def _to_samples(curve: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(SAMPLES) / STEP, np.arange(STEPS), curve)
