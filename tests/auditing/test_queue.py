import numpy as np

from naghma.auditing import queue
from tests.auditing.archives import clouds


def test_picks_equal_a_search_that_refits_every_time():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(30, 12))
    covariance, weights = factors @ factors.T / 12, rng.uniform(0.1, 1, 30)

    def variance_left(rows):
        inner = covariance[np.ix_(rows, rows)] + queue._NOISE * np.eye(len(rows))
        return weights @ np.diag(covariance - covariance[:, rows] @ np.linalg.solve(inner, covariance[rows]))

    picks = []
    for _ in range(6):
        gains = {row: -variance_left([*picks, row]) for row in range(30)}
        picks.append(max(set(gains) - set(picks), key=gains.get))
    assert queue._greedy(covariance, weights, 6).tolist() == picks


def test_each_unlabelled_cluster_is_asked_about_once_before_any_twice(monkeypatch):
    monkeypatch.setattr(queue, "_MOST_CANDIDATES", 100)
    truth = np.arange(150) % 6
    labels = np.where(np.arange(150) < 2, truth, -1)
    picks = queue.propose(clouds(truth, spread=0.3), labels, np.zeros((150, 2)), count=4, rng=np.random.default_rng(0))
    assert sorted(truth[picks]) == [2, 3, 4, 5]


def test_doubt_is_greatest_without_evidence():
    np.testing.assert_allclose(
        queue.doubt(np.array([[0, 0], [0.5, 0.5], [8 / 9, 1 / 9], [1, 0]])), [1, 1, 2 / 3, 0], atol=1e-6
    )
