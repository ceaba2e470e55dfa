"""Where the tonic changes in a long recording, judged from its pitch track and its drone.

The melody is first cut wherever its use of pitch classes changes, which also happens inside a performance. Neighbouring
stretches are then joined again, the most alike first, until those that are left rest on clearly different notes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from naghma.features.drone import DRONE_BLOCK_S
from naghma.features.melody import BINS, Melody, blur, unit
from naghma.features.pitch import PITCH_RATE

_CLASSES = 60
# All lengths count only the seconds that have a melody. The first cuts lie on a grid, between these distances apart.
_GRID_S, _SHORTEST_S, _LONGEST_S = 5, 30, 900
# The penalty for each cut, in log-likelihood.
_CUT_COST = 10
# A cut may then move by up to the first length, and stays the second away from the next cut.
_REACH_S, _MARGIN_S = 60, 10
# The weight of the bonus for placing a cut at a rest.
_REST_WEIGHT = 3
# Stretches and rests that are longer than these are no stronger evidence.
_AMPLE_S, _AMPLE_REST_S = 300, 8
# A rest is unusual by as much as it exceeds twice this quantile of the rests, or of one second. An alap has long ones.
_USUAL_REST = 0.99
# The log odds of a change. The first four weights are from a logistic regression on joined performances, rounded.
_WEIGHTS = {"same peaks": -5.5, "distance": 2.0, "length": 2.3, "rest": 0.9, "unusual rest": 1.0, "same drone": -3.0}
_BIAS = -5.3
# A drone goes from absent to clear as its share of the sound crosses the first range. Two drones go from different to
# the same as their cosine crosses the second, which maps to the third. A difference counts for only half as much as a
# match, since an instrument's open strings can be mistaken for a drone.
_DRONE_SHARE, _DRONE_COSINE, _DRONE_SAMENESS = (0.02, 0.05), (0.3, 0.8), (-0.5, 1)


def find_tonic_changes(pitch_hz: np.ndarray, drone: np.ndarray, music: np.ndarray) -> np.ndarray:
    """The seconds at which a new tonic starts, in order. Each is a second of `music`, with melody on either side.

    `drone` has `measure_drone`'s row for each block of the recording, or no rows. Only the seconds that the mask
    `music` marks are used. A change to a quite different scale on the same tonic may be found too.
    """
    melody = Melody.of(pitch_hz, music)
    if len(melody) < _SHORTEST_S * PITCH_RATE:
        return np.zeros(0, int)
    seconds = _Seconds.of(melody, drone)
    cuts = _first_cuts(seconds)
    for index in range(1, len(cuts) - 1):
        cuts[index] = seconds.best_place(*cuts[index - 1 : index + 2])
    odds = [seconds.odds_of_change(*cuts[index : index + 3]) for index in range(len(cuts) - 2)]
    while odds and min(odds) < 0:
        weakest = int(np.argmin(odds))
        del cuts[weakest + 1], odds[weakest]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(odds))):
            cuts[index + 1] = seconds.best_place(*cuts[index : index + 3])
        for index in range(max(weakest - 2, 0), min(weakest + 2, len(odds))):
            odds[index] = seconds.odds_of_change(*cuts[index : index + 3])
    return seconds.times[cuts[1:-1]]


@dataclass(frozen=True)
class _Seconds:
    """The seconds that have a melody. `start`, `cut` and `end` are always indices of these."""

    times: np.ndarray
    sums: np.ndarray
    """(seconds + 1, _CLASSES) the time spent in each pitch class before each second."""
    rests: np.ndarray
    """(seconds,) the length of the longest rest that ends in each."""
    usual_rest_s: float
    drone: np.ndarray

    @classmethod
    def of(cls, melody: Melody, drone: np.ndarray) -> "_Seconds":
        times, rows = np.unique(melody.frames // PITCH_RATE, return_inverse=True)
        counts = np.bincount(rows * BINS + melody.steps % BINS, minlength=len(times) * BINS).reshape(-1, BINS)
        smoothing = blur(_CLASSES, 14) / blur(_CLASSES, 14)[0].sum() / PITCH_RATE
        rests = np.zeros(len(times))
        np.maximum.at(rests, rows[1:], np.minimum(np.diff(melody.frames) / PITCH_RATE, _AMPLE_REST_S))
        sums = np.pad((counts @ smoothing).cumsum(axis=0), ((1, 0), (0, 0)))
        return cls(times, sums, rests, max(float(np.quantile(rests, _USUAL_REST)), 1), drone)

    def best_place(self, start: int, cut: int, end: int) -> int:
        """The place near `cut` that best parts the notes of its two sides."""
        places = np.arange(max(start + _MARGIN_S, cut - _REACH_S), min(end - _MARGIN_S, cut + _REACH_S) + 1)
        before, after = np.log(self._sides(start, cut, end)[0] + 0.1 / _CLASSES)
        fits = self.sums[places] @ (before - after) + _REST_WEIGHT * np.log1p(self.rests[places])
        return int(places[fits.argmax()])

    def odds_of_change(self, start: int, cut: int, end: int) -> float:
        """The log odds that the tonic changes at `cut`."""
        shares, lengths_s = self._sides(start, cut, end)
        logs, around = np.log(shares + 0.001), blur(_CLASSES, 70)[:: BINS // _CLASSES]
        peaks = unit(logs - logs @ around / around[0].sum(), axis=1)
        cues = {
            "same peaks": peaks[0] @ peaks[1],
            "distance": np.log(1.0001 - np.sqrt(shares[0] * shares[1]).sum()),
            "length": np.log(min(*lengths_s, _AMPLE_S)),
            "rest": np.log(0.5 + self.rests[cut]),
            "unusual rest": max(self.rests[cut] / self.usual_rest_s - 2, 0),
            "same drone": _same_drone(self._drone(start, cut), self._drone(cut, end)),
        }
        return float(_BIAS + sum(weight * cues[name] for name, weight in _WEIGHTS.items()))

    def _sides(self, start: int, cut: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The (2, _CLASSES) shares of each pitch class before and after `cut`, and the (2,) seconds of melody."""
        totals = np.diff(self.sums[[start, cut, end]], axis=0)
        return totals / totals.sum(axis=1, keepdims=True), totals.sum(axis=1)

    def _drone(self, start: int, end: int) -> np.ndarray:
        """The rows of the blocks that lie mostly in a stretch."""
        return self.drone[round(self.times[start] / DRONE_BLOCK_S) : round(self.times[end - 1] / DRONE_BLOCK_S)]


