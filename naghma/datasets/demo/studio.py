"""Rooms, microphones and noise, and the files and listing that a rendered study leaves."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy import fft, signal

from naghma.datasets.dataset import listing_of
from naghma.datasets.demo.bank import RATE
from naghma.store import value_key

_FILTER_TAPS = 512
_BANDS_HZ = np.geomspace(60, RATE / 2, 8)


def at_level(track: np.ndarray, decibels: float) -> np.ndarray:
    """`track` scaled to an RMS level, where 0 dB is the leading instrument's."""
    return track * np.float32(10 ** (decibels / 20) / track.std())


def record(
    track: np.ndarray, rng: np.random.Generator, *, colour_db: float, noise_db: tuple[float, float]
) -> np.ndarray:
    """`track` in a random room, through a random microphone, over hiss and at times mains hum.

    `colour_db` is the spread of the microphone's gain from band to band, and `noise_db` the range of the hiss's level.
    """
    response = signal.fftconvolve(_room(rng), _microphone(rng, colour_db)).astype(np.float32)
    heard = at_level(signal.oaconvolve(track, response)[: len(track)], 0)
    white = rng.random(len(track) + 1, np.float32) - 0.5
    heard += at_level(white[1:] + np.float32(rng.uniform(0, 1)) * white[:-1], rng.uniform(*noise_db))
    if rng.random() < 0.3:
        phase = np.linspace(0, 2 * np.pi, RATE // 50, endpoint=False, dtype=np.float32)
        hum = at_level(np.sin(phase) + 0.5 * np.sin(2 * phase) + 0.3 * np.sin(3 * phase), rng.uniform(-40, -28))
        heard += np.resize(hum, len(heard))
    heard[-RATE // 4 :] *= np.linspace(1, 0, RATE // 4, dtype=np.float32)
    return heard * np.float32(rng.uniform(0.15, 0.9) / np.abs(heard).max())


def file_name(kind: str, number: int) -> str:
    """The name of the `number`th recording of a class. It hides the class, and is the same for every seed."""
    return f"rendered-{value_key(kind, number)[:8]}.flac"


def save(folder: Path, name: str, samples: np.ndarray) -> None:
    """Write one recording as 16-bit FLAC."""
    folder.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / name, (samples * 32767).astype(np.int16), RATE, compression_level=0.0)


def listing(rows: list[dict[str, object]]) -> pd.DataFrame:
    """A listing in the order of the file names, with `path` relative to the rendered folder."""
    return listing_of(row | {"path": row["file"]} for row in rows)


def _room(rng: np.random.Generator) -> np.ndarray:
    """The direct sound, a few early reflections, and a tail whose treble dies first."""
    size = round(rng.uniform(0.2, 1.2) * RATE)
    decay = np.logspace(0, -3, size)
    noise = rng.normal(size=size)
    tail = signal.lfilter([0.3], [1, -0.7], noise) * decay + 0.4 * noise * decay**2
    tail[: RATE // 100] = 0
    response = tail * rng.uniform(0.15, 0.7) / np.linalg.norm(tail)
    response[rng.integers(RATE // 200, RATE // 25, 4)] += rng.uniform(-0.2, 0.2, 4)
    response[0] = 1
    return response


def _microphone(rng: np.random.Generator, colour_db: float) -> np.ndarray:
    """An uneven response with a limited band, from a studio's down to an old broadcast's."""
    hz = np.maximum(fft.rfftfreq(_FILTER_TAPS, 1 / RATE), 1)
    gain = 10 ** (np.interp(np.log(hz), np.log(_BANDS_HZ), rng.normal(0, colour_db, len(_BANDS_HZ))) / 20)
    gain /= np.sqrt((1 + (rng.uniform(40, 180) / hz) ** 4) * (1 + (hz / rng.uniform(3000, 8000)) ** 8))
    return fft.fftshift(fft.irfft(gain)) * np.hanning(_FILTER_TAPS)
