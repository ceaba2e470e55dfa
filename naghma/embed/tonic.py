"""Estimating a piece's tonic from the tonics of similar pieces, each transposed to match it.

A *belief* is a (BINS,) array: the probability that each pitch class of a melody is its tonic. An *outline* is the
Fourier series of a melody's pitch-class distributions, in which a transposition is a change of phase. The *anchors* are
the archive's pieces that others are compared with.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d
from scipy.special import expit, softmax

from naghma.classify.scores import shares
from naghma.features.melody import BINS, Melody, blur, unit
from naghma.features.pitch import PITCH_RATE
from naghma.features.tonic import OWN_POWER, THIRD_WEIGHT, closing_cue, drone_cue, holding_cue

_HARMONICS = np.arange(1, 21)
# Transposing an outline by a bin multiplies each of its harmonics by a phase.
_TURNS = np.exp(2j * np.pi * np.outer(_HARMONICS, np.arange(BINS)) / BINS).astype(np.complex64)
_BATCH = 8

# Neighbours are weighted by a softmax of this multiple of their cosines. The melody's own cue takes part in that
# softmax as if it were a neighbour with the second value as its cosine.
_SHARPNESS, _OWN_COSINE = 20, 0.7
# Every pitch class gets at least this share of the leading one's votes, so that a drone can overrule the neighbours.
_LEAST_VOTE = 0.02
# Candidates are the peaks of a belief, each the highest within so many bins, that reach this share of the highest.
_CANDIDATES, _DISTINCT_BINS, _LEAST_SHARE = 5, 11, 0.25
# A given tonic is overruled if the mean cosine distance to this many nearest anchors, with the melody counted from that
# tonic, exceeds the distance under the estimated tonic times this factor, plus this margin.
_NEAREST, _DOUBT_FACTOR, _DOUBT_MARGIN = 4, 1.6, 0.03


@dataclass(frozen=True)
class Clues:
    """The evidence for each piece's tonic that comes from that piece alone."""

    outlines: np.ndarray
    """(pieces, harmonics, channels) complex: the Fourier series, round the octave, of several distributions."""
    closing: np.ndarray
    """(pieces, BINS) `closing_cue`."""
    holding: np.ndarray
    """(pieces, BINS) `holding_cue`."""
    drone: np.ndarray
    """(pieces, BINS) `drone_cue`."""
    given: np.ndarray
    """(pieces,) the bin of the given tonic, or -1."""

    @classmethod
    def of(cls, melody: Melody, drone: np.ndarray, tonic_hz: float, third: float = THIRD_WEIGHT) -> "Clues":
        """The clues of one melody, which is not empty. `tonic_hz` is NaN where none is given."""
        given = -1 if np.isnan(tonic_hz) else melody.bin_of(tonic_hz)
        cues = closing_cue(melody), holding_cue(melody), drone_cue(melody, drone, third)
        return cls(*(part[None] for part in (_outline(melody), *cues, np.array(given))))

    @classmethod
    def joined(cls, parts: list["Clues"]) -> "Clues":
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: np.ndarray) -> "Clues":
        return Clues(*(array[rows] for array in vars(self).values()))

    def own(self, *, closes: bool) -> np.ndarray:
        """(pieces, BINS) beliefs from the drone, and from the closing cue or else the holding cue."""
        if closes:
            return shares(self.closing * self.drone)
        # The holding cue is much the sharper of the two, and would overrule a drone.
        return shares(self.holding * self.drone ** (1 / OWN_POWER))


@dataclass(frozen=True)
class Matches:
    """Each piece's most similar anchors, under whichever transposition suits each best."""

    anchors: np.ndarray
    """(pieces, neighbours) rows of the anchors."""
    shifts: np.ndarray
    """(pieces, neighbours) the piece's bin on which the anchor's bin 0 falls."""
    weights: np.ndarray
    """(pieces, neighbours) they sum to nearly 1 where any anchor is really similar, and to less where none is."""

    @classmethod
    def find(cls, outlines: np.ndarray, anchors: np.ndarray, *, neighbours: int, selves: np.ndarray) -> "Matches":
        """Compare `outlines` with `anchors` in every key. `selves` is each one's own row among the anchors, or -1."""
        theirs = np.ascontiguousarray(anchors.conj().transpose(1, 2, 0))
        turns = np.concatenate([_TURNS.real, -_TURNS.imag])
        found = []
        for start in range(0, len(outlines), _BATCH):
            rows = slice(start, start + _BATCH)
            cross = np.ascontiguousarray(outlines[rows].transpose(1, 0, 2)) @ theirs
            by_shift = np.concatenate([cross.real, cross.imag]).reshape(len(turns), -1).T @ turns
            shifts = by_shift.argmax(axis=1)
            cosines = by_shift[np.arange(len(shifts)), shifts].reshape(-1, len(anchors))
            cosines[selves[rows, None] == np.arange(len(anchors))] = -np.inf
            best = np.argsort(-cosines, axis=1)[:, :neighbours]
            at = np.arange(len(best))[:, None], best
            found.append((best, shifts.reshape(cosines.shape)[at], cosines[at]))
        best, shifts, cosines = map(np.concatenate, zip(*found, strict=True))
        weights = softmax(_SHARPNESS * np.pad(cosines, ((0, 0), (0, 1)), constant_values=_OWN_COSINE), axis=1)
        return cls(best, shifts, weights[:, :-1])

    def take(self, rows: np.ndarray) -> "Matches":
        return Matches(self.anchors[rows], self.shifts[rows], self.weights[rows])

    def vote(self, beliefs: np.ndarray) -> np.ndarray:
        """(pieces, BINS) the neighbours' beliefs about their tonics, (anchors, BINS), in each piece's key."""
        votes = np.zeros((len(self.anchors), BINS))
        for anchor, shift, weight in zip(self.anchors.T, self.shifts.T, self.weights.T, strict=True):
            votes += weight[:, None] * beliefs[anchor[:, None], (np.arange(BINS) - shift[:, None]) % BINS]
        return votes


