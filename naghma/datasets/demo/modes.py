"""The rendered mode study: ragas and dastgahs over a drone, some of them announced, and two talks with no music."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import soxr

from naghma import progress
from naghma.datasets.demo import bank, studio
from naghma.datasets.demo.playing import INSTRUMENTS, Performer, play_drone, play_melody, play_tabla
from naghma.datasets.demo.repertoire import MODES, Mode, improvise

PER_CLASS = 14
TALKS = 2

# Every performer plays every mode, so timbre says nothing about the class.
_SOLOISTS = ("sitar", "flute", "santur", "violin", "shehnai")
_PERFORMERS = 14
_LABELS = 5


def render(folder: Path, *, seed: int, per_class: int) -> pd.DataFrame:
    """Write `per_class` recordings (0 for `PER_CLASS`) of each mode into `folder`, and return their listing.

    Each lasts 35 to 60 s. Five a class are labelled, or half if that is fewer, and every other one has its tonic
    given. `TALKS` more recordings are all speech, and have no truth.
    """
    per_class = per_class or PER_CLASS
    rng = np.random.default_rng(seed)
    performers = [
        Performer.draw(INSTRUMENTS[_SOLOISTS[number % len(_SOLOISTS)]], number, rng) for number in range(_PERFORMERS)
    ]
    labelled = {name: rng.permutation(per_class)[: min(_LABELS, (per_class + 1) // 2)] for name in MODES}
    takes = [(index, name, number) for index, name in enumerate(MODES) for number in range(per_class)]
    rows: list[dict[str, object]] = []
    for index, name, number in progress.track(takes, "Rendering modes"):
        rng = np.random.default_rng([seed, 1 + index, number])
        performer = performers[number % _PERFORMERS]
        performer = replace(performer, tonic_key=performer.tonic_key + rng.uniform(-1, 1))
        file = studio.file_name(name, number)
        studio.save(folder, file, _perform(performer, MODES[name], rng, announced=(index + number) % 5 == 0))
        tonic_hz = round(440 * 2 ** ((performer.tonic_key - 69) / 12), 2)
        rows.append(
            {
                "file": file,
                "label": name if number in labelled[name] else "",
                "truth": name,
                "group": f"performer-{number % _PERFORMERS:02}",
                "tonic_hz": tonic_hz if (index + number) % 2 else np.nan,
            }
        )
    for number in range(TALKS):
        file = studio.file_name("talk", number)
        studio.save(folder, file, _record(speak(bank.SENTENCES - 1, rng), rng))
        rows.append({"file": file, "group": "announcer"})
    return studio.listing(rows)


def _perform(performer: Performer, mode: Mode, rng: np.random.Generator, *, announced: bool) -> np.ndarray:
    opening = speak(1, rng) if announced else np.empty(0, np.float32)
    duration_s = rng.triangular(35, 35, 60) - len(opening) / bank.RATE
    track = studio.at_level(play_melody(performer, improvise(mode, rng, freedom=performer.freedom), duration_s, rng), 0)
    track += studio.at_level(play_drone(performer.tonic_key, mode, duration_s, rng), rng.uniform(-18, -10))
    if rng.random() < 0.4:
        drums = play_tabla(performer.tonic_key, performer.beat_s, duration_s * rng.uniform(0.3, 0.7), rng)
        track[-len(drums) :] += studio.at_level(drums, rng.uniform(-16, -9))
    return _record(np.concatenate([opening, track]), rng)


def speak(sentences: int, rng: np.random.Generator) -> np.ndarray:
    """An announcement, in a voice a little higher or lower each time."""
    pause = np.zeros(round(rng.uniform(0.3, 0.7) * bank.RATE), np.float32)
    parts = [
        part for number in rng.permutation(bank.SENTENCES)[:sentences] for part in (bank.sentences()[number], pause)
    ]
    return studio.at_level(soxr.resample(np.concatenate(parts), rng.uniform(0.92, 1.12), 1), -2)


def _record(track: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return studio.record(track, rng, colour_db=3, noise_db=(-45, -25))
