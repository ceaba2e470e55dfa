"""Where the pieces of one recording start and end.

`music` and `interruptions` (speech and applause) are (seconds,) masks.
"""

from itertools import pairwise

import numpy as np

from naghma.features.stored import SILENT_DB, Features
from naghma.features.tonic_changes import find_tonic_changes

# The whole seconds of silence that part two pieces. A pause in a performance keeps the sound of its room, so dead
# silence needs fewer. A pitch track needs more, since it cannot tell silence from what the tracker missed.
_GAP_S, _DEAD_GAP_S, _UNVOICED_GAP_S = 6, 4, 15
# Less music than this is not a piece of its own.
_SHORTEST_PIECE_S = 8
# Next to speech or applause, so short a stretch counts as part of that, unless it is this share of the recording's
# sound.
_LEAST_SHARE = 0.25
# A briefer interruption is a word or a few claps within a piece.
_SHORTEST_INTERRUPTION_S = 3


def find_scraps(music: np.ndarray, interruptions: np.ndarray) -> np.ndarray:
    """The seconds of `music` that belong to an interruption beside them, such as a cough or the last claps."""
    seconds, scraps = np.flatnonzero(music), np.zeros_like(music)
    cuts = (np.diff(interruptions.cumsum()[seconds]) > 0) | (np.diff(seconds) > _GAP_S)
    for own in np.split(seconds, np.flatnonzero(cuts) + 1):
        if 0 < len(own) < min(_SHORTEST_PIECE_S, _LEAST_SHARE * (music | interruptions).sum()):
            scraps[own] = interruptions[max(own[0] - _GAP_S, 0) : own[-1] + _GAP_S + 1].any()
    return scraps


def find_pieces(
    features: Features, music: np.ndarray, interruptions: np.ndarray, tonics: np.ndarray
) -> list[tuple[int, int, float]]:
    """Each piece's start and end in whole seconds, and its given tonic or NaN. Together they hold all the `music`.

    `tonics` has a row of start, end and Hz for each passage whose tonic is given.
    """
    seconds = np.flatnonzero(music)
    if not len(seconds):
        return []
    given = np.zeros(len(music))
    for start_s, end_s, tonic_hz in tonics:
        given[round(start_s) : round(min(end_s, len(music)))] = tonic_hz
    interrupted = np.flatnonzero(np.diff(interruptions.cumsum()[seconds]) >= _SHORTEST_INTERRUPTION_S) + 1
    return [
        (int(own[0]), int(own[-1]) + 1, given[own].max() or np.nan)
        for uninterrupted in np.split(seconds, interrupted)
        for unbroken in _split_at_silences(features, uninterrupted)
        for own in _split_at_tonics(features, unbroken, given)
    ]


def _split_at_silences(features: Features, seconds: np.ndarray) -> list[np.ndarray]:
    """`seconds` are those of some music, in order."""
    gaps = np.diff(seconds) - 1
    if len(features.textures):
        dead = np.diff((features.loudness_db <= SILENT_DB).cumsum()[seconds])
        long = (gaps >= _GAP_S) | (dead >= _DEAD_GAP_S)
    else:
        long = gaps >= _UNVOICED_GAP_S
    # The longest silences first, so that a stray sound joins the piece that is nearer.
    cuts = [0, len(seconds)]
    for cut in sorted(np.flatnonzero(long) + 1, key=lambda cut: -gaps[cut - 1]):
        if np.abs(np.subtract(cuts, cut)).min() >= _SHORTEST_PIECE_S:
            cuts.append(int(cut))
    return [seconds[first:after] for first, after in pairwise(sorted(cuts))]


def _split_at_tonics(features: Features, seconds: np.ndarray, given: np.ndarray) -> list[np.ndarray]:
    """A change that is found in the melody counts unless one given tonic holds on both its sides."""
    found = np.zeros(0, int)
    if len(features.pitch_hz) and not given[seconds].all():
        found = find_tonic_changes(features.pitch_hz, features.drone, np.isin(np.arange(len(given)), seconds))
        found = found[given[found] * given[found - 1] == 0]
    parts = []
    for own in np.split(seconds, np.searchsorted(seconds, found)):
        known = own[given[own] > 0]
        parts += np.split(own, np.searchsorted(own, known[1:][np.diff(given[known]) != 0]))
    return parts
