"""How often `naghma compare` calls noise real, and how often an accuracy's interval misses the true accuracy.

    python -m benchmarks.comparison

Two simulated runs have the same expected accuracy. Groups, recordings and draws differ in difficulty, and each run
also has its own luck with each group and each draw.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm

from naghma.reporting.intervals import paired_interval, share_intervals

_TRIALS = 500
_SKILL = 1.5
# Standard deviations: by group, recording and draw, shared by both runs; then each run's own by group, draw and answer.
_SHARED, _OWN = (0.8, 1.0, 0.3), (0.4, 0.15, 0.6)


@dataclass(frozen=True)
class Design:
    sizes: tuple[int, ...]
    """Recordings in each group."""
    draws: int = 1


DESIGNS = {
    "20 recordings": Design((1,) * 20),
    "300 recordings": Design((1,) * 300),
    "5 groups": Design((20,) * 5),
    "12 uneven groups": Design((80, 40, 30, 20, 10, 10, 5, 5, 2, 2, 1, 1)),
    "60 groups": Design((5,) * 60),
    "60 groups, 3 draws": Design((5,) * 60, 3),
    "60 groups, 10 draws": Design((5,) * 60, 10),
    "1,000 recordings, 10 draws": Design((1,) * 1000, 10),
}


def simulated(design: Design, rng: np.random.Generator, gain: float = 0.0) -> tuple[np.ndarray, ...]:
    """For each recording and draw: whether A is right, whether B is, its group and its draw."""
    count = sum(design.sizes)
    recordings, draws = np.tile(np.arange(count), design.draws), np.arange(design.draws).repeat(count)
    groups = np.arange(len(design.sizes)).repeat(design.sizes)[recordings]
    # With one draw, the question is about those very labels, so the draw adds no noise.
    repeated = design.draws > 1

    def noise(spreads: tuple[float, ...], *units: np.ndarray) -> np.ndarray:
        parts = (rng.normal(0, sd, unit.max() + 1)[unit] for sd, unit in zip(spreads, units, strict=True))
        return np.sum([part for part, unit in zip(parts, units, strict=True) if repeated or unit is not draws], axis=0)

    shared = _SKILL + noise(_SHARED, groups, recordings, draws)
    a, b = (shared + extra + noise(_OWN, groups, draws, np.arange(len(draws))) > 0 for extra in (0, gain))
    return a, b, groups, draws


def false_alarms(design: Design, trials: int, rng: np.random.Generator, *, gain: float = 0.0) -> float:
    """The share of trials whose difference is called real. With a `gain` in B's skill, that is the power."""
    runs = (simulated(design, rng, gain) for _ in range(trials))
    intervals = (paired_interval(b.astype(int) - a, groups, draws) for a, b, groups, draws in runs)
    return float(np.mean([interval.low > 0 or interval.high < 0 for interval in intervals]))


def misses(design: Design, trials: int, rng: np.random.Generator) -> float:
    """The share of trials in which the interval of A's accuracy misses its expected value."""
    variance = np.sum(np.square(_SHARED + _OWN)) - (design.draws == 1) * (_SHARED[2] ** 2 + _OWN[1] ** 2)
    expected = norm.cdf(_SKILL / np.sqrt(variance))

    def missed(right: np.ndarray, _: np.ndarray, groups: np.ndarray, draws: np.ndarray) -> bool:
        [interval] = share_intervals(lambda keep: right[keep].mean(), groups, draws)
        return not interval.low <= expected <= interval.high

    return float(np.mean([missed(*simulated(design, rng)) for _ in range(trials)]))


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    rows = {
        name: {
            "false alarms": false_alarms(design, _TRIALS, generator),
            "a gain of 5 points is found": false_alarms(design, _TRIALS, generator, gain=0.33),
            "interval misses": misses(design, _TRIALS, generator),
        }
        for name, design in DESIGNS.items()
    }
    print(pd.DataFrame(rows).T.to_string(float_format="{:.1%}".format))