def _same_drone(before: np.ndarray, after: np.ndarray) -> float:
    """Positive if the blocks on two sides have one drone, negative if they have two, and 0 if either has none."""
    if not len(before) or not len(after):
        return 0
    drones = np.array([before.mean(axis=0), after.mean(axis=0)])
    cosine = np.vecdot(*unit(drones @ blur(BINS, 15), axis=1))
    clear = np.interp(drones.sum(axis=1).min(), _DRONE_SHARE, (0, 1))
    return float(clear * np.interp(cosine, _DRONE_COSINE, _DRONE_SAMENESS))


def _first_cuts(seconds: _Seconds) -> list[int]:
    """The ends of the stretches under whose own pitch-class distributions the melody is likeliest, less their cost.

    This is optimal partitioning (Jackson et al., 2005), by dynamic programming.
    """
    grid = np.append(np.arange(0, len(seconds.times) - _GRID_S + 1, _GRID_S), len(seconds.times))
    sums, fewest, most = seconds.sums[grid], _SHORTEST_S // _GRID_S, _LONGEST_S // _GRID_S
    costs, previous = np.full(len(grid), np.inf), np.zeros(len(grid), int)
    costs[0] = 0
    for end in range(fewest, len(grid)):
        starts = slice(max(end - most, 0), end - fewest + 1)
        counts = (sums[end] - sums[starts]).astype(np.float32)
        lengths = counts.sum(axis=1)
        totals = costs[starts] + xlogy(lengths, lengths) - np.vecdot(counts, np.log(counts + np.float32(1e-9)))
        costs[end], previous[end] = totals.min() + _CUT_COST, starts.start + totals.argmin()
    ends = [len(grid) - 1]
    while ends[-1]:
        ends.append(previous[ends[-1]])
    return grid[ends[::-1]].tolist()