@dataclass(frozen=True)
class TonicFinder:
    """Estimates the tonic of any piece by comparison with the anchors."""

    anchors: np.ndarray
    """(anchors, harmonics, channels) outlines with bin 0 on the likeliest tonic."""
    beliefs: np.ndarray
    """(anchors, BINS) their beliefs, also with bin 0 on the likeliest tonic."""
    neighbours: int
    check_given: bool
    closes: bool
    """Whether the closing cue suits the archive better than the holding cue."""
    third: float = THIRD_WEIGHT
    """As in `drone_cue`."""

    def find(self, clues: Clues, selves: np.ndarray) -> np.ndarray:
        """(pieces, BINS) beliefs. A given tonic is certain unless it is checked and plainly wrong."""
        matches = Matches.find(clues.outlines, self.anchors, neighbours=self.neighbours, selves=selves)
        beliefs = judge(clues, matches, self.beliefs, closes=self.closes)
        found = beliefs.argmax(axis=1)
        stands = clues.given >= 0
        if self.check_given and len(self.anchors) > _NEAREST:
            as_given, as_found = (self._distance(clues.outlines, tonics, selves) for tonics in (clues.given, found))
            stands &= as_given < _DOUBT_FACTOR * as_found + _DOUBT_MARGIN
        return np.where(stands[:, None], certain(clues.given), beliefs).astype(np.float32)

    def _distance(self, outlines: np.ndarray, tonics: np.ndarray, selves: np.ndarray) -> np.ndarray:
        """(pieces,) the cosine distance to the nearest few anchors, tonic on tonic."""
        ours, theirs = (a.reshape(len(a), -1).view(np.float32) for a in (turned(outlines, tonics), self.anchors))
        cosines = np.where(selves[:, None] == np.arange(len(theirs)), -1, ours @ theirs.T)
        return 1 - np.partition(cosines, -_NEAREST, axis=1)[:, -_NEAREST:].mean(axis=1)


def judge(clues: Clues, matches: Matches, beliefs: np.ndarray, *, closes: bool) -> np.ndarray:
    """(pieces, BINS) beliefs from the drone and the neighbours' votes, or the melody where none is similar."""
    votes = matches.vote(beliefs) + (1 - matches.weights.sum(axis=1, keepdims=True)) * clues.own(closes=closes)
    odds = (votes + _LEAST_VOTE * votes.max(axis=1, keepdims=True)) * clues.drone
    return shares(odds if closes else odds * clues.holding**OWN_POWER)


def certain(tonics: np.ndarray) -> np.ndarray:
    """(pieces, BINS) the belief in known tonics, with room for a performer's intonation."""
    return blur(BINS, 20)[tonics] / blur(BINS, 20)[0].sum()


def candidates(belief: np.ndarray) -> list[tuple[int, float]]:
    """The few tonics that are likely under a belief, likeliest first, with weights that sum to 1."""
    peaks = np.flatnonzero(belief == maximum_filter1d(belief, _DISTINCT_BINS, mode="wrap"))
    peaks = peaks[np.argsort(-belief[peaks], kind="stable")[:_CANDIDATES]]
    peaks = peaks[belief[peaks] >= _LEAST_SHARE * belief.max()]
    weights = belief[peaks] ** 2
    return list(zip(peaks.tolist(), (weights / weights.sum()).tolist(), strict=True))


def turned(outlines: np.ndarray, tonics: np.ndarray) -> np.ndarray:
    """`outlines` with bin 0 on their tonics."""
    return outlines * _TURNS.T[tonics, :, None]


def _outline(melody: Melody) -> np.ndarray:
    """(harmonics, channels) of unit length. The product of two, summed over channels, compares them in every key."""
    count = len(melody)
    low = expit(-(melody.steps + 12) / 12)
    weights = [None, low, melody.opening(0.15 * count), melody.close(0.05 * count), melody.close(1.5 * PITCH_RATE)]
    histograms = np.array([melody.histogram(each) for each in weights]) @ blur(48, 15)
    surface = blur(12, 40).T @ melody.surface(PITCH_RATE // 2) @ blur(48, 20)
    series = fft.rfft(np.sqrt(np.concatenate([histograms, surface])))[:, _HARMONICS]
    # Many pieces do not end where the music does, so the close counts for less.
    parts = [
        unit(series[: len(weights)], axis=1) * [[1], [1], [1], [0.5], [0.4]],
        np.sqrt(3) * unit(series[len(weights) :]),
    ]
    return np.ascontiguousarray(unit(np.concatenate(parts)).T, np.complex64)
