import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from naghma.reporting import metrics

PAIRS = st.lists(
    st.tuples(st.sampled_from(["NA", "007", "نی"]), st.sampled_from(["NA", "007", "نی", "x", ""])), min_size=1
)


@given(PAIRS)
def test_overall_measures_match_scikit_learn(pairs):
    truth, predicted = map(list, zip(*pairs, strict=True))
    macro = precision_recall_fscore_support(
        truth, predicted, labels=sorted(set(truth)), average="macro", zero_division=0
    )
    expected = [accuracy_score(truth, predicted), *macro[:3]]
    assert list(metrics.overall(truth, predicted).values()) == pytest.approx(expected)


def test_measures_of_nothing_are_unknown():
    nothing = np.zeros((0, 3), bool)
    values = [*metrics.overall([], []).values(), *metrics.multi_label_f1(nothing, nothing)]
    assert np.isnan([*values, metrics.calibration_error([], [], bins=10)]).all()


@given(st.lists(st.tuples(st.integers(0, 64), st.booleans()), min_size=1))
def test_calibration_error_matches_a_plain_loop(rows):
    rows = [(step / 64, right) for step, right in rows]
    expected = 0
    for low, high in [(0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1.01)]:
        if inside := [row for row in rows if low <= row[0] < high]:
            confidence, accuracy = np.mean(inside, axis=0)
            expected += len(inside) / len(rows) * abs(confidence - accuracy)
    assert metrics.calibration_error(*zip(*rows, strict=True), bins=4) == pytest.approx(expected)


@pytest.mark.parametrize(("right", "total"), [(0, 5), (27, 30), (10, 10)])
def test_wilson_interval_matches_its_formula(right, total):
    z = 1.959964
    centre = (right + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    assert metrics.wilson_interval(right, total) == pytest.approx((centre - half, centre + half), abs=1e-6)


@given(st.integers(0, 1000))
def test_multi_label_f1_matches_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).random((2, 12, 4)) < 0.4
    truth[0] = True
    expected = [f1_score(truth, predicted, average=average) for average in ("micro", "macro")]
    assert metrics.multi_label_f1(truth, predicted) == pytest.approx(expected)


def test_lists_are_scored_by_class_and_as_wholes():
    truth, predicted = ["daf; tar", "tar", "ney; tar"], ["daf; tar", "oud; tar", ""]
    table = metrics.by_class(truth, predicted, lists=True)
    assert table.to_numpy().tolist() == [["daf", 1, 1, 1, 1], ["ney", 1, 0, 0, 0], ["tar", 3, 1, 2 / 3, 0.8]]
    found = metrics.overall(*metrics.members(truth, predicted))
    assert (found["accuracy"], found["f1"]) == pytest.approx((1 / 3, 0.6))
