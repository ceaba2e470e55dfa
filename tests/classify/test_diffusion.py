import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from naghma.classify import head
from naghma.classify.cross_validation import balanced_sample
from naghma.classify.diffusion import affinity, diffuse
from naghma.classify.neighbours import nearest
from naghma.classify.propagation import Graph
from naghma.classify.scores import one_hot, unit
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
    return affinity(nearest(vectors, k, recording_ids=np.arange(len(vectors)), own_edges=0), gamma=gamma)


@given(st.integers(1, 40), st.integers(1, 45), st.sampled_from([1, 2, 3.0]))
def test_the_affinity_is_the_papers(nodes, k, gamma):
    vectors = unit(np.random.default_rng(nodes).normal(size=(nodes, 6)))
    np.testing.assert_allclose(sparse_graph(vectors, k, gamma).toarray(), dense_graph(vectors, k, gamma), atol=1e-4)


@given(st.integers(2, 80), st.integers(1, 12), st.sampled_from([0, 0.5, 0.9, 0.99]), st.integers(1, 5))
def test_the_solver_equals_the_closed_form(nodes, k, alpha, classes):
    rng = np.random.default_rng(nodes)
    vectors = unit(rng.normal(size=(nodes, 6)))
    # The last class has no seed.
    seeds = one_hot(np.where(rng.random(nodes) < 0.3, rng.integers(classes, size=nodes), -1), classes + 1)
    expected = np.linalg.solve(np.eye(nodes) - alpha * dense_graph(vectors, k, 3), seeds)
    found = diffuse(sparse_graph(vectors, k, 3), seeds, alpha=alpha, tolerance=1e-6, iterations=500)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)
    assert not found[expected == 0].any()


def test_the_published_settings_give_the_published_scores():
    rng = np.random.default_rng(0)
    vectors, labels = unit(rng.normal(size=(120, 6))), np.array([0] * 9 + [1] * 3 + [2] + [-1] * 107)
    seeds = one_hot(labels, 3) / [9, 3, 1]
    mass = np.linalg.solve(np.eye(120) - 0.99 * dense_graph(vectors, 50, 3), seeds)
    settings = Spreading(k=50, own_edges=50, gamma=3, alpha=0.99, tolerance=1e-6, balance=False, probe_share=0)
    found = Graph(vectors, np.arange(120), settings).fit(labels, 3).scores
    np.testing.assert_allclose(found, mass / mass.sum(axis=1, keepdims=True), atol=1e-4)


def test_seeds_are_balanced_by_recording_and_by_class():
    labels, recording_ids = np.array([0, 0, 0, 0, 1, -1]), np.array([0, 0, 0, 1, 2, 3])
    np.testing.assert_allclose(head.label_weights(labels, recording_ids, by_class=0), [1 / 3] * 3 + [1, 1, 0])
    np.testing.assert_allclose(head.label_weights(labels, recording_ids, by_class=1), [0.25] * 3 + [0.75, 1.5, 0])


def test_the_head_is_scikit_learns_discriminant_and_weights_stand_for_repeats():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3
    vectors = ((rng.normal(size=(300, 4)) + np.eye(4)[labels]) @ rng.normal(size=(4, 4))).astype(np.float32)
    weights = rng.integers(1, 4, 300)
    ours = head.fit_head(vectors, labels, weights, 4, shrinkage=1e-6)(vectors)
    peer = LinearDiscriminantAnalysis(priors=[1 / 3] * 3).fit(vectors.repeat(weights, axis=0), labels.repeat(weights))
    assert (ours.argmax(axis=1) == peer.predict(vectors)).all()
    assert not ours[:, 3].any()


def test_the_classifier_scores_a_node_as_the_graph_did():
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 4
    vectors = unit(np.eye(16)[truth] + 0.4 * rng.normal(size=(400, 16)))
    fit = Graph(vectors, np.arange(400), Spreading()).fit(np.where(np.arange(400) < 20, truth, -1), 4)
    assert np.abs(fit.classifier(vectors) - fit.scores)[20:].mean() < 0.01


def test_a_balanced_sample_keeps_rare_classes_whole():
    labels = np.repeat([0, 1, 2, -1], [100, 3, 50, 9])
    assert np.bincount(labels[balanced_sample(labels, 23, np.random.default_rng(0))]).tolist() == [10, 3, 10]


def test_each_class_gives_its_most_certain_share():
    first = np.array([0.1, 0.9, 0.6, 0.8, 0.7, 0.45, 0.3])
    scores = np.vstack([np.stack([first, 1 - first], axis=1), [0, 0]])
    labels = np.array([0, *[-1] * 7])
    assert head.most_certain(scores, labels, 0.5).tolist() == [0, 0, -1, 0, -1, -1, 1, -1]
    assert head.most_certain(scores, labels, 1).tolist() == [0, 0, 0, 0, 0, 1, 1, -1]
