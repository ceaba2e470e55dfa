"""Confidence intervals that allow for groups, and for repeated label draws.

Recordings of one group tend to be right or wrong together, so groups are the independent units. Variances come from
the jackknife, which leaves out one group, or one draw, at a time. `groups` and `draws` hold one value a row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

Statistic = Callable[[np.ndarray], ArrayLike]
"""One or more figures of the rows that a (rows,) boolean mask keeps."""

# More groups than this are left out in random blocks, which bounds the cost.
_BLOCKS = 40


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def share_intervals(statistic: Statistic, groups: ArrayLike, draws: ArrayLike) -> list[Interval]:
    """The 95% interval of each figure of `statistic`, which lie between 0 and 1.

    It is Wilson's, for the number of independent items that would give the jackknife's variance. Unlike a bootstrap's,
    it keeps a width when every answer is right.
    """
    rows, group_count = len(np.asarray(groups)), pd.Series(groups).nunique()
    values = np.atleast_1d(np.asarray(statistic(np.ones(rows, bool)), float))
    if group_count < 2:
        return [Interval(value, 0.0, 1.0) for value in values.tolist()]
    parts = [_jackknife(statistic, units) for units in (groups, draws)]
    variance = sum(part for part, _ in parts)
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.where(variance > 1e-12, np.minimum(values * (1 - values) / variance, rows), group_count)
    t = stats.t.ppf(0.975, _degrees_of_freedom(parts))
    centre = (size * values + t**2 / 2) / (size + t**2)
    half = t * np.sqrt(size * values * (1 - values) + t**2 / 4) / (size + t**2)
    lows, highs = np.clip(centre - half, 0, values), np.clip(centre + half, values, 1)
    return [Interval(*map(float, three)) for three in zip(values, lows, highs, strict=True)]


def paired_interval(gains: ArrayLike, groups: ArrayLike, draws: ArrayLike, *, level: float = 0.95) -> Interval:
    """The mean of `gains` with its interval. A gain is 1 where only run B is right, and -1 where only A is."""
    values = np.asarray(gains, float)
    mean, totals = float(values.mean()), np.bincount(pd.factorize(np.asarray(groups))[0], values)
    if len(totals) < 2:
        return Interval(mean, -1.0, 1.0)
    (by_group, freedom), by_draw = (_jackknife(lambda keep: values[keep].mean(), units) for units in (groups, draws))
    # Both variances include the noise of single answers, which must count once (Cameron, Gelbach and Miller, 2011).
    parts = [(np.maximum(by_group - values.var() / len(values), 0), freedom), by_draw]
    variance = max(parts[0][0][0] + by_draw[0][0], by_group[0])
    # As if one more group had moved each way. Without this, four changes in one direction would pass for real.
    variance += 2 * max(float(totals @ totals) / max(int(np.count_nonzero(totals)), 1), 1) / len(values) ** 2
    half = float(stats.t.ppf((1 + level) / 2, _degrees_of_freedom(parts)[0]) * np.sqrt(variance))
    return Interval(mean, max(mean - half, -1.0), min(mean + half, 1.0))


def _jackknife(statistic: Statistic, units: ArrayLike) -> tuple[np.ndarray, float]:
    """The variance of each figure, and its degrees of freedom. One unit gives no variance."""
    codes, names = pd.factorize(np.asarray(units), sort=True)
    count = min(len(names), _BLOCKS)
    if count < 2:
        return np.zeros(1), 1
    blocks = np.random.default_rng(0).permutation(len(names))[codes] % count
    figures = np.array([np.atleast_1d(statistic(blocks != block)) for block in range(count)], float)
    # Kish's effective number of blocks, which is lower where a few are much larger than the rest.
    effective = len(blocks) ** 2 / np.sum(np.bincount(blocks) ** 2)
    return (count - 1) * figures.var(axis=0), max(effective - 1, 1)


def _degrees_of_freedom(parts: list[tuple[np.ndarray, float]]) -> np.ndarray:
    """Satterthwaite's, for a sum of variances. Where all are zero, those of the first."""
    total, spread = sum(part for part, _ in parts), sum(part**2 / freedom for part, freedom in parts)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(total) > 1e-12, np.divide(np.square(total), spread), parts[0][1])
