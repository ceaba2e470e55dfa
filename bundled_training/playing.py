"""Random phrases on the instruments of General MIDI soundfonts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

RATE = 16_000
_RENDER_RATE, _PHRASE_S, _BEND_S = 32_000, 3.0, 0.02
_DRUM_BANK, _KITS, _DRUM_KEYS = 128, (0, 8, 16, 24, 25, 32, 40, 48), range(35, 82)
# The last eight programs are sound effects, and sixteen more are much alike synthesiser pads.
_PROGRAMS = [program for program in range(120) if not 88 <= program < 104 or program % 4 == 0]
# MIDI notes by program, where they are not those of a keyboard's middle: guitars, basses, strings, brass, reeds, pipes.
_ANY_RANGE = (36, 90)
_RANGES = (
    dict.fromkeys([*range(8, 14), *range(72, 80)], (55, 96))
    | dict.fromkeys(range(24, 32), (40, 84))
    | dict.fromkeys([*range(32, 40), 43, 58], (28, 60))
    | {40: (55, 96), 41: (48, 84), 42: (36, 76), 47: (36, 57), 56: (54, 86), 57: (40, 72), 59: (54, 84), 60: (35, 77)}
    | {64: (56, 87), 65: (49, 81), 66: (44, 76), 67: (36, 69), 68: (58, 91), 69: (52, 81), 70: (34, 72), 71: (50, 92)}
    | {72: (74, 105), 73: (60, 96)}
)


@dataclass(frozen=True)
class Phrase:
    samples: np.ndarray
    instrument: int
    """Its program, or 128 more than its drum's key, which means the same in every soundfont."""


class Band:
    def __init__(self, soundfonts: list[Path]) -> None:
        import tinysoundfont

        self._synth = tinysoundfont.Synth(samplerate=_RENDER_RATE)
        self._fonts = [self._synth.sfload(str(path)) for path in soundfonts]

    def phrase(self, rng: np.random.Generator) -> Phrase:
        """About three seconds of one instrument. A drum that its kit lacks is silent."""
        font = self._fonts[rng.integers(len(self._fonts))]
        choice = int(rng.integers(len(_PROGRAMS) + len(_DRUM_KEYS) // 2))
        if choice < len(_PROGRAMS):
            self._synth.program_select(0, font, 0, _PROGRAMS[choice])
            return Phrase(self._play(*_RANGES.get(_PROGRAMS[choice], _ANY_RANGE), rng), _PROGRAMS[choice])
        kits, key = [kit for kit in _KITS if self._synth.sfpreset_name(font, _DRUM_BANK, kit)], rng.choice(_DRUM_KEYS)
        self._synth.program_select(0, font, 0, rng.choice(kits), is_drums=True)
        return Phrase(self._play(key, key, rng), _DRUM_BANK + int(key))

    def _play(self, lowest: int, highest: int, rng: np.random.Generator) -> np.ndarray:
        synth, pitched = self._synth, lowest < highest
        synth.sounds_off()
        self._sound(0.05)
        note, velocity = rng.integers(lowest, highest + 1), rng.integers(35, 116)
        pace_s, held = np.exp(rng.uniform(np.log(0.12), np.log(4))), rng.choice([0.5, 0.85, 1, 1])
        semitones, vibrato_hz = rng.uniform(0, 0.3) * (pitched and rng.random() < 0.4), rng.uniform(4.5, 7)
        parts: list[np.ndarray] = []
        while sum(map(len, parts)) < _PHRASE_S * _RENDER_RATE:
            length_s = min(pace_s * rng.uniform(0.7, 1.3), _PHRASE_S)
            synth.noteon(0, note, velocity + rng.integers(-12, 12))
            for time_s in np.arange(0, length_s * held, _BEND_S):
                synth.pitchbend(0, int(8192 + 4096 * semitones * np.sin(2 * np.pi * vibrato_hz * time_s)))
                parts.append(self._sound(_BEND_S))
            if pitched:
                synth.noteoff(0, note)
            parts.append(self._sound(length_s * (1 - held)))
            note = np.clip(note + rng.integers(-5, 6), lowest, highest)
        return soxr.resample(np.concatenate(parts), _RENDER_RATE, RATE)[: int(_PHRASE_S * RATE)]

    def _sound(self, seconds: float) -> np.ndarray:
        stereo = np.frombuffer(self._synth.generate_simple(max(int(seconds * _RENDER_RATE), 1)), np.float32)
        return stereo[::2] + stereo[1::2]
