"""Where the pieces of one recording start and end."""

from itertools import pairwise

import numpy as np

from naghma.features.stored import Features

# A pause in an unmetred introduction lasts a few seconds.
_SHORTEST_GAP_S = 8
# Beside speech or applause, less sound than this is no piece, unless it is this share of the recording's sound.
_SHORTEST_PIECE_S, _LEAST_SHARE = 8, 0.25


def find_scraps(music: np.ndarray, interruptions: np.ndarray) -> np.ndarray:
    """The seconds of `music` that belong to an interruption beside them, such as a cough or the last claps.

    All three are (seconds,) masks.
    """
    seconds, scraps, before = np.flatnonzero(music), np.zeros_like(music), interruptions.cumsum()
    cuts = (np.diff(before[seconds]) > 0) | (np.diff(seconds) > _SHORTEST_GAP_S)
    for own in np.split(seconds, np.flatnonzero(cuts) + 1):
        if 0 < len(own) < min(_SHORTEST_PIECE_S, _LEAST_SHARE * (music | interruptions).sum()):
            scraps[own] = interruptions[max(own[0] - _SHORTEST_GAP_S, 0) : own[-1] + _SHORTEST_GAP_S + 1].any()
    return scraps


def find_pieces(
    features: Features, music: np.ndarray, interruptions: np.ndarray, tonics: np.ndarray
) -> list[tuple[int, int, float]]:
    """Each piece's start and end in whole seconds, and its given tonic or NaN. Together they hold all the `music`.

    `music` and `interruptions`, such as speech, are (seconds,) masks. `tonics` has a row of start, end and Hz for each
    passage whose tonic is given.
    """
    seconds = np.flatnonzero(music)
    if not len(seconds):
        return []
    given = np.zeros(len(music))
    for start_s, end_s, tonic_hz in tonics:
        given[round(start_s) : round(min(end_s, len(music)))] = tonic_hz
    cuts = np.diff(interruptions.cumsum()[seconds]) > 0
    # A pitch track cannot tell silence from a passage that the tracker missed.
    if len(features.drone) or not len(features.pitch_hz):
        cuts |= np.diff(seconds) > _SHORTEST_GAP_S
    pieces = []
    for own in np.split(seconds, np.flatnonzero(cuts) + 1):
        known = own[given[own] > 0]
        changes = np.searchsorted(own, known[1:][np.diff(given[known]) != 0])
        for first, after in pairwise([0, *changes, len(own)]):
            pieces.append((int(own[first]), int(own[after - 1]) + 1, given[own[first:after]].max() or np.nan))
    return pieces
