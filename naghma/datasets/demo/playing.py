"""Performers who turn melodies into sound with the bank's notes, and the drone and drums behind them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import signal

from naghma.datasets.demo import bank
from naghma.datasets.demo.bank import RATE
from naghma.datasets.demo.repertoire import Mode, Note


@dataclass(frozen=True)
class Instrument:
    """The files of the bank that stand for an instrument, and how it is played."""

    sounds: tuple[str, ...]
    tonic_keys: tuple[int, int]
    """The range of its tonics, as MIDI pitches."""
    ring_s: float = 0.04
    """How long a note sounds on into the next."""
    slides: bool = False
    sustains: bool = False
    rolls: bool = False
    """Whether long notes are struck again and again, as in the santur's riz."""


INSTRUMENTS = {
    "sitar": Instrument(("sitar",), (54, 62), ring_s=0.15, slides=True),
    "santur": Instrument(("dulcimer",), (56, 66), ring_s=0.35, rolls=True),
    "guitar": Instrument(("nylon-guitar", "steel-guitar"), (54, 63), ring_s=0.15, slides=True),
    "shehnai": Instrument(("shehnai",), (58, 67), slides=True, sustains=True),
    "flute": Instrument(("flute", "shakuhachi"), (60, 68), slides=True, sustains=True),
    "violin": Instrument(("violin",), (59, 67), slides=True, sustains=True),
    "harmonium": Instrument(("reed-organ", "accordion"), (55, 65), sustains=True),
}

# Teental, jhaptal, keherwa and rupak. A bol is one or two of the bank's strokes.
_THEKAS = (
    "dha dhin dhin dha dha dhin dhin dha dha tin tin ta ta dhin dhin dha",
    "dhin na dhin dhin na tin na dhin dhin na",
    "dha ge na ti na ka dhin na",
    "tin tin na dhin na dhin na",
)
_BOLS = {
    "dha": ("na", "ghe2"),
    "dhin": ("tas1", "ghe4"),
    "tin": ("tun1",),
    "ta": ("na",),
    "na": ("na_s",),
    "ge": ("ghe1",),
    "ghe": ("ghe8",),
    "ti": ("te1",),
    "ra": ("re",),
    "ka": ("ke1",),
    "te": ("te_ne",),
}
_FILLS = ("ti ra ka te", "dha ge", "ti te", "ghe na", "dha ti")
_TABLA_KEY = 62

# Pitch curves move in steps of 2 ms.
_STEP = 32
_ATTACK_S = 0.12
_CROSSFADE_S = 0.025


@dataclass(frozen=True)
class Performer:
    """One player's instrument and habits."""

    instrument: Instrument
    sound: str
    tonic_key: float
    beat_s: float
    freedom: float
    """The share of phrases that are not the mode's own."""
    ornament: float
    """The share of notes that are ornamented."""
    vibrato_cents: float
    vibrato_hz: float
    intonation_cents: float
    """The spread of this player's tuning of each degree."""

    @classmethod
    def draw(cls, instrument: Instrument, number: int, rng: np.random.Generator) -> "Performer":
        """The `number`th player of `instrument`; players take its sounds in turn."""
        return cls(
            instrument,
            instrument.sounds[number % len(instrument.sounds)],
            tonic_key=rng.uniform(*instrument.tonic_keys),
            beat_s=rng.uniform(0.22, 0.45),
            freedom=rng.uniform(0.25, 0.7),
            ornament=rng.uniform(0.15, 0.55),
            vibrato_cents=rng.uniform(4, 22),
            vibrato_hz=rng.uniform(4.5, 6.5),
            intonation_cents=rng.uniform(4, 12),
        )


