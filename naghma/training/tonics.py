"""Settling an archive's tonics, whether all, some or none are given. No label is used."""

import numpy as np

from naghma.models.tonic import Clues, Matches, TonicFinder, certain, judge, turned
from naghma.settings.melody import Melody as MelodySettings

# Every recording is compared with at most this many others, so time and memory grow only with the archive's size.
_ANCHORS = 1500
# One given tonic outweighs this many guesses.
_GIVEN_WEIGHT = 20
_SPREAD = 0.8
_SPREADING_ROUNDS = 10
_SETTLING_ROUNDS = 3


def settle_tonics(clues: Clues, settings: MelodySettings, rng: np.random.Generator) -> tuple[TonicFinder, np.ndarray]:
    """A finder made of the archive's own recordings, and the (recordings,) tonics that it gives them.

    Beliefs about tonics spread between similar recordings, turned by the transposition that makes each pair match.
    Recordings in one mode so come to agree on a degree, even where the cues of some point elsewhere.
    """
    rows = np.sort(np.lexsort((rng.random(len(clues.given)), clues.given < 0))[:_ANCHORS])
    anchors = clues.take(rows)
    matches = Matches.find(
        anchors.outlines, anchors.outlines, neighbours=settings.tonic_neighbours, selves=np.arange(len(rows))
    )
    given, known = anchors.given[:, None] >= 0, certain(anchors.given)

    seeds = beliefs = np.where(given, _GIVEN_WEIGHT * known, anchors.own())
    for _ in range(_SPREADING_ROUNDS):
        beliefs = (1 - _SPREAD) * seeds + _SPREAD * matches.vote(beliefs)
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    # Spreading leaves near ties, which neighbours could break in different ways. Committing by degrees unites them.
    for _ in range(_SETTLING_ROUNDS):
        tonics = np.where(given[:, 0], anchors.given, judge(anchors, matches, beliefs).argmax(axis=1))
        beliefs = (beliefs + certain(tonics)) / 2

    finder = TonicFinder(turned(anchors.outlines, tonics), settings.tonic_neighbours, settings.check_tonics)
    selves = np.full(len(clues.given), -1)
    selves[rows] = np.arange(len(rows))
    return finder, finder.find(clues, selves)
