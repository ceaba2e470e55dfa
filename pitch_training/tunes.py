"""Random tunes: notes in a key, and the pitch curves with which a performer joins them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

RATE = 16_000
SECONDS = 8
SAMPLES = SECONDS * RATE
STEP = 80
"""Samples between two values of a curve."""
STEP_RATE = RATE // STEP
STEPS = SAMPLES // STEP

_SCALES = (
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 3, 5, 7, 8, 10),
    (0, 2, 4, 7, 9),
    (0, 1, 4, 5, 7, 8, 11),
    (0, 1.5, 3, 5, 7, 8, 10),
)


@dataclass(frozen=True)
class Key:
    tonic: float
    """A MIDI pitch in the lowest octave, which need not be whole."""
    pitches: np.ndarray
    """The MIDI pitches of the scale in every octave."""
    degrees: int
    beat_s: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Key":
        tonic, scale = rng.uniform(0, 12), _SCALES[rng.choice(len(_SCALES), p=[0.35, 0.25, 0.2, 0.1, 0.1])]
        return cls(tonic, (tonic + 12 * np.arange(10)[:, None] + scale).ravel(), len(scale), rng.uniform(0.35, 0.9))

    def degree_near(self, pitch: float) -> int:
        return int(np.abs(self.pitches - pitch).argmin())


@dataclass(frozen=True)
class Note:
    start: int
    end: int
    """Both in steps."""
    pitch: float


def compose(key: Key, lowest: float, highest: float, rng: np.random.Generator) -> list[Note]:
    """Phrases that move mostly by step between two MIDI pitches, with rests between them."""
    low, high = key.degree_near(lowest), key.degree_near(highest)
    degree, pace = rng.integers(low, high + 1), rng.choice([0.4, 0.4, 1, 1, 1, 1, 1, 2.5, 4])
    notes, time_s = [], rng.choice([0, rng.uniform(0, 1.5)])
    while time_s < SECONDS:
        end_s = time_s + rng.uniform(1.2, 5)
        while time_s < end_s:
            length_s = max(key.beat_s * pace * rng.choice([0.25, 0.5, 1, 2, 3], p=[0.15, 0.45, 0.25, 0.1, 0.05]), 0.08)
            start, end = int(time_s * STEP_RATE), min(int((time_s + length_s) * STEP_RATE), STEPS)
            if end - start > 8:
                notes.append(Note(start, end, key.pitches[degree]))
            degree = np.clip(degree + rng.choice([-4, -2, -1, -1, -1, 0, 0, 1, 1, 1, 2, 4]), low, high)
            time_s += length_s
        time_s += rng.uniform(0.2, 0.8) if rng.random() < 0.6 else rng.uniform(0.8, 3)
    return notes


def wander(time_s: float, rng: np.random.Generator) -> np.ndarray:
    """(STEPS,) smooth noise with a standard deviation of 1, which changes over about `time_s`."""
    noise = ndimage.gaussian_filter1d(rng.normal(size=STEPS), time_s * STEP_RATE, mode="wrap")
    return noise / np.sqrt(np.mean(noise**2))


def glide(notes: list[Note], looseness: float, rng: np.random.Generator) -> np.ndarray:
    """(STEPS,) MIDI pitches with slides, scoops, vibrato and drift. `looseness` is 1 for an ordinary singer."""
    target, vibrato = np.full(STEPS, notes[0].pitch), np.zeros(STEPS)
    depth, shaken = rng.choice([0, 0.15, 0.4, 0.8]) * looseness, rng.choice([0, 0, 0, 0.4])
    for note in notes:
        age_s = np.arange(STEPS - note.start) / STEP_RATE
        target[note.start :] = note.pitch + rng.normal(0, 0.18 * looseness)
        if rng.random() < 0.5:
            target[note.start :] += rng.normal(-0.8, 1) * looseness * np.exp(-age_s / rng.uniform(0.02, 0.1))
        if rng.random() < 0.3:
            target[note.end - 8 :] -= rng.uniform(0, 1.5) * looseness
        if rng.random() < shaken:
            target[note.start :] += rng.uniform(0.5, 1.5) * (1 - np.cos(2 * np.pi * rng.uniform(2, 6) * age_s)) * 0.7
        vibrato[note.start :] = depth * rng.random() * np.clip((age_s - rng.uniform(0, 0.3)) * 4, 0, 1)
    # A second-order filter gives slides that overshoot a little, as a voice's do.
    smoothing = signal.butter(2, rng.uniform(5, 16), fs=STEP_RATE)
    curve = target[0] + signal.lfilter(*smoothing, target - target[0])
    cycles = np.cumsum(rng.uniform(4.5, 7) + 0.4 * wander(0.3, rng)) / STEP_RATE
    drift = rng.uniform(0.03, 0.18) * wander(0.08, rng) + rng.uniform(0.02, 0.1) * wander(0.012, rng)
    return curve + vibrato * np.sin(2 * np.pi * cycles) + looseness * drift
