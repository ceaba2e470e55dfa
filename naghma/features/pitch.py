"""The pitch of the leading melody, tracked in audio or read from a file.

A pitch track is a (frames,) float32 array of Hz with `PITCH_RATE` frames a second. Frame i is centred on
i / `PITCH_RATE` seconds, and 0 means unvoiced.
"""

import io
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import binary_opening

from naghma.errors import AudioError
from naghma.features.stored import LONGEST_S

SAMPLE_RATE = 16000
PITCH_RATE = 50

_HOP = SAMPLE_RATE // PITCH_RATE
_WINDOW = 1024
_FFT = 2048
_BINS = 512  # Up to 4 kHz.
_LOWEST_HZ = 65.0
_STEP_CENTS = 20
_STEPS = 276  # Up to 1.56 kHz.
_CANDIDATES = 6

_DRONE_QUANTILE = 0.3
# In a shorter block, what is steady is a note.
_DRONE_SHORTEST_S = 3
# Some of what is steady stays, so that a note held through a whole block is still heard.
_DRONE_KEPT = 0.03
_LEAP_COST = 0.5
_VOICED_SALIENCE = 0.15
_VOICED_OVER_DRONE = 0.3
_VOICED_LEVELS = (0.01, 0.15)
_SHORTEST_FRAMES = 3

_SEPARATORS = bytes.maketrans(b",;", b"  ")
_HEADING = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:[ \t\"]*[A-Za-z][^\n]*\n)?")


