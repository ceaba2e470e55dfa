import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.classify import neighbours
from naghma.classify.neighbours import nearest
from naghma.classify.scores import unit


def brute_force(vectors, k, recording_ids, own_edges):
    """Each node's best cosines, taking others in order and passing over those that the cap bars."""
    best = []
    for node, cosines in enumerate(vectors @ vectors.T):
        others = [other for other in np.argsort(-cosines) if other != node]
        barred = set([other for other in others if recording_ids[other] == recording_ids[node]][own_edges:])
        best.append([cosines[other] for other in others if other not in barred][:k])
    return best


def check(vectors, k, recording_ids, own_edges):
    found = nearest(vectors, k, recording_ids=recording_ids, own_edges=own_edges)
    assert found.indices.shape == found.cosines.shape == (len(vectors), k)
    for node, expected in enumerate(brute_force(vectors, k, recording_ids, own_edges)):
        real, rest = np.split(found.indices[node], [len(expected)])
        assert (rest == -1).all()
        assert len(set(real) - {node, -1}) == len(real)
        assert (recording_ids[real] == recording_ids[node]).sum() <= own_edges
        np.testing.assert_allclose(vectors[real] @ vectors[node], expected, atol=1e-5)
        np.testing.assert_allclose(found.cosines[node], [*expected, *[0] * len(rest)], atol=1e-5)


@given(st.integers(1, 40), st.integers(1, 45), st.integers(1, 12), st.integers(0, 5), st.integers(1, 40))
def test_neighbours_equal_brute_force(nodes, k, length, own_edges, distinct):
    rng = np.random.default_rng(nodes)
    vectors = unit(rng.normal(size=(distinct, 5)))[rng.integers(distinct, size=nodes)]
    check(vectors, k, 7 * (rng.permutation(nodes) // length), own_edges)


@pytest.mark.parametrize(("k", "own_edges"), [(5, 0), (5, 2), (5, 5), (40, 30), (200, 1)])
def test_long_recordings_still_have_neighbours_elsewhere(k, own_edges):
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.repeat(np.arange(6), [90, 26, 25, 24, 3, 1]))
    check(unit(rng.normal(size=(6, 8))[ids] + 0.05 * rng.normal(size=(len(ids), 8))), k, ids, own_edges)


def test_the_approximate_search_finds_nearly_all(monkeypatch):
    rng = np.random.default_rng(0)
    recording_ids = np.concatenate([np.arange(5000) // 10, np.full(1000, 500)])
    centres = rng.normal(size=(30, 16))[rng.integers(30, size=501)] + 0.3 * rng.normal(size=(501, 16))
    vectors = unit(centres[recording_ids] + 0.1 * rng.normal(size=(len(recording_ids), 16)))
    exact = nearest(vectors, 10, recording_ids=recording_ids, own_edges=1)
    monkeypatch.setattr(neighbours, "EXACT_NODES", 1000)
    found = nearest(vectors, 10, recording_ids=recording_ids, own_edges=1)
    assert (exact.indices[:, :, None] == found.indices[:, None]).any(axis=2).mean() > 0.95
    assert ((recording_ids[found.indices] == recording_ids[:, None]) & (found.indices >= 0)).sum(axis=1).max() == 1
    assert not (found.indices == np.arange(len(recording_ids))[:, None]).any()


def test_on_macos_faiss_stays_out_of_the_process_that_has_torch(monkeypatch):
    vectors, recording_ids = unit(np.random.default_rng(0).normal(size=(600, 4))), np.arange(600) // 3
    monkeypatch.setattr(neighbours, "EXACT_NODES", 100)
    monkeypatch.setattr(neighbours, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "faiss", None)
    check(vectors, 3, recording_ids, 1)
