"""What one recording says about its own tonic, before it is compared with any other."""

import numpy as np

from naghma.features.drone import DRONE_ORIGIN_HZ
from naghma.features.melody import BINS, Melody, blur
from naghma.features.pitch import PITCH_RATE

# Below this share of the sound, what is steady is as likely to be hum or reverberation.
_DRONE_FAINT = 0.02
_FOURTH, _FIFTH = 50, 70


def melody_cue(melody: Melody) -> np.ndarray:
    """(BINS,) how likely each pitch class is to be the tonic: much sung, with its fifth or fourth, and closed on."""
    sung = _to_peak(melody.histogram() @ blur(BINS, 15))
    close = _to_peak(melody.histogram(melody.close(1.5 * PITCH_RATE)) @ blur(BINS, 15))
    cue = (sung + 1e-4) * (close + 0.1) * np.sqrt(np.roll(sung, -_FIFTH) + 0.5 * np.roll(sung, -_FOURTH) + 0.3)
    return cue / cue.sum()


def drone_cue(melody: Melody, drone: np.ndarray) -> np.ndarray:
    """(BINS,) the factor, at most 1, by which a drone favours each pitch class. Without a drone, all are 1.

    `drone` holds `measure_drone`'s row for each block. A drone sounds the tonic and its fifth, either of which may
    be the louder.
    """
    if not len(drone):
        return np.ones(BINS, np.float32)
    steady = np.roll(drone.mean(axis=0), melody.bin_of(DRONE_ORIGIN_HZ)) @ blur(BINS, 15)
    roots = np.sqrt(steady)
    support = roots * (roots + 2 * np.roll(roots, -_FIFTH))
    return _to_peak(support + 0.05 * support.max() + _DRONE_FAINT) ** 4


def estimate_tonic(pitch_hz: np.ndarray, drone: np.ndarray | None = None) -> float:
    """The tonic in Hz from one recording's pitch track and drone, with no labels. NaN if nothing is voiced."""
    melody = Melody.of(pitch_hz)
    if not len(melody):
        return np.nan
    cue = melody_cue(melody) * (1 if drone is None else drone_cue(melody, drone))
    return melody.tonic_hz(int(cue.argmax()))


def _to_peak(values: np.ndarray) -> np.ndarray:
    return values / values.max()
