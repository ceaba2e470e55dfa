import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.comparison import DESIGNS, false_alarms, misses
from naghma.reporting.intervals import paired_interval, share_intervals


def interval(right, groups):
    right = np.asarray(right, float)
    return share_intervals(lambda keep: right[keep].mean(), groups, np.zeros(len(right)))[0]


@pytest.mark.parametrize("right", [0, 24, 30])
def test_independent_answers_get_about_wilsons_interval(right):
    expected = binomtest(right, 30).proportion_ci(method="wilson")
    assert interval(np.arange(30) < right, np.arange(30)) == pytest.approx((right / 30, *expected), abs=0.015)


def test_repeating_each_answer_within_its_group_adds_no_certainty():
    right = np.arange(20) < 15
    assert interval(right.repeat(50), np.arange(20).repeat(50)) == pytest.approx(interval(right, np.arange(20)))


def test_one_group_tells_nothing():
    assert interval([1, 1, 0], [0, 0, 0])[1:] == (0, 1)
    assert paired_interval([1, 1, 1], [0, 0, 0], [0, 0, 0])[1:] == (-1, 1)


@pytest.mark.parametrize(("gains", "real"), [(4, False), (5, False), (8, True)])
def test_a_few_gains_are_judged_as_the_sign_test_would(gains, real):
    assert bool(binomtest(gains, gains).pvalue < 0.05) == real
    assert (paired_interval(np.arange(40) < gains, np.arange(40), np.zeros(40)).low > 0) == real


@pytest.mark.parametrize("design", ["12 uneven groups", "60 groups, 10 draws"])
def test_false_alarms_and_misses_are_rare_in_simulation(design):
    rng = np.random.default_rng(0)
    assert false_alarms(DESIGNS[design], 300, rng) < 0.08
    assert misses(DESIGNS[design], 300, rng) < 0.09


def test_a_real_gain_is_found():
    assert false_alarms(DESIGNS["60 groups, 10 draws"], 50, np.random.default_rng(0), gain=1.0) > 0.9