def track_pitch(samples: np.ndarray) -> np.ndarray:
    """The pitch track, ceil(len / 320) frames long, of one block of 16 kHz mono audio.

    Whatever sounds throughout the block, as a drone does, is taken out of the spectrum. What is left is matched
    against harmonic combs, and the smoothest strong path through each frame's best matches is the melody. Blocks of
    about 30 s suit it: in much shorter ones a held note looks like a drone.
    """
    frames = -(-len(samples) // _HOP)
    if not np.any(samples):
        return np.zeros(frames, np.float32)
    magnitude = spectrogram(np.pad(samples, _WINDOW // 2), window=_WINDOW, hop=_HOP, size=_FFT)[:frames, :_BINS]
    steady = np.quantile(magnitude[::4], _DRONE_QUANTILE, axis=0) * (frames >= _DRONE_SHORTEST_S * PITCH_RATE)
    roots = np.sqrt(np.maximum(magnitude - 1.5 * steady, _DRONE_KEPT * magnitude))
    levels = np.linalg.norm(roots, axis=1)
    steps, salience = _peaks(roots @ _combs() / np.maximum(levels, 1e-12)[:, None])

    loud = max(np.quantile(levels, 0.9), 1e-12)
    loudness = levels / loud
    path = np.arange(frames), _smoothest_path(steps, salience * np.minimum(loudness, 1)[:, None])
    # What is left of a drone is faint but well pitched, so the louder the drone, the louder a note must be.
    faintest = np.clip(_VOICED_OVER_DRONE * steady.sum() / loud**2, *_VOICED_LEVELS)
    voiced = (salience[path] > _VOICED_SALIENCE) & (loudness**2 > faintest)
    voiced = binary_opening(voiced, np.ones(_SHORTEST_FRAMES))
    return np.where(voiced, _LOWEST_HZ * 2 ** (steps[path] * _STEP_CENTS / 1200), 0).astype(np.float32)


def read_pitch_track(path: Path) -> np.ndarray:
    """The pitch track in a text file whose rows begin with seconds and Hz, at any hop.

    Tabs, spaces, commas or semicolons part the columns, and there may be a heading. A pitch that is zero, negative
    or missing is unvoiced, as is any stretch that has no rows.
    """
    try:
        text = _HEADING.sub(b"", path.read_bytes(), count=1).translate(_SEPARATORS)
        table = pd.read_csv(io.BytesIO(text), sep=r"\s+", comment="#", names=[0, 1], usecols=[0, 1], dtype=float)
    except OSError as error:
        raise AudioError(f"it cannot be opened ({error.strerror})") from error
    except ValueError as error:
        raise AudioError("it is not a pitch track: every row must begin with two numbers, seconds and Hz") from error
    seconds, hz = table.to_numpy().T
    if len(seconds) < 2:
        raise AudioError("the pitch track has fewer than two rows")
    hops = np.diff(seconds, prepend=0)
    if not (hops >= 0).all():
        raise AudioError(f"the pitch track's time is missing or goes backwards at row {np.argmin(hops >= 0) + 1}")
    hop = np.median(hops[1:])
    if not 0 < hop < 1 or seconds[-1] > LONGEST_S:
        raise AudioError("the pitch track's first column is not seconds, with several rows a second")

    grid = np.arange(int(seconds[-1] * PITCH_RATE) + 1) / PITCH_RATE
    nearest = np.rint(np.interp(grid, seconds, np.arange(len(seconds)))).astype(int)
    voiced = (hz > 0) & (hz < SAMPLE_RATE)
    return np.where(voiced[nearest] & (np.abs(seconds[nearest] - grid) < 0.8 * hop), hz[nearest], 0).astype(np.float32)


def spectrogram(samples: np.ndarray, *, window: int, hop: int, size: int) -> np.ndarray:
    """(frames, size // 2 + 1) float32 magnitudes of the whole Hann windows in `samples`, padded to `size`."""
    frames = sliding_window_view(samples.astype(np.float32, copy=False), window)[::hop]
    return np.abs(fft.rfft(frames * np.hanning(window + 1)[:-1].astype(np.float32), size))


def parabolic_offset(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where, within half a step of `peak`, the parabola through three neighbouring values has its top."""
    return np.clip((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-12), -0.5, 0.5)


@cache
def _combs() -> np.ndarray:
    """(bins, steps) unit-length combs: teeth on each pitch's harmonics, with troughs between them.

    The troughs rule out the octave above, and the fading teeth the octave below (after Camacho and Harris, 2008).
    """
    pitches = _LOWEST_HZ * 2 ** (np.arange(_STEPS) * _STEP_CENTS / 1200)
    hz = np.arange(_BINS)[:, None] * SAMPLE_RATE / _FFT
    harmonic = hz / pitches
    widths = np.hypot(12 / pitches, 0.008 * harmonic)
    teeth = np.exp(-0.5 * ((harmonic - np.maximum(np.rint(harmonic), 1)) / widths) ** 2)
    envelope = (harmonic > 0.4) * np.maximum(harmonic, 1) ** -0.5 * np.exp(-harmonic / 20)
    combs = envelope * (teeth - (envelope * teeth).sum(axis=0) / envelope.sum(axis=0))
    return (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)


def _peaks(salience: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fractional steps and heights, both (frames, candidates), of each frame's highest local maxima."""
    before, inner, after = salience[:, :-2], salience[:, 1:-1], salience[:, 2:]
    heights = inner * ((inner > before) & (inner >= after))
    best = np.argpartition(-heights, _CANDIDATES, axis=1)[:, :_CANDIDATES]
    at = np.arange(len(best))[:, None], best
    return best + 1 + parabolic_offset(before[at], inner[at], after[at]), heights[at]


def _smoothest_path(steps: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """(frames,) the candidates whose strengths, less a cost for each leap, have the greatest sum (Viterbi)."""
    octaves = np.abs(steps[1:, :, None] - steps[:-1, None, :]) * (_STEP_CENTS / 1200)
    totals = strength[1:, :, None] - _LEAP_COST * np.sqrt(np.minimum(octaves, 1))
    best = strength[0]
    for total in totals:
        total += best
        best = total.max(axis=1)
    path = [int(best.argmax())]
    for sources in totals.argmax(axis=2)[::-1].tolist():
        path.append(sources[path[-1]])
    return np.array(path[::-1])
