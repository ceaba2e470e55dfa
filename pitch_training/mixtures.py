"""Mixtures of a melody of known pitch with a band, a drone and drums, or nothing, as if recorded in a room."""

import numpy as np
from librosa import midi_to_hz
from scipy import fft, signal

from naghma.datasets.demo.playing import play_tabla
from naghma.features.pitch import PITCH_RATE
from pitch_training.band import STRUCK, SUSTAINED, Band
from pitch_training.tunes import RATE, SAMPLES, SECONDS, STEP, STEP_RATE, STEPS, Key, Note, compose, glide, wander
from pitch_training.voice import sing

# By setting: how far below its loud moments a melody is still voiced, and how widely its level may wander.
_FAINTEST_DB = {"band": -24, "drone": -26, "solo": -34}
_SWELL_DB = {"band": 1, "drone": 4, "solo": 10}
_SHADOWS = (20, 21, 40, 41, 110)
_SITAR = 104


def mixture(band: Band, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Samples, and the pitch track of their melody. One mixture in ten has no melody."""
    key = Key.draw(rng)
    if rng.random() < 0.1:
        parts = [_drone(band, key, rng), _hand_drums(key, rng), band.drums(key, rng), _noise(rng)]
        chosen = [parts[part] for part in rng.choice(len(parts), rng.integers(1, 3), replace=False)]
        return _recorded(_mixed(chosen, rng), rng), np.zeros(SECONDS * PITCH_RATE, np.float32)

    kind = rng.choice(["voice", "instrument", "tone"], p=[0.56, 0.38, 0.06])
    sung = kind == "voice"
    notes, curve, lead, level = (
        _singer(key, rng) if sung else _tone(key, rng) if kind == "tone" else _player(band, key, rng)
    )
    setting = rng.choice(["band", "drone", "solo"], p=[0.68, 0.25, 0.07] if sung else [0.12, 0.48, 0.4])
    if len(notes) == 1:
        setting = "solo"  # Beside anything else, one note that never ends is a drone.
    swell = 10 ** (rng.uniform(0, _SWELL_DB[setting]) * wander(0.6, rng) / 20)
    lead, level = lead * np.repeat(swell, STEP), level * swell
    sound = lead = _reverberant(_coloured(lead, rng), rng.uniform(8, 45), rng)
    if setting == "band":
        # An instrument is the leading one only if it is louder than the band. A voice always is.
        below_db = rng.uniform(-5, 6) if sung else rng.uniform(4, 14)
        sound = _beneath(lead, _reverberant(_mixed(band.accompany(key, rng), rng), rng.uniform(0, 15), rng), below_db)
    if setting == "drone":
        parts = [_drone(band, key, rng), _hand_drums(key, rng)][: rng.integers(1, 3)]
        sound = _beneath(lead, _mixed(parts, rng), rng.uniform(-4, 15))
        if sung and rng.random() < 0.4:
            lag = int(rng.integers(10, 80))
            late = [Note(note.start + lag, note.end + lag, note.pitch + 12 * (notes[0].pitch < 55)) for note in notes]
            sound = _beneath(sound, band.play(rng.choice(_SHADOWS), late, rng), rng.uniform(7, 18))
    hz = midi_to_hz(curve) * (level > 10 ** (_FAINTEST_DB[setting] / 20) * np.quantile(level, 0.95))
    return _recorded(sound, rng), hz[:: STEP_RATE // PITCH_RATE].astype(np.float32)


def _singer(key: Key, rng: np.random.Generator) -> tuple[list[Note], np.ndarray, np.ndarray, np.ndarray]:
    """The notes, the pitch curve, the samples and the level of a sung melody."""
    lowest = rng.uniform(41, 64)
    notes = compose(key, lowest, lowest + 15, rng)
    curve = glide(notes, rng.uniform(0.25, 1.3), rng)
    return notes, curve, *sing(notes, curve, rng)


def _player(band: Band, key: Key, rng: np.random.Generator) -> tuple[list[Note], np.ndarray, np.ndarray, np.ndarray]:
    """As `_singer`, for an instrument."""
    ranges = STRUCK if rng.random() < 0.45 else SUSTAINED
    program = rng.choice(list(ranges))
    lowest = rng.uniform(ranges[program][0], ranges[program][1] - 16)
    notes = compose(key, lowest, lowest + 16, rng)
    curve, played = _held(notes)[0], notes
    if rng.random() < (0.25 if ranges is STRUCK else 0.6):
        curve = glide(notes, rng.uniform(0.1, 0.6), rng)
    elif ranges is STRUCK and rng.random() < 0.5:
        # Strings ring on into the next notes, and long notes may be struck again and again, as on a santur.
        ring, stroke = int(rng.integers(10, 120)), int(rng.choice([STEPS, int(rng.integers(14, 24))]))
        played = [
            Note(start, min(start + stroke, note.end) + ring, note.pitch)
            for note in notes
            for start in range(note.start, note.end, stroke)
        ]
    samples = band.play(program, played, rng, curve=curve)
    if ranges is SUSTAINED:
        # Samples loop evenly. A bow or a breath wavers, and adds noise.
        samples = samples * np.repeat(np.exp(rng.uniform(0, 0.3) * wander(0.04, rng)), STEP)
        samples = _beneath(samples, _noise(rng) * np.abs(samples), rng.uniform(10, 40))
    level = np.sqrt(np.convolve(np.mean(samples.reshape(STEPS, STEP) ** 2, axis=1), np.ones(5), "same"))
    return notes, curve, samples, level * _held(played)[1]


def _tone(key: Key, rng: np.random.Generator) -> tuple[list[Note], np.ndarray, np.ndarray, np.ndarray]:
    """As `_singer`, for an oscillator with a few harmonics or none, which may hold one note throughout."""
    lowest = rng.uniform(36, 78)
    notes = compose(key, lowest, lowest + 12, rng) if rng.random() < 0.6 else [Note(0, STEPS, rng.uniform(36, 91))]
    curve, level = _held(notes)
    phase = (2 * np.pi * (np.cumsum(np.repeat(midi_to_hz(curve), STEP)) / RATE % 1)).astype(np.float32)
    tilt, numbers = (
        rng.uniform(0, 2.5),
        range(1, min(rng.choice([1, 3, 5, 12]), int(7000 / midi_to_hz(curve.max()))) + 1),
    )
    return (
        notes,
        curve,
        sum(np.sin(number * phase) / number**tilt for number in numbers) * np.repeat(level, STEP),
        level,
    )


def _held(notes: list[Note]) -> tuple[np.ndarray, np.ndarray]:
    """The (STEPS,) pitch curve of `notes` without slides, and 1 where any is held."""
    curve, held = np.full(STEPS, notes[0].pitch), np.zeros(STEPS)
    for note in notes:
        curve[note.start :], held[note.start : note.end + 4] = note.pitch, 1
    return curve, held


def _drone(band: Band, key: Key, rng: np.random.Generator) -> np.ndarray:
    """A tanpura's four strings, on a sitar or as partials that swell and fade, or a reed drone's steady ones."""
    pitches = 46 + (key.tonic - 46) % 12 + np.array([rng.choice([-5, -5, -7, -1]), 0, 0.02, -12])
    gap = int(rng.uniform(0.5, 1.2) * STEP_RATE)
    if rng.random() < 0.4:
        starts = range(0, STEPS, gap)
        return band.play(_SITAR, [Note(at, at + 4 * gap, pitches[n % 4]) for n, at in enumerate(starts)], rng)
    sound, swells = np.zeros((STEPS, STEP), np.float32), np.array([wander(0.3, rng) for _ in range(8)])
    time_s, tilt, decay = np.arange(SAMPLES) / RATE, rng.uniform(0.2, 1.2), rng.uniform(1.5, 8) * STEP_RATE
    plucked = rng.random() < 0.75
    for string, hz in enumerate(midi_to_hz(pitches)):
        age = (np.arange(STEPS) - string * gap) % (4 * gap)
        envelope = np.exp(-age / decay) * (1 - 0.7 * np.exp(-age / 6))
        phase = (2 * np.pi * (hz * time_s % 1)).astype(np.float32).reshape(STEPS, STEP)
        for number in range(1, min(int(3000 / hz), 20)):
            gain = (envelope * np.exp(0.4 * swells[rng.integers(8)])) ** plucked * number**-tilt * rng.lognormal(0, 0.7)
            sound += np.sin(number * phase + 6 * rng.random()) * gain[:, None].astype(np.float32)
    return sound.ravel()


def _hand_drums(key: Key, rng: np.random.Generator) -> np.ndarray:
    return play_tabla(key.tonic, key.beat_s * rng.choice([0.4, 0.7, 1]), SECONDS, rng)


def _noise(rng: np.random.Generator) -> np.ndarray:
    return signal.lfilter([1], [1, -rng.uniform(0, 0.99)], rng.normal(size=SAMPLES))


def _mixed(parts: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    return np.sum([part / (part.std() + 1e-9) * 10 ** rng.normal(0, 0.2) for part in parts], axis=0)


def _recorded(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.4:
        sound = _reverberant(sound, rng.uniform(2, 15), rng)
    if rng.random() < 0.8:
        sound = _beneath(sound, _noise(rng), rng.uniform(12, 60))
    return _coloured(sound, rng).astype(np.float32)


def _coloured(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`sound` through a random equaliser, sometimes with no bass."""
    octaves = np.log2(fft.rfftfreq(SAMPLES, 1 / RATE) / 60 + 0.1)
    decibels = np.interp(octaves, np.arange(8), rng.normal(0, 3, 8)) + rng.normal(0, 1) * octaves
    decibels -= 15 * np.maximum(rng.choice([0, 0, 0, rng.uniform(0, 2.5)]) - octaves, 0)
    return fft.irfft(fft.rfft(sound.astype(np.float32)) * np.exp(decibels.astype(np.float32) / 8.686))


def _reverberant(sound: np.ndarray, below_db: float, rng: np.random.Generator) -> np.ndarray:
    tail = rng.normal(size=RATE) * 10 ** (-3 * np.arange(RATE) / RATE / rng.uniform(0.2, 1.6))
    return _beneath(sound, signal.fftconvolve(sound.astype(np.float32), tail.astype(np.float32))[:SAMPLES], below_db)


def _beneath(sound: np.ndarray, other: np.ndarray, below_db: float) -> np.ndarray:
    return sound + other * (sound.std() / (other.std() + 1e-9) * 10 ** (-below_db / 20))
