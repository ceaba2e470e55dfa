"""The pitch tracker without a network, which `features.tracker: comb` chooses.

It is less accurate under accompaniment. Models of formats 1 and 2 were fitted to its tracks, so it must not change.
"""

import numpy as np
from scipy.ndimage import binary_opening

from naghma.features.pitch_candidates import LOWEST_HZ, STEP_CENTS, combs, drone_spectrum, highest_peaks, magnitudes

_CANDIDATES, _LEAP_COST, _SHORTEST_FRAMES = 6, 0.5, 3
# A frame is voiced above this salience, and above a level that rises with the drone's, within these bounds.
_VOICED_SALIENCE, _VOICED_OVER_DRONE, _VOICED_LEVELS = 0.15, 0.3, (0.01, 0.15)


def track_by_combs(samples: np.ndarray) -> np.ndarray:
    """As `track_block`. The melody is the smoothest strong path through the combs that best match each frame."""
    spectrum = magnitudes(samples)
    drone = drone_spectrum(spectrum)
    roots = np.sqrt(np.maximum(spectrum - 1.5 * drone, 0.03 * spectrum))
    levels = np.linalg.norm(roots, axis=1)
    steps, salience = highest_peaks(roots @ combs(0.008, 20) / np.maximum(levels, 1e-12)[:, None], _CANDIDATES)
    loud = max(np.quantile(levels, 0.9), 1e-12)
    salience, loudness = salience.clip(0), levels / loud
    path = np.arange(len(steps)), _smoothest_path(steps, salience * np.minimum(loudness, 1)[:, None])
    faintest = np.clip(_VOICED_OVER_DRONE * drone.sum() / loud**2, *_VOICED_LEVELS)
    voiced = binary_opening((salience[path] > _VOICED_SALIENCE) & (loudness**2 > faintest), np.ones(_SHORTEST_FRAMES))
    return np.where(voiced, LOWEST_HZ * 2 ** (steps[path] * STEP_CENTS / 1200), 0).astype(np.float32)


def _smoothest_path(steps: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """(frames,) the candidates whose strengths, less a cost for each leap, have the greatest sum (Viterbi)."""
    octaves = np.abs(steps[1:, :, None] - steps[:-1, None, :]) * (STEP_CENTS / 1200)
    totals, best = strength[1:, :, None] - _LEAP_COST * np.sqrt(np.minimum(octaves, 1)), strength[0]
    for total in totals:
        total += best
        best = total.max(axis=1)
    path = [int(best.argmax())]
    for sources in totals.argmax(axis=2)[::-1].tolist():
        path.append(sources[path[-1]])
    return np.array(path[::-1])
