"""Melodies whose pitch, mode and tonic are known."""

import numpy as np

# Cents above the tonic. The first two differ by one quarter tone, and the last two are rotations of one another.
SCALES = {
    "shur": [0, 150, 300, 500, 700, 800, 1000],
    "bhairavi": [0, 100, 300, 500, 700, 800, 1000],
    "bhupali": [0, 200, 400, 700, 900],
    "durga": [0, 200, 500, 700, 900],
}


def improvise(scale, tonic_hz, seconds, rng):
    """A pitch track that wanders by step through `scale`, and dwells on the tonic."""
    cents = np.concatenate([np.array(scale) + octave for octave in (-1200, 0, 1200)])
    count, top = seconds * 5, len(scale) + 3
    degrees = len(scale) - 2 + np.abs((np.cumsum(rng.choice([-2, -1, -1, 1, 1, 2], count)) + 2 + top) % (2 * top) - top)
    frames = rng.integers(10, 22, count) * np.where(degrees % len(scale), 1, 3)
    sung = np.repeat(cents[degrees] + rng.normal(0, 6, count), frames)[: seconds * 50]
    return (tonic_hz * 2 ** (sung / 1200)).astype(np.float32)


def sing(pitch_hz):
    """16 kHz samples of a pitch track, with five harmonics."""
    hz = np.interp(np.arange(len(pitch_hz) * 320) / 320, np.arange(len(pitch_hz)), pitch_hz)
    phase = 2 * np.pi * np.cumsum(hz) / 16000
    return (0.1 * (hz > 0) * sum(np.sin(n * phase) / n for n in range(1, 6))).astype(np.float32)


def drone(tonic_hz, seconds):
    """The tonic below and the fifth above that, together about as loud as `sing`."""
    return 0.7 * sum(sing(np.full(round(seconds * 50), tonic_hz * ratio)) for ratio in (0.5, 0.75))


def cents_between(hz, other_hz):
    return 1200 * np.log2(np.maximum(hz, 1) / other_hz)


def cents_off(hz, tonic_hz):
    """The distance between two pitch classes."""
    return np.abs((cents_between(hz, tonic_hz) + 600) % 1200 - 600)
