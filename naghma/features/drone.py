"""The drone: the pitch classes that sound throughout a block of audio."""

import numpy as np
from scipy.ndimage import median_filter

from naghma.features.pitch import SAMPLE_RATE
from naghma.features.spectra import parabolic_offset, spectrogram

DRONE_BINS = 120
DRONE_ORIGIN_HZ = 440.0
"""The pitch class of bin 0."""
DRONE_BLOCK_S = 30
"""A recording's stored drone has a row for each block of this length."""

_WINDOW = 8192
_BAND = slice(30, 1024)  # About 60 Hz to 2 kHz.
# In a shorter block one held note would pass for a drone.
_SHORTEST_S = 5


def measure_drone(samples: np.ndarray) -> np.ndarray:
    """(1, DRONE_BINS) the share of a block of 16 kHz audio that sounds throughout it, by pitch class upward from A."""
    drone = np.zeros((1, DRONE_BINS), np.float32)
    if len(samples) < _SHORTEST_S * SAMPLE_RATE:
        return drone
    magnitude = spectrogram(samples, window=_WINDOW, hop=_WINDOW // 2, size=_WINDOW)
    magnitude = magnitude[1:-1, _BAND]
    steady = np.quantile(magnitude, 0.15, axis=0)
    clear = steady - 3 * median_filter(steady, 31)
    peaks = 1 + np.flatnonzero((steady[1:-1] > steady[:-2]) & (steady[1:-1] >= steady[2:]) & (clear[1:-1] > 0))
    offsets = parabolic_offset(*np.log(steady[peaks + np.array([[-1], [0], [1]])] + 1e-12))
    hz = (_BAND.start + peaks + offsets) * SAMPLE_RATE / _WINDOW
    classes = np.rint(DRONE_BINS * np.log2(hz / DRONE_ORIGIN_HZ)).astype(int) % DRONE_BINS
    np.add.at(drone[0], classes, clear[peaks] / max(np.linalg.norm(magnitude, axis=1).mean(), 1e-12))
    return drone
