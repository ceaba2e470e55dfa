"""Ragas and dastgahs, and melodies made up in them.

A phrase is a row of degrees: sargam for a raga, and numbers counted from the final for a dastgah. `,` lowers a degree
by an octave, `'` raises it, each `-` holds it one more beat, and `~` shakes it slowly. The phrases are sketches of
each mode's usual turns, not transcriptions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class Mode:
    """A scale, in cents above the tonic, and its typical phrases."""

    scale: dict[str, int]
    phrases: tuple[str, ...]


@dataclass(frozen=True)
class Note:
    """One note of a melody, in cents above the tonic, with the degree above it for ornaments."""

    cents: int
    upper_cents: int
    beats: float
    shaken: bool = False


_PENTATONIC = {"S": 0, "R": 200, "G": 400, "P": 700, "D": 900}
_ASAVARI = {"S": 0, "R": 200, "g": 300, "m": 500, "P": 700, "d": 800, "n": 1000}


def _numbered(*cents: int) -> dict[str, int]:
    return dict(zip("1234567", cents, strict=True))


# Bhoopali and Deshkar share a scale, as do Darbari and Jaunpuri: only their phrases tell them apart. Chahargah is
# Bhairav with two degrees a quarter tone higher.
MODES = {
    "Bhoopali": Mode(
        _PENTATONIC,
        (
            "G- R S D,- S R G--",
            "S R G- P G- R S--",
            "P G D P G-- R G R S-",
            "S D, P,- D, S R- S-",
            "G P D S'- D P G--",
        ),
    ),
    "Deshkar": Mode(
        _PENTATONIC,
        (
            "P D-- G P D- P-",
            "S G P D-- D P-",
            "P D S'-- D- D P-",
            "D S' R' S'- D-- P G P-",
            "G P D- P- G R S-",
        ),
    ),
    "Darbari": Mode(
        _ASAVARI,
        (
            "S R g~-- m R- S-",
            "S d,~-- n, P,- m, P, d,~- n, S-",
            "n, S R- d,~- n, R S--",
            "m P d~-- n P- m P g~--",
            "R g~- m P- g~- m R S-",
        ),
    ),
    "Jaunpuri": Mode(
        _ASAVARI,
        (
            "S R m P-- d m P-",
            "m P n d- P- d m P g- R m P-",
            "m P d n S'-- n S'-",
            "S' R' n d- P-",
            "d m P g- R- S-",
        ),
    ),
    "Bhairav": Mode(
        {"S": 0, "r": 100, "G": 400, "m": 500, "P": 700, "d": 800, "N": 1100},
        (
            "S G m d~-- P-",
            "G m r~-- S-",
            "G m d~- N S'--",
            "S' N d~-- P- m G m-",
            "S d,~- N, S r~- S-",
        ),
    ),
    "Shur": Mode(
        _numbered(0, 150, 300, 500, 700, 800, 1000),
        (
            "7, 1 2- 1 7, 1--",
            "1 2 3 4-- 3 2- 1-",
            "3 2 3 2 1 7,- 1--",
            "4- 5 6 5 4- 3 2-",
            "7, 1 3- 2 2 1--",
        ),
    ),
    "Segah": Mode(
        _numbered(0, 150, 350, 500, 650, 850, 1050),
        (
            "6, 1-- 2 1 1-",
            "1 2 3-- 2 3 2 1--",
            "3- 4 5 4 3- 2 1-",
            "1 7, 6,- 7, 1 2 1--",
            "3 4 5 6- 5 4 3--",
        ),
    ),
    "Chahargah": Mode(
        _numbered(0, 150, 400, 500, 700, 850, 1100),
        (
            "6,- 1-- 6,- 1-",
            "1 2 3 4- 3 2- 1-",
            "5,- 6,- 7, 1 2- 1--",
            "3 4 5-- 6 5 4 3-",
            "5 6- 7 1'- 7 6 5--",
        ),
    ),
}

_RANGE_CENTS = (-500, 1400)


def improvise(mode: Mode, rng: np.random.Generator, *, freedom: float) -> Iterator[list[Note]]:
    """Phrases without end. A share `freedom` of them roam the scale, and the rest are the mode's own."""
    ladder = sorted(cents + octave for cents in mode.scale.values() for octave in (-1200, 0, 1200, 2400))
    upper = dict(pairwise(ladder))
    playable = [cents for cents in ladder if _RANGE_CENTS[0] <= cents <= _RANGE_CENTS[1]]
    last = 0
    while True:
        if rng.random() < freedom:
            steps = _roam(playable, last, rng)
        else:
            steps = [_parse(token, mode) for token in mode.phrases[rng.integers(len(mode.phrases))].split()]
        last = steps[-1][0]
        yield [Note(cents, upper[cents], beats, shaken) for cents, beats, shaken in steps]


def _parse(token: str, mode: Mode) -> tuple[int, float, bool]:
    cents = mode.scale[token[0]] + 1200 * (token.count("'") - token.count(","))
    return cents, 1 + token.count("-"), "~" in token


def _roam(playable: list[int], start_cents: int, rng: np.random.Generator) -> list[tuple[int, float, bool]]:
    """A small figure repeated up or down the scale, as in a palta, which comes to rest on a long note."""
    position = int(np.abs(np.subtract(playable, start_cents)).argmin())
    direction = 1 if rng.random() > position / len(playable) else -1
    figure = np.cumsum(rng.choice([-1, 1, 1, 2], rng.integers(2, 5))) * direction
    rhythm = rng.choice([0.5, 0.5, 1], len(figure))
    steps = [
        (playable[np.clip(position + direction * repeat + offset, 0, len(playable) - 1)], float(beats), False)
        for repeat in range(rng.integers(2, 4))
        for offset, beats in zip(figure, rhythm, strict=True)
    ]
    return [*steps[:-1], (steps[-1][0], 2, False)]
