"""The demo's sampled notes, drum strokes and sentences. `sounds/CREDITS.md` says whose they are."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

FOLDER = Path(__file__).parent / "sounds"
RATE = 16_000

PROGRAMS = {
    "sitar": 104,
    "dulcimer": 15,
    "nylon-guitar": 24,
    "steel-guitar": 25,
    "shehnai": 111,
    "flute": 73,
    "shakuhachi": 77,
    "violin": 40,
    "reed-organ": 20,
    "accordion": 21,
}
"""The General MIDI program, counted from 0, behind each file of notes."""

KEYS = np.arange(50, 81, 5)
"""The MIDI pitch of each note in such a file. They follow one another, `NOTE_S` each."""
NOTE_S = 2.2

STROKES = ("na", "na_s", "tas1", "tun1", "te1", "te_ne", "re", "ke1", "ghe1", "ghe2", "ghe4", "ghe8")
"""The strokes in `tabla.flac`, `STROKE_S` each."""
STROKE_S = 0.8

SENTENCES = 5

OVERSAMPLING = 2
"""Notes and strokes are held at this multiple of `RATE`, so that reading between samples does not dull them."""


@cache
def notes(name: str) -> np.ndarray:
    """One of `PROGRAMS` as (keys, samples), oversampled."""
    return _read(name, OVERSAMPLING).reshape(len(KEYS), -1)


@cache
def strokes() -> dict[str, np.ndarray]:
    """Each of `STROKES`, oversampled."""
    return dict(zip(STROKES, _read("tabla", OVERSAMPLING).reshape(len(STROKES), -1), strict=True))


@cache
def sentences() -> list[np.ndarray]:
    """Spoken sentences at `RATE`."""
    return [_read(f"speech-{number}", 1) for number in range(SENTENCES)]


def _read(name: str, oversampling: int) -> np.ndarray:
    samples, _ = soundfile.read(FOLDER / f"{name}.flac", dtype="float32")
    return soxr.resample(samples / np.abs(samples).max(), 1, oversampling)
