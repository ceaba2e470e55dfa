"""The rendered instrument study: short solos on eight instruments, a few of them labelled, four of those wrongly."""

from pathlib import Path

import numpy as np
import pandas as pd

from naghma import progress
from naghma.datasets.demo import studio
from naghma.datasets.demo.playing import INSTRUMENTS, Performer, play_drone, play_melody, play_tabla
from naghma.datasets.demo.repertoire import MODES, improvise
from naghma.store import value_key

CLASSES = (*INSTRUMENTS, "tabla")
PER_CLASS = 30

WRONG_LABELS = {"sitar": "santur", "shehnai": "harmonium", "flute": "violin", "guitar": "sitar"}
"""The label planted on the first recording of four classes, whatever the seed, so that corrections keep matching."""

_PERFORMERS = 10
_LABELS = 8


def render(folder: Path, *, seed: int, per_class: int) -> pd.DataFrame:
    """Write `per_class` recordings (0 for `PER_CLASS`) of each instrument into `folder`, and return their listing.

    Each lasts 4 to 10 s. Eight a class are labelled, or half if that is fewer, each by a different performer.
    """
    per_class = per_class or PER_CLASS
    labelled = min(_LABELS, (per_class + 1) // 2)
    takes = [(name, number) for name in CLASSES for number in range(per_class)]
    rows: list[dict[str, object]] = []
    for name, number in progress.track(takes, "Rendering instruments"):
        player = number % _PERFORMERS
        file = studio.file_name(name, number)
        studio.save(folder, file, _perform(name, player, number, seed))
        label = WRONG_LABELS.get(name, name) if number == 0 else name
        rows.append(
            {
                "file": file,
                "label": label if number < labelled else "",
                "truth": name,
                "group": f"performer-{value_key(name, player)[:4]}",
            }
        )
    return studio.listing(rows)


def _perform(name: str, player: int, number: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, CLASSES.index(name), player, 1 + number])
    # A tabla player has a tempo and a tonic like anyone else: those of the harmonium that keeps time for a solo.
    performer = Performer.draw(
        INSTRUMENTS.get(name, INSTRUMENTS["harmonium"]),
        player,
        np.random.default_rng([seed, CLASSES.index(name), player]),
    )
    mode = list(MODES.values())[rng.integers(len(MODES))]
    duration_s = rng.uniform(4, 10)
    melody = play_melody(performer, improvise(mode, rng, freedom=performer.freedom), duration_s, rng)
    drums = play_tabla(performer.tonic_key, performer.beat_s, duration_s, rng)
    lead, second = (drums, melody) if name == "tabla" else (melody, drums)
    track = studio.at_level(lead, 0)
    if rng.random() < 0.35:
        track += studio.at_level(second, rng.uniform(-18, -8))
    if rng.random() < 0.5:
        track += studio.at_level(play_drone(performer.tonic_key, mode, duration_s, rng), rng.uniform(-20, -9))
    return studio.record(track, rng, colour_db=4, noise_db=(-45, -20))