def play_melody(
    performer: Performer, phrases: Iterator[list[Note]], duration_s: float, rng: np.random.Generator
) -> np.ndarray:
    """`phrases` played for `duration_s`, each swelling and slowing to its end, with a breath before the next."""
    track = np.zeros(round(duration_s * RATE), np.float32)
    # One error for each quarter tone of the octave. The tonic is tuned to the drone.
    tuning = np.append(0, rng.normal(0, performer.intonation_cents, 23))
    time_s = rng.uniform(0, 0.3)
    while time_s < duration_s:
        phrase, loudness, previous = next(phrases), rng.uniform(0.55, 1), None
        for place, note in zip(np.linspace(0, 1, len(phrase)), phrase, strict=True):
            length_s = note.beats * performer.beat_s * (1 + 0.2 * place**3) * rng.uniform(0.93, 1.07)
            gain = loudness * (0.7 + 0.3 * np.sin(np.pi * place)) * rng.uniform(0.85, 1.15)
            key = performer.tonic_key + (note.cents + tuning[note.cents // 50 % 24]) / 100
            for delay_s, sound in _ornament(performer, note, key, previous, length_s, rng):
                _add(track, sound, time_s + delay_s, gain)
            time_s, previous = time_s + length_s, key
        time_s += performer.beat_s * rng.integers(1, 3)
    return track


def play_drone(tonic_key: float, mode: Mode, duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """A tanpura's cycle on the sitar's strings: the fifth (or the fourth), the tonic twice, and the octave below."""
    tonic_key = 48 + (tonic_key - 48) % 12
    gap_s = rng.uniform(0.6, 0.9)
    strings = []
    for interval in (-5 if 700 in mode.scale.values() else -7, 0, 0, -12):
        string = _sound("sitar", tonic_key + interval, np.zeros(_steps(4)), skip_s=0)
        strings.append(_fade(string, 0.15, 1))
    track = np.zeros(round(duration_s * RATE), np.float32)
    for pluck in range(-4, int(duration_s / gap_s) + 1):
        _add(track, strings[pluck % 4], (pluck + rng.uniform(-0.1, 0.1)) * gap_s, rng.uniform(0.7, 1))
    return track


def play_tabla(tonic_key: float, beat_s: float, duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """A theka with fills, on drums tuned to the tonic."""
    speed = bank.OVERSAMPLING * 2 ** (((tonic_key - _TABLA_KEY + 6) % 12 - 6) / 12)
    tuned = {name: _read(sound, np.arange(0, len(sound) - 1, speed)) for name, sound in bank.strokes().items()}
    theka, busy = _THEKAS[rng.integers(len(_THEKAS))].split(), rng.uniform(0.1, 0.5)
    track = np.zeros(round(duration_s * RATE), np.float32)
    for beat in range(int(duration_s / beat_s)):
        place = beat % len(theka)
        bols = _FILLS[rng.integers(len(_FILLS))].split() if place and rng.random() < busy else [theka[place]]
        for part, bol in enumerate(bols):
            time_s = (beat + part / len(bols)) * beat_s + rng.normal(0.02, 0.006)
            for stroke in _BOLS[bol]:
                _add(track, tuned[stroke], time_s, rng.uniform(0.45, 0.85) if place else 1)
    return track


def play_applause(duration_s: float, rng: np.random.Generator, *, people: int = 40) -> np.ndarray:
    """People who clap at their own paces, each with a resonance of their own, in a hall. It swells and fades."""
    length, age_s = round(duration_s * RATE), np.arange(320) / RATE
    sound = np.zeros(length + 320)
    for _ in range(people):
        resonance = signal.iirpeak(rng.uniform(700, 2400), 2, RATE)
        clap = signal.lfilter(*resonance, rng.normal(size=(25, 320)) * np.exp(-400 * age_s)) * rng.lognormal(0, 0.4)
        starts = np.cumsum(rng.normal(rng.uniform(0.2, 0.35), 0.02, round(6 * duration_s))) - rng.uniform(0.2, 0.4)
        for start in (starts[(starts >= 0) & (starts < duration_s)] * RATE).astype(int):
            sound[start : start + 320] += clap[rng.integers(25)]
    hall = np.append(1, 0.03 * rng.normal(size=RATE) * np.logspace(0, -3, RATE))
    sound = signal.fftconvolve(sound, hall)[:length] * np.sin(np.linspace(0.6, 2.8, length))
    return (0.1 * sound / sound.std()).astype(np.float32)


def _ornament(
    performer: Performer, note: Note, key: float, previous: float | None, length_s: float, rng: np.random.Generator
) -> Iterator[tuple[float, np.ndarray]]:
    """The sounds that make one note, each with its delay: a roll, a grace note, a slide or the note alone."""
    instrument = performer.instrument
    ornamented = rng.random() < performer.ornament

    def plain(key: float, length_s: float) -> np.ndarray:
        sound = _sound(performer.sound, key, np.zeros(_steps(length_s + instrument.ring_s)), skip_s=0)
        return _fade(sound, 0, instrument.ring_s)

    if instrument.rolls and note.beats >= 2 and (ornamented or note.shaken):
        stroke = plain(key, 0.1)
        for delay_s in np.arange(0, length_s, 0.085):
            yield delay_s + rng.uniform(0, 0.012), stroke * (rng.uniform(0.35, 0.6) if delay_s else 1)
        return

    upper_key = key + (note.upper_cents - note.cents) / 100
    if not instrument.slides:
        grace_s = 0.07 if ornamented and note.beats >= 1 else 0
        if grace_s:
            yield 0, 0.6 * plain(upper_key, grace_s)
        yield grace_s, plain(key, length_s - grace_s)
        return

    time_s = np.arange(_steps(length_s + instrument.ring_s)) * _STEP / RATE
    if note.shaken:
        bend = 0.2 * np.sin(2 * np.pi * 1.8 * time_s)
    else:
        depth = performer.vibrato_cents / 100 * np.clip(3 * (time_s - 0.2), 0, 1)
        bend = depth * np.sin(2 * np.pi * performer.vibrato_hz * time_s)
    slurred = previous is not None and rng.random() < (0.65 if instrument.sustains else 0.5 * performer.ornament)
    if ornamented or slurred:
        origin = previous if slurred and previous is not None else upper_key
        slide_s = min(rng.uniform(0.08, 0.25) if ornamented else 0.05, length_s / 2)
        bend += (origin - key) * (1 + np.cos(np.pi * np.minimum(time_s / slide_s, 1))) / 2
    sound = _sound(performer.sound, key, bend, skip_s=_ATTACK_S if slurred else 0)
    if instrument.sustains:
        sound *= np.linspace(1, rng.uniform(0.6, 1.2), len(sound), dtype=np.float32)
    yield 0, _fade(sound, _CROSSFADE_S if slurred else 0, instrument.ring_s)


def _sound(name: str, key: float, bend: np.ndarray, *, skip_s: float) -> np.ndarray:
    """The bank's nearest note, read at the speed that gives `key` plus `bend` (semitones, one value a `_STEP`)."""
    nearest = np.abs(bank.KEYS - key).argmin()
    source = bank.notes(name)[nearest]
    speed = np.repeat(bank.OVERSAMPLING * 2 ** ((key - bank.KEYS[nearest] + bend) / 12), _STEP)
    positions = skip_s * RATE * bank.OVERSAMPLING + np.cumsum(speed)
    return _read(source, positions[: np.searchsorted(positions, len(source) - 1)])


def _read(source: np.ndarray, positions: np.ndarray) -> np.ndarray:
    whole = positions.astype(np.intp)
    before = source[whole]
    return before + (source[1:][whole] - before) * (positions - whole).astype(np.float32)


def _steps(duration_s: float) -> int:
    return round(duration_s * RATE / _STEP)


def _fade(sound: np.ndarray, in_s: float, out_s: float) -> np.ndarray:
    for end, fade_s in ((sound, in_s), (sound[::-1], out_s)):
        size = min(round(fade_s * RATE), len(sound))
        end[:size] *= np.linspace(0, 1, size, dtype=np.float32)
    return sound


def _add(track: np.ndarray, sound: np.ndarray, time_s: float, gain: float) -> None:
    """Mix in the part of `sound` that falls inside `track`."""
    start = round(time_s * RATE)
    sound, start = sound[max(0, -start) :], max(0, start)
    inside = track[start : start + len(sound)]
    inside += np.float32(gain) * sound[: len(inside)]
