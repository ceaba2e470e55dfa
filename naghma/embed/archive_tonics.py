"""Finding the tonics of an archive's pieces together, whether all, some or none are given. No label is used."""

import numpy as np

from naghma.embed.tonic import Clues, Matches, TonicFinder, certain, judge, turned
from naghma.features.melody import BINS
from naghma.settings.melody import Melody as MelodySettings

# Every piece is compared with at most this many others, so time and memory grow linearly with the archive.
_ANCHORS = 1500
# In the diffusion, a given tonic starts with this weight, and an estimated one with 1.
_GIVEN_WEIGHT = 20
# The diffusion's alpha, and its number of steps.
_SPREAD, _ROUNDS = 0.95, 30
# Two tonics agree within this many bins.
_SAME_BINS = 3


def settle_tonics(clues: Clues, settings: MelodySettings, rng: np.random.Generator) -> tuple[TonicFinder, np.ndarray]:
    """A `TonicFinder` whose anchors are the archive's own pieces, and every piece's (pieces, BINS) belief.

    Beliefs (tonic probabilities) diffuse between similar pieces, transposed so that each pair matches. Pieces in one
    mode thus end with the same degree as their tonic, even where the cues of some point to another.
    """
    rows = np.sort(np.lexsort((rng.random(len(clues.given)), clues.given < 0))[:_ANCHORS])
    anchors = clues.take(rows)
    matches = Matches.find(
        anchors.outlines, anchors.outlines, neighbours=settings.tonic_neighbours, selves=np.arange(len(rows))
    )
    closes = bool(_agreement(anchors, matches, closes=True) > _agreement(anchors, matches, closes=False))
    given, known = anchors.given[:, None] >= 0, certain(anchors.given)

    seeds = beliefs = np.where(given, _GIVEN_WEIGHT * known, anchors.own(closes=closes))
    for _ in range(_ROUNDS):
        beliefs = (1 - _SPREAD) * seeds + _SPREAD * matches.vote(beliefs)
    beliefs = np.where(given, known, beliefs / beliefs.sum(axis=1, keepdims=True))
    beliefs = np.where(given, known, judge(anchors, matches, beliefs, closes=closes)).astype(np.float32)

    tonics = beliefs.argmax(axis=1)
    from_tonics = np.take_along_axis(beliefs, (tonics[:, None] + np.arange(BINS)) % BINS, axis=1)
    finder = TonicFinder(
        turned(anchors.outlines, tonics), from_tonics, settings.tonic_neighbours, settings.check_tonics, closes
    )
    selves = np.full(len(clues.given), -1)
    selves[rows] = np.arange(len(rows))
    return finder, finder.find(clues, selves)


def _agreement(clues: Clues, matches: Matches, *, closes: bool) -> float:
    """How often a cue puts a piece's tonic on the same degree as its neighbours' tonics, given or found by that cue."""
    found = clues.own(closes=closes).argmax(axis=1)
    theirs = np.where(clues.given >= 0, clues.given, found)[matches.anchors] + matches.shifts
    apart = np.abs((found[:, None] - theirs + BINS // 2) % BINS - BINS // 2)
    return float(matches.weights[apart <= _SAME_BINS].sum())
