"""Rendered tapes of concerts, with a table that labels some of their pieces.

`python -m naghma.datasets.demo.concerts FOLDER` writes them. A tape has an announcement, and then pieces in different
ragas and keys, each for a few instruments and followed by applause.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.cells import clock
from naghma.catalog.classes import joined
from naghma.datasets.demo import studio
from naghma.datasets.demo.bank import RATE
from naghma.datasets.demo.modes import speak
from naghma.datasets.demo.playing import INSTRUMENTS, Performer, play_applause, play_drone, play_melody, play_tabla
from naghma.datasets.demo.repertoire import MODES, improvise

_RAGAS = ("Bhoopali", "Darbari", "Bhairav")
_SOLOISTS = ("sitar", "flute", "violin")
_APPLAUSE_S = 6


def render(folder: Path, *, tapes: int = 6, piece_s: int = 35, seed: int = 0) -> None:
    """Write into `folder`: `tapes`; `truth.csv`, with a row for each piece; and `labels.csv`, with the first half."""
    rows = []
    for tape in range(tapes):
        rng, file = np.random.default_rng([seed, tape]), f"concert-{tape + 1}.flac"
        parts = [speak(2, rng)]
        for place, number in enumerate(rng.permutation(len(_RAGAS))):
            # Each raga meets each soloist, with and without a drum, so that neither task gives the other away.
            soloist, drummed = _SOLOISTS[(number + tape) % len(_SOLOISTS)], (number + 2 * tape + tape // 3) % 3 > 0
            names = [soloist, "tanpura", *["tabla"] * int(drummed)]
            start_s = sum(map(len, parts)) // RATE
            parts.append(_piece(_RAGAS[number], names, key=58 + (3 * place + tape) % 8, duration_s=piece_s, rng=rng))
            parts.append(studio.at_level(play_applause(_APPLAUSE_S, rng), -3))
            rows.append((file, clock(start_s), clock(start_s + piece_s), joined(names), _RAGAS[number]))
        sound = studio.record(np.concatenate(parts), rng, colour_db=3, noise_db=(-45, -30))
        studio.save(folder / "tapes", file, sound)
    truth = pd.DataFrame(rows, columns=["file", "start", "end", "ensemble", "raga"])
    truth.to_csv(folder / "truth.csv", index=False)
    truth[: len(truth) // 2].to_csv(folder / "labels.csv", index=False)


def _piece(raga: str, names: list[str], *, key: int, duration_s: int, rng: np.random.Generator) -> np.ndarray:
    performer = replace(Performer.draw(INSTRUMENTS[names[0]], 0, rng), tonic_key=key)
    melody = play_melody(performer, improvise(MODES[raga], rng, freedom=performer.freedom), duration_s, rng)
    track = studio.at_level(melody, 0)
    track += studio.at_level(play_drone(key, MODES[raga], duration_s, rng), rng.uniform(-16, -10))
    if "tabla" in names:
        track += studio.at_level(play_tabla(key, performer.beat_s, duration_s, rng), rng.uniform(-10, -5))
    return track


if __name__ == "__main__":
    render(Path(sys.argv[1]))
