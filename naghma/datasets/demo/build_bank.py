"""Rebuild the demo's bank: `python -m naghma.datasets.demo.build_bank`.

Needs Debian's fluidsynth, fluid-soundfont-gm, sonic-pi-samples and pocketsphinx-testdata.
"""

import struct
import subprocess
import tempfile
from pathlib import Path

import librosa
import numpy as np
import soundfile
import soxr

from naghma.datasets.demo import bank

_SOUNDFONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"
_DRUMS = Path("/usr/share/sonic-pi/samples")
_SPEECH = Path("/usr/share/pocketsphinx/test/data/librivox")

_SYNTH_RATE = 44_100
_HELD_S, _SPACING_S = 3, 5
# Twelve of the sixteen bits are enough beneath the demo's noise, and keep the bank small.
_PEAK = 1 / 16


def build() -> None:
    """Write every FLAC file of `bank.FOLDER`."""
    for name, program in bank.PROGRAMS.items():
        played = _synthesise(program)
        starts = np.arange(len(bank.KEYS)) * _SPACING_S * _SYNTH_RATE
        notes = [
            _tune(played[start : start + _HELD_S * _SYNTH_RATE], float(key))
            for start, key in zip(starts, bank.KEYS, strict=True)
        ]
        _write(name, np.concatenate([_cut(note / np.abs(note).max(), bank.NOTE_S) for note in notes]))
    _write(
        "tabla", np.concatenate([_cut(_read(_DRUMS / f"tabla_{name}.flac"), bank.STROKE_S) for name in bank.STROKES])
    )
    for number, path in enumerate(sorted(_SPEECH.glob("*.wav"))):
        _write(f"speech-{number}", _read(path))


def _synthesise(program: int) -> np.ndarray:
    """`bank.KEYS` played dry on one program of the soundfont."""
    # With one tick to a beat, and MIDI's default of two beats a second, every delay fits in one byte.
    events = bytes([0, 0xC0, program])
    for key in bank.KEYS:
        events += bytes([0, 0x90, key, 100, 2 * _HELD_S, 0x80, key, 0, 2 * (_SPACING_S - _HELD_S), 0xB0, 120, 0])
    events += b"\x00\xff\x2f\x00"
    with tempfile.TemporaryDirectory() as folder:
        score, audio = Path(folder, "notes.mid"), Path(folder, "notes.wav")
        score.write_bytes(struct.pack(">4sIHHH4sI", b"MThd", 6, 0, 1, 1, b"MTrk", len(events)) + events)
        options = ["-niq", "--reverb=0", "--chorus=0", "-O", "float", "-r", str(_SYNTH_RATE), "-F", str(audio)]
        subprocess.run(["fluidsynth", *options, _SOUNDFONT, str(score)], check=True)
        return soundfile.read(audio)[0].mean(axis=1)


def _tune(note: np.ndarray, key: float) -> np.ndarray:
    """`note` at `bank.RATE` and exactly in tune: quarter tones leave no room for the soundfont's own errors."""
    wanted = librosa.midi_to_hz(key)
    steady = note[_SYNTH_RATE // 10 : _SYNTH_RATE]
    heard = np.median(librosa.yin(steady, fmin=wanted / 1.3, fmax=wanted * 1.3, sr=_SYNTH_RATE))
    return soxr.resample(note, _SYNTH_RATE * wanted / heard, bank.RATE)


def _cut(sound: np.ndarray, duration_s: float) -> np.ndarray:
    """Exactly `duration_s` of `sound`, faded out."""
    cut = librosa.util.fix_length(sound, size=round(duration_s * bank.RATE))
    return cut * np.minimum(1, np.arange(len(cut))[::-1] / (0.15 * bank.RATE))


def _read(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, always_2d=True)
    return soxr.resample(samples.mean(axis=1), rate, bank.RATE)


def _write(name: str, samples: np.ndarray) -> None:
    scaled = samples * _PEAK / np.abs(samples).max()
    soundfile.write(bank.FOLDER / f"{name}.flac", scaled, bank.RATE, "PCM_16", compression_level=1.0)


if __name__ == "__main__":
    build()
