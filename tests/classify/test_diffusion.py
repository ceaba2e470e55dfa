import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from naghma.classify import probe
from naghma.classify.diffusion import affinity, diffuse
from naghma.classify.neighbours import nearest
from naghma.classify.spreading import Graph
from naghma.classify.whitening import neighbour_whitening, unit, whitening
from naghma.settings.learning import Spreading


def dense_graph(vectors, k, gamma):
    """Equations 4 and 5, as the paper writes them."""
    directed = np.zeros((len(vectors),) * 2)
    for node, cosines in enumerate(vectors.astype(float) @ vectors.T):
        for other in [other for other in np.argsort(-cosines) if other != node][:k]:
            directed[node, other] = max(cosines[other], 0) ** gamma
    weights = directed + directed.T
    roots = np.sqrt(np.where(weights.any(axis=1), weights.sum(axis=1), 1))
    return weights / np.outer(roots, roots)


def sparse_graph(vectors, k, gamma):
    return affinity(nearest(vectors, k, owners=np.arange(len(vectors)), own_edges=0), gamma=gamma)


@given(st.integers(1, 40), st.integers(1, 45), st.sampled_from([1, 2, 3.0]))
def test_the_affinity_is_the_papers(nodes, k, gamma):
    vectors = unit(np.random.default_rng(nodes).normal(size=(nodes, 6)))
    np.testing.assert_allclose(sparse_graph(vectors, k, gamma).toarray(), dense_graph(vectors, k, gamma), atol=1e-4)


@given(st.integers(2, 80), st.integers(1, 12), st.sampled_from([0, 0.5, 0.9, 0.99]), st.integers(1, 5))
def test_the_solver_equals_the_closed_form(nodes, k, alpha, classes):
    rng = np.random.default_rng(nodes)
    vectors = unit(rng.normal(size=(nodes, 6)))
    # The last class has no seed.
    seeds = probe.one_hot(np.where(rng.random(nodes) < 0.3, rng.integers(classes, size=nodes), -1), classes + 1)
    expected = np.linalg.solve(np.eye(nodes) - alpha * dense_graph(vectors, k, 3), seeds)
    found = diffuse(sparse_graph(vectors, k, 3), seeds, alpha=alpha, tolerance=1e-6, iterations=500)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)
    assert not found[expected == 0].any()


def test_the_published_settings_give_the_published_scores():
    rng = np.random.default_rng(0)
    vectors, labels = unit(rng.normal(size=(120, 6))), np.array([0] * 9 + [1] * 3 + [2] + [-1] * 107)
    seeds = probe.one_hot(labels, 3) / [9, 3, 1]
    mass = np.linalg.solve(np.eye(120) - 0.99 * dense_graph(vectors, 50, 3), seeds)
    settings = Spreading(k=50, own_edges=50, gamma=3, alpha=0.99, tolerance=1e-6, balance=False, probe_share=0)
    found = Graph(vectors, np.arange(120), settings).spread(labels, 3)
    np.testing.assert_allclose(found, mass / mass.sum(axis=1, keepdims=True), atol=1e-4)


def test_seeds_are_balanced_by_recording_and_by_class():
    labels, owners = np.array([0, 0, 0, 0, 1, -1]), np.array([0, 0, 0, 1, 2, 3])
    np.testing.assert_allclose(probe.label_weights(labels, owners, by_class=0), [1 / 3] * 3 + [1, 1, 0])
    np.testing.assert_allclose(probe.label_weights(labels, owners, by_class=1), [0.25] * 3 + [0.75, 1.5, 0])


def test_the_probe_is_weighted_ridge_regression():
    rng = np.random.default_rng(0)
    vectors, labels, owners = unit(rng.normal(size=(60, 8))), rng.integers(-1, 3, 60), rng.integers(20, size=60)
    known, weights = labels >= 0, probe.label_weights(labels, owners, by_class=1)
    ridge = Ridge(probe._RIDGE).fit(vectors[known], np.eye(3)[labels[known]], weights[known])
    np.testing.assert_allclose(probe.probe(vectors, labels, owners, 3), ridge.predict(vectors), atol=1e-4)


def test_no_recording_is_scored_with_its_own_pseudo_labels():
    rng = np.random.default_rng(0)
    vectors, owners, labels = unit(rng.normal(size=(60, 30))), np.arange(60) // 3, np.full(60, -1)
    labels[:6], pseudo = owners[:6], owners % 2
    # A flip changes the sizes of the classes too, and so the scores a little.
    flipped = np.where(owners == 4, 1 - pseudo, pseudo)
    moved = probe.refit(vectors, labels, flipped, owners, 2) - probe.refit(vectors, labels, pseudo, owners, 2)
    assert np.abs(moved[owners == 4]).max() < np.abs(moved[owners != 4]).max() / 5


def test_each_class_gives_its_most_certain_share():
    first = np.array([0.1, 0.9, 0.6, 0.8, 0.7, 0.45, 0.3])
    scores = np.vstack([np.stack([first, 1 - first], axis=1), [0, 0]])
    labels = np.array([0, *[-1] * 7])
    assert probe.most_certain(scores, labels, 0.5).tolist() == [0, 0, -1, 0, -1, -1, 1, -1]
    assert probe.most_certain(scores, labels, 1).tolist() == [0, 0, 0, 0, 0, 1, 1, -1]


def test_full_whitening_leaves_equal_spreads():
    vectors = np.random.default_rng(0).normal(size=(500, 4)) @ np.diag([9, 3, 1, 0.3]) + 5
    projection = whitening(vectors, dimensions=4, power=1, standardise=False)
    covariance = np.cov((vectors @ projection.axes).T)
    np.testing.assert_allclose(covariance / covariance[0, 0], np.eye(4), atol=1e-3)


@pytest.mark.parametrize("vectors", [np.ones((1, 3)), np.ones((5, 3)), np.zeros((4, 3)), np.eye(2, 50)])
def test_whitening_takes_degenerate_archives(vectors):
    vectors = vectors.astype(np.float32)
    assert np.isfinite(whitening(vectors, dimensions=8, power=0.5, standardise=True)(vectors)).all()
    assert np.isfinite(neighbour_whitening(vectors, np.arange(len(vectors)), dimensions=8)(vectors)).all()
