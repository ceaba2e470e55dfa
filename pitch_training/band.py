"""Leading and accompanying instruments, played on a General MIDI soundfont."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from pitch_training.tunes import RATE, STEP, STEP_RATE, STEPS, Key, Note, compose

# The MIDI ranges of programs that sound their written pitch.
STRUCK = {0: (48, 86), 15: (53, 84), 24: (45, 79), 25: (45, 79), 26: (45, 79), 46: (48, 84)} | dict.fromkeys(
    range(104, 108), (46, 79)
)
SUSTAINED = (
    {
        20: (50, 80),
        22: (58, 84),
        40: (55, 90),
        41: (48, 80),
        42: (36, 70),
        43: (36, 58),
        53: (45, 76),
        56: (55, 82),
        57: (40, 70),
    }
    | {65: (50, 80), 66: (44, 74), 68: (58, 88), 70: (37, 68), 71: (50, 86), 110: (55, 86), 111: (57, 84)}
    | dict.fromkeys((73, 74, 75, 77, 79), (58, 90))
)
_CHORDS = (0, 0, 0, 1, 2, 4, 5, 16, 18, 21, 24, 25, 25, 27, 28, 29, 30, 46, 48, 48, 49, 50, 52, 61, 88, 89, 91)
_BROKEN_CHORDS = (0, 0, 0, 1, 4, 5, 8, 10, 11, 24, 25, 25, 26, 27, 45, 46, 98)
_COUNTER_MELODIES = (0, 0, 4, 11, 24, 25, 27, 29, 48, 49, 60, 68, 73, 80)
_BASSES = (0, 32, 33, 34, 35, 38, 39, 43)
_KITS = (0, 8, 16, 24, 25, 32, 40)
_CHANNELS = 32


class Band:
    def __init__(self, soundfont: Path) -> None:
        import tinysoundfont

        self._synth = tinysoundfont.Synth(samplerate=RATE)
        self._font = self._synth.sfload(str(soundfont))
        for channel in range(_CHANNELS):
            self._synth.program_select(channel, self._font, 0, 0)

    def play(
        self, program: int, notes: list[Note], rng: np.random.Generator, *, curve: np.ndarray | None = None
    ) -> np.ndarray:
        """The samples of `notes`, bent along the pitch `curve` if there is one. Programs from 128 are drum kits."""
        synth = self._synth
        for channel in range(_CHANNELS):
            synth.sounds_off(channel)
        synth.generate_simple(RATE // 10)
        events = defaultdict(list)
        for number, note in enumerate(notes):
            # Each note is tuned on its own channel, so that it does not bend those that still ring.
            events[note.start].append((number % _CHANNELS, note, True))
            events[note.end].append((number % _CHANNELS, note, False))
        bends = range(0, STEPS, 2) if curve is not None else []
        times = sorted(step for step in {0, STEPS, *events, *bends} if step <= STEPS)
        parts, velocity, latest = [], rng.integers(55, 110), None
        for step, following in pairwise(times):
            for channel, note, starts in events[step]:
                if starts:
                    synth.program_select(channel, self._font, 0, program % 128, is_drums=program >= 128)
                    synth.set_tuning(channel, note.pitch - round(note.pitch))
                    synth.noteon(channel, round(note.pitch), int(velocity + rng.integers(-15, 15)))
                    latest = channel, round(note.pitch)
                else:
                    synth.noteoff(channel, round(note.pitch))
            if curve is not None and latest:
                synth.set_tuning(latest[0], curve[min(step + 1, STEPS - 1)] - latest[1])
            parts.append(np.frombuffer(synth.generate_simple((following - step) * STEP), np.float32)[::2])
        return np.concatenate(parts)

    def accompany(self, key: Key, rng: np.random.Generator) -> list[np.ndarray]:
        """Some of these parts: chords, broken chords, a bass, a counter-melody and drums."""
        half_beat = key.beat_s * STEP_RATE / 2
        beats = np.arange(0, STEPS - 8, half_beat).astype(int)
        roots = np.repeat(rng.integers(key.degrees, size=len(beats)), rng.choice([4, 8]))

        def chord(beat: int, lowest: float) -> np.ndarray:
            pitches = key.pitches[roots[beat] + np.array([0, 2, 4])]
            return np.sort((pitches - lowest) % 12 + lowest)

        def note(beat: int, length: float, pitch: float) -> Note:
            return Note(beats[beat], beats[beat] + int(length * half_beat), pitch)

        parts = []
        for _ in range(rng.choice([1, 1, 2])):
            every, lowest = rng.choice([1, 2, 4, 4]), rng.uniform(48, 68)
            notes = [note(beat, every, pitch) for beat in range(0, len(beats), every) for pitch in chord(beat, lowest)]
            parts.append(self.play(rng.choice(_CHORDS), notes, rng))
        if rng.random() < 0.75:
            ring, lowest = rng.choice([1, 2, 4]), rng.uniform(45, 66)
            notes = [
                note(beat, ring, rng.choice(chord(beat, lowest + rng.choice([0, 7])))) for beat in range(len(beats))
            ]
            parts.append(self.play(rng.choice(_BROKEN_CHORDS), notes, rng))
        if rng.random() < 0.85:
            every, lowest = rng.choice([1, 2, 4]), rng.uniform(28, 42)
            bass = (key.pitches[roots] - lowest) % 12 + lowest
            notes = [note(beat, every * 0.95, bass[beat]) for beat in range(0, len(beats), every)]
            parts.append(self.play(rng.choice(_BASSES), notes, rng))
        if rng.random() < 0.5:
            parts.append(self.play(rng.choice(_COUNTER_MELODIES), compose(key, 57, 84, rng), rng))
        if rng.random() < 0.65:
            parts.append(self.drums(key, rng))
        return parts

    def drums(self, key: Key, rng: np.random.Generator) -> np.ndarray:
        """A bar of eight strokes on a drum kit, repeated."""
        bar = [[36, 42], [42], [38, 42], [42], [36, 42], *rng.integers(35, 71, (3, 2)).tolist()]
        beats = np.arange(0, STEPS - 8, key.beat_s * STEP_RATE / 2).astype(int)
        notes = [Note(step, step + 30, drum) for beat, step in enumerate(beats) for drum in bar[beat % 8]]
        return self.play(128 + rng.choice(_KITS), notes, rng)
