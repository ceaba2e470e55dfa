"""The head for several classes at once, on vectors that are sums of one direction for each class."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import Ridge

from naghma.classify.presence import best_members, fit_presence
from naghma.classify.presence_calibration import fit_presence_calibration
from naghma.classify.scores import unit
from naghma.settings.learning import Spreading

CLASSES, DIMENSIONS = 6, 48
DIRECTIONS = np.linalg.qr(np.random.default_rng(0).normal(size=(DIMENSIONS, CLASSES + 1)))[0].T


def lists_of(count, size, rng):
    return rng.random((count, CLASSES)).argsort(axis=1) < size


def sounds(members, rng, noise=0.1):
    return unit((members - 0.3) @ DIRECTIONS[:CLASSES] + rng.normal(0, noise, (len(members), DIMENSIONS)))


def fitted(vectors, lists, **settings):
    """The first rows have the `lists`, and the others no label."""
    rows = np.arange(len(vectors))
    return fit_presence(vectors, np.where(rows < len(lists), rows, -1), lists, rows, Spreading(**settings))


def right(head, vectors, members):
    return (best_members(head(vectors))[0] == members).all(axis=1).mean()


def test_solos_are_enough_to_name_trios():
    rng = np.random.default_rng(0)
    members = np.vstack([np.eye(CLASSES, dtype=bool).repeat(4, axis=0), lists_of(200, 3, rng)])
    vectors = sounds(members, rng)
    assert right(fitted(vectors, members[:24])[0], vectors[24:], members[24:]) > 0.85


def test_unlabelled_rows_improve_on_the_labels_alone():
    rng = np.random.default_rng(0)
    vectors = sounds(members := lists_of(600, 2, rng), rng, noise=0.2)
    trained, probe = (right(head, vectors[30:], members[30:]) for head in fitted(vectors, members[:30]))
    assert trained > probe + 0.1


def test_the_first_head_points_as_a_ridge_regression_does():
    rng = np.random.default_rng(0)
    vectors = sounds(members := lists_of(60, 2, rng), rng)
    inputs = np.pad(vectors, ((0, 0), (0, 1)), constant_values=0.1)
    expected = Ridge(alpha=0.5, fit_intercept=False).fit(inputs, members - members.mean(axis=0)).coef_[:, :-1]
    assert np.vecdot(unit(fitted(vectors, members, shrinkage=1)[1].weights.T), unit(expected)) == pytest.approx(1, 1e-3)


def test_an_archive_of_one_ensemble_is_not_split_and_a_drone_in_every_label_stays():
    rng = np.random.default_rng(0)
    members = np.vstack([lists_of(40, 2, rng), np.tile([0, 1, 1, 0, 0, 0], (100, 1)) > 0]) | (np.arange(CLASSES) == 0)
    vectors = sounds(members, rng)
    head, _ = fitted(vectors, members[:40])
    assert right(head, vectors[40:], members[40:]) > 0.95
    assert head(vectors)[:, 0].min() > 0.999


def test_an_instrument_that_rests_under_its_label_is_found_only_where_it_plays():
    rng, pieces = np.random.default_rng(0), np.arange(30).repeat(20)
    lists = lists_of(30, 3, rng)
    playing = lists[pieces] & (rng.random((600, CLASSES)) < 0.6)
    head, _ = fit_presence(vectors := sounds(playing, rng), pieces, lists, pieces, Spreading())
    assert (head(vectors)[lists[pieces] & ~playing] < 0.5).mean() > 0.9
    assert (head(vectors)[playing] > 0.5).mean() > 0.9


def test_a_sound_unlike_every_example_is_judged_less_surely():
    rng = np.random.default_rng(0)
    members = lists_of(60, 2, rng)
    vectors = unit((members - 0.3) @ DIRECTIONS[:CLASSES])
    head, _ = fitted(vectors, members)
    strange = vectors + DIRECTIONS[CLASSES]
    assert (np.abs(head.log_odds(strange)) < 0.5 * np.abs(head.log_odds(vectors))).all()


@given(st.integers(0, 1000), st.integers(1, 14), st.integers(0, 12))
def test_any_few_rows_give_probabilities(seed, labelled, unlabelled):
    rng = np.random.default_rng(seed)
    vectors = sounds(members := lists_of(labelled + unlabelled, 2, rng), rng)
    scores = fitted(vectors, members[:labelled])[0](np.vstack([vectors, 0 * vectors[:1]]))
    assert ((scores[:-1] > 0) & (scores[:-1] < 1)).all()
    assert not scores[-1].any()


def test_calibration_undoes_overconfidence_and_a_wrong_threshold():
    rng = np.random.default_rng(0)
    true_log_odds = rng.normal(-1, 3, (3000, 4))
    members, stated = rng.random((3000, 4)) < expit(true_log_odds), 2 * true_log_odds + [1.5, 0, 0, 0]
    calibration, offsets, (estimate, _) = fit_presence_calibration(expit(stated), members, np.arange(3000), members[:0])
    assert np.abs(calibration.chances(expit(stated + offsets)) - expit(true_log_odds)).mean() < 0.03
    achieved = (best_members(expit(true_log_odds))[0] == members).all(axis=1).mean()
    assert achieved - 0.08 < estimate["accuracy"] < achieved, "it is discounted a little for new recordings"


def test_solos_vouch_for_no_mix():
    solos = np.eye(CLASSES, dtype=bool).repeat(10, axis=0)
    examples, mixes = 0.01 + 0.98 * solos, 0.01 + 0.98 * lists_of(50, 3, np.random.default_rng(0))
    for unlabelled, trusted in ((examples, True), (mixes, False)):
        calibration, _, (estimate, why) = fit_presence_calibration(examples, solos, np.arange(60), unlabelled)
        sure = best_members(calibration.chances(unlabelled))[1] >= 0.97
        assert (sure.all(), bool(estimate), "label some fuller ensembles" not in why) == (trusted,) * 3
