"""The pitch tracker beside `librosa.pyin`, on melodies of known pitch under a drone and drums.

    python -m benchmarks.pitch [DRUM_FOLDER]

The drums are recorded strokes from the folder (those with "tabla" in their names, if any), or synthetic without one.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from naghma.catalog.scan import scan
from naghma.features.decode import excerpt
from naghma.features.pitch import PITCH_RATE, SAMPLE_RATE, track_pitch

SECONDS = 30
HOP = SAMPLE_RATE // PITCH_RATE
TIME = np.arange(SECONDS * SAMPLE_RATE) / SAMPLE_RATE
SCALE_CENTS = np.array([-500, -350, -200, 0, 150, 300, 500, 700, 850, 1000, 1200, 1350, 1500])
# Each timbre's tonic in Hz, and the strength of a harmonic from its number and frequency.
TIMBRES: dict[str, tuple[float, Callable[[int, np.ndarray], np.ndarray]]] = {
    "low voice": (115, lambda n, hz: (0.15 + formant(hz, 600) + 0.6 * formant(hz, 1100)) / n**0.7),
    "high voice": (225, lambda n, hz: (0.15 + formant(hz, 450) + 0.5 * formant(hz, 2000)) / n**0.7),
    "plucked": (150, lambda n, hz: np.full_like(hz, abs(np.sin(0.45 * n)) / n**0.8)),
    "flute": (390, lambda n, hz: np.full_like(hz, n**-2.5)),
}
# The levels of drone and drums against the melody, in dB.
MIXES = {"solo": (-100, -100), "accompanied": (-10, -10), "loud accompaniment": (-3, -3)}


def formant(hz: np.ndarray, centre_hz: float) -> np.ndarray:
    return 1 / (1 + ((hz - centre_hz) / 130) ** 2)


def melody(timbre: str, tonic_hz: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Samples of a walk through a scale with quarter tones, with slides, vibrato and rests, and its pitch track."""
    lengths = np.rint(rng.choice([0.12, 0.25, 0.5, 1.5], 200, p=[0.3, 0.35, 0.25, 0.1]) * SAMPLE_RATE).astype(int)
    note = np.repeat(np.arange(200), lengths)[: len(TIME)]
    walk = np.abs((3 + np.cumsum(rng.integers(-2, 3, 200)) + 12) % 24 - 12)
    sounding = (rng.random(200) > 0.12)[note]
    cents, level = SCALE_CENTS[walk][note].astype(float), sounding.astype(float)
    if timbre == "plucked":
        level *= np.exp(-2.5 * (TIME - (np.cumsum(lengths) - lengths)[note] / SAMPLE_RATE))
    else:
        cents = np.interp(TIME, TIME[::80], gaussian_filter1d(cents[::80], 4)) + 25 * np.sin(2 * np.pi * 5.5 * TIME)
    hz = tonic_hz * 2 ** (cents / 1200)
    phase = 2 * np.pi * np.cumsum(hz) / SAMPLE_RATE
    tone = sum(TIMBRES[timbre][1](n, n * hz) * np.sin(n * phase) * (n * hz < 7000) for n in range(1, 21))
    return tone * gaussian_filter1d(level, 40), (hz * sounding)[::HOP]


def drone(tonic_hz: float) -> np.ndarray:
    """Four bright strings plucked in turn, as on a tanpura."""
    strings = []
    for string, ratio in enumerate([0.75, 1, 1.001, 0.5]):
        age = (TIME - 0.9 * string) % 4
        partials = sum(np.sin(2 * np.pi * n * ratio * tonic_hz * TIME + n * n) / n**0.7 for n in range(1, 16))
        strings.append(partials * (np.exp(-age / 2.5) - 0.8 * np.exp(-age / 0.03)))
    return np.sum(strings, axis=0)


def drums(strokes: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Four strokes a second."""
    sound = np.zeros(len(TIME) + SAMPLE_RATE)
    for start in range(0, len(TIME), SAMPLE_RATE // 4):
        stroke = strokes[rng.integers(len(strokes))]
        sound[start : start + len(stroke)] += stroke
    return sound[: len(TIME)]


def read_strokes(folders: list[str], rng: np.random.Generator) -> list[np.ndarray]:
    paths = [Path(found.path) for folder in folders for found in scan(Path(folder), pitch_tracks=False)]
    paths = [path for path in paths if path.name.startswith("tabla")] or paths[:50]
    age = TIME[: SAMPLE_RATE // 2]
    return [excerpt(path, rate=SAMPLE_RATE, start_s=0, duration_s=1) for path in paths] or [
        np.sin(2 * np.pi * hz * age) * np.exp(-12 * age) + rng.normal(size=len(age)) * np.exp(-60 * age)
        for hz in (80, 110, 290)
    ]


def pyin(samples: np.ndarray) -> np.ndarray:
    """pYIN over the same range, window and hop. Its guesses count even in frames that it calls unvoiced."""
    hz, voiced, _ = librosa.pyin(
        samples, fmin=65, fmax=1560, sr=SAMPLE_RATE, frame_length=1024, hop_length=HOP, fill_na=None
    )
    return np.where(voiced, hz, -hz)[: -(-len(samples) // HOP)]


def cases(folders: list[str], seed: int) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The name of the mix, its samples and its true pitch track, for each timbre in each mix."""
    rng = np.random.default_rng(seed)
    strokes, made = read_strokes(folders, rng), []
    for timbre, (tonic_hz, _) in TIMBRES.items():
        tonic_hz *= 2 ** rng.uniform(-0.1, 0.1)
        lead, truth = melody(timbre, tonic_hz, rng)
        parts = [lead, drone(tonic_hz / (1 + (tonic_hz > 300))), drums(strokes, rng), rng.normal(size=len(TIME))]
        for mix, levels in MIXES.items():
            scaled = [part / part.std() * 10 ** (db / 20) for part, db in zip(parts, (0, *levels, -35), strict=True)]
            made.append((mix, 0.1 * np.sum(scaled, axis=0).astype(np.float32), truth))
    return made


def main(folders: list[str]) -> None:
    rows, seconds = [], defaultdict(list)
    made = cases(folders, seed=1)
    for name, tracker in {"naghma": track_pitch, "librosa.pyin": pyin}.items():
        tracker(made[0][1][:SAMPLE_RATE])  # pYIN compiles on first use.
        for mix, samples, truth in made:
            start = time.process_time()
            found = tracker(samples)
            seconds[name].append(time.process_time() - start)
            errors = 1200 * np.abs(np.log2(np.maximum(np.abs(found[truth > 0]), 1) / truth[truth > 0]))
            rows.append(
                (
                    mix,
                    name,
                    np.mean(errors < 50),
                    pd.Series(errors[errors < 50]).median(),
                    np.mean(found[truth == 0] > 0),
                )
            )
    table = pd.DataFrame(rows, columns=["mix", "tracker", "raw pitch accuracy", "median cents", "false voicing"])
    print(table.groupby(["mix", "tracker"], sort=False).mean().round(3).to_string())
    for name, spent in seconds.items():
        print(f"{name}: {SECONDS / np.mean(spent):.0f} times real time on one core")


if __name__ == "__main__":
    main(sys.argv[1:])
