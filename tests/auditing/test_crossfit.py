import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge

from naghma.auditing.crossfit import choose_references, held_out_probabilities
from naghma.auditing.kernel import RIDGE, Kernel, group_inverse, without
from naghma.auditing.noise import count_wrong, fit_noise
from tests.auditing.archives import clouds


@given(st.lists(st.integers(0, 5), min_size=12, max_size=12).filter(lambda groups: len(set(groups[3:])) > 1))
def test_leaving_out_by_algebra_equals_refitting(groups):
    truth = np.arange(12) % 3
    view, groups, targets = clouds(truth), np.array(groups[3:]), np.eye(3)[truth[3:]]
    kernel = Kernel(view)
    precision = without(kernel.precision(), np.arange(12) < 3)
    outputs = targets - group_inverse(precision, groups) @ (precision @ targets)
    gram, own = kernel(view)[3:, 3:], groups == groups[0]
    refitted = KernelRidge(RIDGE, kernel="precomputed").fit(gram[~own][:, ~own], targets[~own])
    np.testing.assert_allclose(outputs[own], refitted.predict(gram[own][:, ~own]), atol=1e-4)


def test_a_groups_labels_never_reach_its_own_probabilities():
    truth, groups = np.arange(60) % 3, np.arange(60) // 2
    views, labels = [clouds(truth, spread=1.5), clouds(truth, seed=1)], truth.copy()
    labels[:2] = 2
    before, after = (held_out_probabilities(views, each, groups, groups % 4, np.arange(60)) for each in (truth, labels))
    np.testing.assert_array_equal(before[:2], after[:2])
    assert not np.allclose(before[2:4], after[2:4])


def test_a_view_of_noise_is_given_little_say():
    truth, rows = np.arange(120) % 4, np.arange(120)
    noise = [clouds(rows, seed=seed) for seed in (1, 2)]
    probabilities = held_out_probabilities([clouds(truth), *noise], truth, rows, rows // 30, rows)
    assert (probabilities.argmax(axis=1) == truth).mean() > 0.97


def test_references_keep_rare_classes_whole():
    labels = np.repeat([0, 1, 2], [100, 3, 50])
    assert np.bincount(labels[choose_references(labels, 23, np.random.default_rng(0))]).tolist() == [10, 3, 10]


def test_the_noise_and_its_count_are_recovered():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.05] * 5, 3000)
    truth = (probabilities.cumsum(axis=1) > rng.random((3000, 1))).argmax(axis=1)
    wrong = rng.random(3000) < 0.2
    labels = (truth + wrong) % 5
    noise = fit_noise(probabilities, labels)
    np.testing.assert_allclose(noise, 0.8 * np.eye(5) + 0.2 * np.roll(np.eye(5), 1, axis=1), atol=0.03)
    mean, deviation = count_wrong(probabilities, labels, noise, np.ones(3000, bool))
    assert abs(mean - wrong.sum()) < 3 * deviation < 60
