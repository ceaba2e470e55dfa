"""The evidence for a recording's tonic that needs no comparison with other recordings.

A *cue* is a (BINS,) array with a weight for each pitch class of a melody.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d

from naghma.features.drone import DRONE_ORIGIN_HZ
from naghma.features.melody import BINS, Melody, blur
from naghma.features.pitch import PITCH_RATE

OWN_POWER = 0.3
"""The power of a melody's cue when it is multiplied by better evidence: a drone's, or that of similar recordings."""

THIRD_WEIGHT = 1.5
"""How much a drone's major third counts towards a tonic, where the tonic itself counts 1 and its fifth 2."""

_THIRD, _FOURTH, _FIFTH = 39, 50, 70
# A note is held if it stays within this many bins for this many frames.
_HELD_BINS, _HELD_FRAMES = 5, 20
# Below this share of the sound, what is steady is as likely to be hum or reverberation as a drone.
_FAINT_DRONE = 0.02


def closing_cue(melody: Melody) -> np.ndarray:
    """Probabilities for music that ends on its tonic, as makams do. The tonic and its fifth or fourth are much sung."""
    sung, close = _profile(melody), _profile(melody, melody.close(1.5 * PITCH_RATE))
    cue = (sung + 1e-4) * (close + 0.1) * np.sqrt(np.roll(sung, -_FIFTH) + 0.5 * np.roll(sung, -_FOURTH) + 0.3)
    return cue / cue.sum()


def holding_cue(melody: Melody) -> np.ndarray:
    """Probabilities for music that holds its tonic and fifth without ornament, as ragas do.

    Both make narrow peaks in the histogram, and a voice's range reaches the tonic in two octaves. The powers are from
    a multinomial logistic regression, rounded; docs/modes.md names its data.
    """
    steps, sung, wide = melody.steps, _profile(melody), blur(BINS, 70)
    still = maximum_filter1d(steps, _HELD_FRAMES) - minimum_filter1d(steps, _HELD_FRAMES) <= _HELD_BINS
    held = _profile(melody, still + 1e-3) + 0.05
    narrow = (sung + 0.02) / (sung @ wide / wide[0].sum() + 0.02)
    unfolded = gaussian_filter1d(np.bincount((steps + 2 * BINS) % (4 * BINS), minlength=4 * BINS).astype(float), 2)
    second_octave = np.sort(_to_peak(unfolded).reshape(4, BINS), axis=0)[-2] + 0.05
    degree = held * narrow**2.5
    cue = degree * np.sqrt(np.roll(degree, -_FIFTH)) * second_octave
    return cue / cue.sum()


def drone_cue(melody: Melody, drone: np.ndarray, third: float = THIRD_WEIGHT) -> np.ndarray:
    """The factor, at most 1, by which a drone favours each pitch class. Without a drone, all are 1.

    `drone` holds `measure_drone`'s row for each block. The partials of a drone fall on the tonic, its fifth and its
    major third, and any of the three may be the loudest.
    """
    if not len(drone):
        return np.ones(BINS, np.float32)
    roots = np.sqrt(np.roll(drone.mean(axis=0), melody.bin_of(DRONE_ORIGIN_HZ)) @ blur(BINS, 15))
    support = roots * (roots + 2 * np.roll(roots, -_FIFTH) + third * np.roll(roots, -_THIRD))
    return _to_peak(support + 0.05 * support.max() + _FAINT_DRONE) ** 4


def estimate_tonic(pitch_hz: np.ndarray, drone: np.ndarray | None = None) -> float:
    """The tonic in Hz of one Indian performance, from its pitch track and drone. NaN if nothing is voiced."""
    melody = Melody.of(pitch_hz)
    if not len(melody):
        return np.nan
    cue = holding_cue(melody) ** OWN_POWER * (1 if drone is None else drone_cue(melody, drone))
    return melody.tonic_hz(int(cue.argmax()))


def _profile(melody: Melody, weights: np.ndarray | None = None) -> np.ndarray:
    return _to_peak(melody.histogram(weights) @ blur(BINS, 15))


def _to_peak(values: np.ndarray) -> np.ndarray:
    return values / values.max()
