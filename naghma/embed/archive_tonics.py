"""Settling an archive's tonics, whether all, some or none are given. No label is used."""

import numpy as np

from naghma.embed.tonic import Clues, Matches, TonicFinder, certain, judge, turned
from naghma.features.melody import BINS
from naghma.settings.melody import Melody as MelodySettings

# Every recording is compared with at most this many others, so time and memory grow only with the archive's size.
_ANCHORS = 1500
# One given tonic outweighs this many guesses.
_GIVEN_WEIGHT = 20
_SPREAD = 0.95
_ROUNDS = 30


def settle_tonics(clues: Clues, settings: MelodySettings, rng: np.random.Generator) -> tuple[TonicFinder, np.ndarray]:
    """A finder made of the archive's own recordings, and its (recordings, BINS) beliefs about them.

    Beliefs about tonics spread between similar recordings, turned by the transposition that makes each pair match.
    Recordings in one mode so come to hold the same belief, even where the cues of some point elsewhere.
    """
    rows = np.sort(np.lexsort((rng.random(len(clues.given)), clues.given < 0))[:_ANCHORS])
    anchors = clues.take(rows)
    matches = Matches.find(
        anchors.outlines, anchors.outlines, neighbours=settings.tonic_neighbours, selves=np.arange(len(rows))
    )
    given, known = anchors.given[:, None] >= 0, certain(anchors.given)

    seeds = beliefs = np.where(given, _GIVEN_WEIGHT * known, anchors.own())
    for _ in range(_ROUNDS):
        beliefs = (1 - _SPREAD) * seeds + _SPREAD * matches.vote(beliefs)
    beliefs = np.where(given, known, beliefs / beliefs.sum(axis=1, keepdims=True))
    beliefs = np.where(given, known, judge(anchors, matches, beliefs)).astype(np.float32)

    tonics = beliefs.argmax(axis=1)
    from_tonics = np.take_along_axis(beliefs, (tonics[:, None] + np.arange(BINS)) % BINS, axis=1)
    finder = TonicFinder(
        turned(anchors.outlines, tonics), from_tonics, settings.tonic_neighbours, settings.check_tonics
    )
    selves = np.full(len(clues.given), -1)
    selves[rows] = np.arange(len(rows))
    return finder, finder.find(clues, selves)
