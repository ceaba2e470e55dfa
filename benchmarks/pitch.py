"""The pitch tracker beside SwiftF0, on real accompanied singing and on rendered melodies under a drone and drums.

    python -m benchmarks.pitch CLIPS [--drums FOLDER]

CLIPS holds `audio/`, whose channels are mixed, and `pitch/`, with the true seconds and Hz under the same names. The
drums are recorded strokes from the folder (those with "tabla" in their names, if any), or synthetic without one.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import mir_eval
import numpy as np
import pandas as pd
import torch
from scipy.ndimage import gaussian_filter1d
from swift_f0 import SwiftF0

from naghma.catalog.scan import scan
from naghma.features.decode import excerpt, stream
from naghma.features.pitch import PITCH_RATE, SAMPLE_RATE
from naghma.features.tracker import track_pitch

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
MEASURES = ["Overall Accuracy", "Raw Pitch Accuracy", "Voicing Recall", "Voicing False Alarm"]

Track = tuple[np.ndarray, np.ndarray]
"""Seconds and Hz. A negative pitch is a guess at a frame that is called unvoiced."""
Case = tuple[str, np.ndarray, Track]
"""The name of a set, the samples of one of its clips, and their true pitch."""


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
    paths = [path for folder in folders for path in scan(Path(folder), pitch_tracks=False).values()]
    paths = [path for path in paths if path.name.startswith("tabla")] or paths[:50]
    age = TIME[: SAMPLE_RATE // 2]
    return [excerpt(path, rate=SAMPLE_RATE, start_s=0, duration_s=1) for path in paths] or [
        np.sin(2 * np.pi * hz * age) * np.exp(-12 * age) + rng.normal(size=len(age)) * np.exp(-60 * age)
        for hz in (80, 110, 290)
    ]


@cache
def swift_model() -> SwiftF0:
    return SwiftF0(threads=1)


def swift(samples: np.ndarray) -> Track:
    found = swift_model().detect(samples, SAMPLE_RATE)
    return found.timestamps, np.where(found.confidence >= 0.5, found.pitch_hz, -found.pitch_hz)


def real_cases(folder: Path) -> list[Case]:
    """Alternate clips form two halves, so that what was chosen on one can be checked on the other."""
    made = []
    for number, path in enumerate(sorted((folder / "audio").iterdir())):
        seconds, hz = np.loadtxt(next((folder / "pitch").glob(f"{path.stem}.*"))).T
        samples = np.concatenate(list(stream(path, rate=SAMPLE_RATE)))
        made.append((f"real, {('odd', 'even')[number % 2]} clips", samples, (seconds, hz)))
    return made


def rendered_cases(folders: list[str], seed: int) -> list[Case]:
    """Each timbre in each mix."""
    rng = np.random.default_rng(seed)
    strokes, made = read_strokes(folders, rng), []
    for timbre, (tonic_hz, _) in TIMBRES.items():
        tonic_hz *= 2 ** rng.uniform(-0.1, 0.1)
        lead, truth = melody(timbre, tonic_hz, rng)
        parts = [lead, drone(tonic_hz / (1 + (tonic_hz > 300))), drums(strokes, rng), rng.normal(size=len(TIME))]
        for mix, levels in MIXES.items():
            scaled = [part / part.std() * 10 ** (db / 20) for part, db in zip(parts, (0, *levels, -35), strict=True)]
            made.append((f"rendered, {mix}", 0.1 * np.sum(scaled, axis=0).astype(np.float32), (TIME[::HOP], truth)))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--drums", nargs="*", default=[])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    made, rows = real_cases(arguments.clips) + rendered_cases(arguments.drums, seed=1), []
    trackers = {"naghma": lambda samples: track_pitch(samples, SAMPLE_RATE), "SwiftF0": swift}
    for name, tracker in trackers.items():
        tracker(made[0][1][:SAMPLE_RATE])  # Loading and compiling are not timed.
        spent = 0.0
        for case, samples, truth in made:
            start = time.process_time()
            found = tracker(samples)
            spent += time.process_time() - start
            rows.append({"set": case, "tracker": name} | mir_eval.melody.evaluate(*truth, *found))
        print(f"{name}: {sum(len(case[1]) for case in made) / SAMPLE_RATE / spent:.0f} times real time on one core")
    table = pd.DataFrame(rows)
    table = pd.concat([table, table[table["set"].str.startswith("real")].assign(set="real, all clips")])
    print((100 * table.groupby(["set", "tracker"])[MEASURES].mean()).round(1).to_string())


if __name__ == "__main__":
    main()
