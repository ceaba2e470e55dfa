import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from naghma import LabelPropagator

EXCUSED = {"check_classifiers_classes": "it uses -1 as a class, and scikit-learn excuses only its own by name"}


def clusters(sizes, *, spread=0.25, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return np.eye(12)[truth] + spread * np.random.default_rng(seed).normal(size=(len(truth), 12)), truth


def first_of_each(truth, counts):
    places = np.arange(len(truth)) - np.searchsorted(truth, truth)
    return np.where(places < np.array(counts)[truth], truth, -1)


@parametrize_with_checks([LabelPropagator()], expected_failed_checks=lambda _: EXCUSED)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "form", [list, lambda names: np.array(names, object), lambda names: pd.Series(names, dtype=str)]
)
def test_names_spread_and_new_rows_are_labelled(form):
    (vectors, truth), names = clusters([40, 40, 40]), np.array(["tar", "ney", "santur"])
    fitted = LabelPropagator().fit(
        vectors, form([-1 if one < 0 else names[one] for one in first_of_each(truth, [2] * 3)])
    )
    assert fitted.classes_.tolist() == ["ney", "santur", "tar"]
    assert (fitted.transduction_ == names[truth]).mean() > 0.95
    np.testing.assert_allclose(fitted.label_distributions_.sum(axis=1), 1, atol=1e-5)
    assert fitted.score(clusters([40, 40, 40], seed=1)[0], names[truth]) > 0.95


def test_a_given_label_is_kept_however_unlikely():
    vectors, truth = clusters([30, 30])
    labels = first_of_each(truth, [5, 5])
    labels[0] = 1
    fitted = LabelPropagator().fit(vectors, labels)
    assert fitted.label_distributions_[0].tolist() == [0, 1]


def test_many_labels_do_not_swamp_few():
    vectors, truth = clusters([100, 60, 60])
    found = LabelPropagator().fit(vectors, first_of_each(truth, [80, 2, 2])).transduction_
    assert (found == truth)[truth > 0].mean() > 0.9


@pytest.mark.parametrize("names", [[0, 1, -1], ["a", "b", -1]])
def test_a_component_without_a_label_gets_none(names):
    vectors, truth = clusters([30, 30, 30], spread=0.02)
    fitted = LabelPropagator().fit(vectors, [names[one] for one in first_of_each(truth, [1, 1, 0])])
    assert fitted.transduction_.tolist() == [names[one] for one in truth]
    assert not fitted.label_distributions_[truth == 2].any()


def test_groups_let_labels_leave_their_recording():
    recordings, truth = clusters([8, 8], spread=0.1)
    groups = np.repeat(np.arange(16), 30)
    vectors = recordings[groups] + 1e-3 * np.random.default_rng(0).normal(size=(len(groups), 12))
    labels = first_of_each(truth, [1, 1])[groups]
    assert (LabelPropagator(whiten=False).fit(vectors, labels).transduction_ == labels).all()
    found = LabelPropagator(whiten=False).fit(vectors, labels, groups=[f"tape {one}" for one in groups]).transduction_
    assert (found >= 0).mean() > 0.5
    assert (found == truth[groups])[found >= 0].all()


@pytest.mark.parametrize(
    ("options", "labels", "groups", "message"),
    [
        ({"alpha": 1}, [0, 1, -1], None, "alpha: input should be less than 1"),
        ({}, [-1, -1, -1], None, "nothing to spread"),
        ({}, [0, 1, -1], [0, 1], "inconsistent numbers of samples"),
    ],
)
def test_bad_arguments_are_refused(options, labels, groups, message):
    with pytest.raises(ValueError, match=message):
        LabelPropagator(**options).fit(np.eye(3), labels, groups)
