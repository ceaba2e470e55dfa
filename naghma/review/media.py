"""A stretch of a recording as a browser can play it and draw it, whatever its format."""

import io
import wave
from functools import lru_cache
from pathlib import Path

import numpy as np
from matplotlib.image import imsave
from scipy.ndimage import uniform_filter1d

from naghma.catalog.scan import is_pitch_track
from naghma.errors import AudioError
from naghma.features.decode import excerpt
from naghma.features.pitch import PITCH_RATE, read_pitch_track
from naghma.features.spectra import spectrogram

RATE = 32_000
EXCERPT_S = 30

_WIDTH, _HEIGHT = 1200, 320


def band_hz(path: Path) -> tuple[int, int]:
    """The frequencies at the foot and the top of a recording's picture, whose scale is logarithmic."""
    return (70, 1600) if is_pitch_track(path) else (50, 12_000)


def sound(path: Path, start_s: float) -> bytes:
    """`EXCERPT_S` from `start_s` as a WAV file, at a level that makes recordings easy to compare."""
    samples = _samples(path, start_s)
    gain = min(0.8 / max(np.abs(samples).max(), 1e-9), 30)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * gain * 32767).astype("<i2").tobytes())
    return buffer.getvalue()


def picture(path: Path, start_s: float) -> bytes:
    """The spectrogram of the same stretch, as a PNG file."""
    samples = _samples(path, start_s)
    # A drum stroke would be one smear under a window long enough for a melody.
    window = 512 if len(samples) < RATE else 4096 if is_pitch_track(path) else 2048
    hop = max(len(samples) // _WIDTH, 16)
    magnitude = spectrogram(samples, window=window, hop=hop, size=8192)
    edges = np.round(np.geomspace(*band_hz(path), _HEIGHT + 1) * 8192 / RATE).astype(int)
    decibels = 20 * np.log10(np.maximum.reduceat(magnitude, edges, axis=1)[:, :-1].T + 1e-6)
    top = max(decibels.max(), -40)
    # So narrow a range leaves only the line of a pitch track, without the overtones that it is played with.
    foot = top - (14 if is_pitch_track(path) else 70)
    buffer = io.BytesIO()
    options = {"compress_level": 1}
    imsave(buffer, decibels, vmin=foot, vmax=top, cmap="magma", origin="lower", pil_kwargs=options)
    return buffer.getvalue()


@lru_cache(maxsize=8)
def _samples(path: Path, start_s: float) -> np.ndarray:
    if not path.is_file():
        raise AudioError(f"it is no longer at {path}")
    if is_pitch_track(path):
        first = round(start_s * PITCH_RATE)
        samples = _sung(read_pitch_track(path)[first : first + EXCERPT_S * PITCH_RATE])
    else:
        samples = excerpt(path, rate=RATE, start_s=start_s, duration_s=EXCERPT_S)
    if not len(samples):
        raise AudioError(f"it has no sound at {start_s:g} s")
    return samples


def _sung(pitch_hz: np.ndarray) -> np.ndarray:
    """A soft tone that follows a pitch track."""
    hop, voiced = RATE // PITCH_RATE, np.flatnonzero(pitch_hz > 0)
    if not len(voiced):
        return np.zeros(len(pitch_hz) * hop, np.float32)
    phase = 2 * np.pi / RATE * np.cumsum(np.interp(np.arange(len(pitch_hz) * hop), voiced * hop, pitch_hz[voiced]))
    level = uniform_filter1d(np.repeat((pitch_hz > 0).astype(np.float32), hop), hop)
    return (level * (np.sin(phase) + 0.2 * np.sin(2 * phase) + 0.08 * np.sin(3 * phase))).astype(np.float32)
