import numpy as np
import pytest
from scipy.spatial.distance import cdist

from naghma.auditing import queue
from tests.auditing.archives import clouds


def test_picks_equal_a_search_that_scores_every_choice():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(32, 3))
    similarity, weights = -cdist(points, points), rng.uniform(0.1, 1, 30)
    picks = []
    for _ in range(10):
        totals = {row: weights @ similarity[[30, 31, *picks, row], :30].max(axis=0) for row in range(30)}
        picks.append(max(set(totals) - set(picks), key=totals.get))
    assert queue._greedy(similarity[:30, :30], similarity[30:, :30].max(axis=0), weights, 10).tolist() == picks


@pytest.mark.parametrize("size", [0, 1, 2, 5])
def test_few_or_equal_passages_are_each_proposed_once(size):
    vectors, labels = np.full((size, 4), 0.5, np.float32), np.full(size, -1)
    picks = queue.propose(vectors, 0 * labels, labels, np.ones(size), count=9, rng=np.random.default_rng(0))
    assert sorted(picks) == list(range(size))


def test_each_unlabelled_cluster_is_asked_about_once_before_any_twice(monkeypatch):
    monkeypatch.setattr(queue, "_MOST_CANDIDATES", 100)
    truth = np.arange(150) % 6
    labels = np.where(np.arange(150) < 2, truth, -1)
    vectors = clouds(truth, spread=0.3)
    picks = queue.propose(vectors, np.arange(150), labels, np.ones(150), count=4, rng=np.random.default_rng(0))
    assert sorted(truth[picks]) == [2, 3, 4, 5]


def test_doubt_is_greatest_without_evidence():
    one_class = np.array([[0, 0], [0.5, 0.5], [8 / 9, 1 / 9], [1, 0]])
    np.testing.assert_allclose(queue.doubt(one_class, lists=False), [1, 1, 2 / 3, 0], atol=1e-6)
    lists = np.array([[0, 0], [1, 0.5], [1, 1 / 9], [1, 1]])
    np.testing.assert_allclose(queue.doubt(lists, lists=True), [1, 1, 2 / 3, 0], atol=1e-6)


def test_two_instruments_that_surely_play_are_no_reason_for_doubt():
    def reason(*scores):
        return queue.reason(np.array(scores), ["tabla", "voice"], novel=False, lists=True)

    assert reason(0.99, 0.98).startswith("it is typical")
    assert reason(0.99, 0.4).startswith("it is not clear whether voice plays")
