from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.classify import neighbours
from naghma.classify.scores import unit
from naghma.errors import InputError
from naghma.labelling import search
from naghma.labelling.search import PassageIndex


def index_of(recordings, pieces=None):
    """Recordings named `0`, `1` and so on, each a (chunks, dimensions) array of chunks of 5 s."""
    sizes = np.array([len(own) for own in recordings])
    starts = 5 * np.concatenate([np.arange(size) for size in sizes])
    chunks = {"recording": np.arange(len(sizes)).repeat(sizes), "start_s": starts, "end_s": starts + 5, "music_s": 5}
    table = pd.DataFrame({"file": map(str, range(len(sizes))), "duration_s": np.maximum(5.0 * sizes - 0.5, 1)})
    return PassageIndex(
        table,
        pd.DataFrame(chunks).assign(piece=chunks["recording"] if pieces is None else pieces),
        unit(np.concatenate(recordings)),
    )


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8), st.integers(1, 6), st.integers(1, 9))
def test_the_results_are_those_of_trying_every_passage(sizes, length, top):
    rng = np.random.default_rng(0)
    recordings = [unit(rng.normal(size=(size, 6))) for size in [length, *sizes]]

    def best_passages(vector):
        found = []
        for number, own in enumerate(recordings):
            if number and (count := min(length, len(own))):
                sums = [own[first : first + count].sum(axis=0) for first in range(len(own) - count + 1)]
                first = np.argmax(sums @ vector)
                found.append((str(number), 5 * first, unit(sums[first])))
        return found

    query = unit(recordings[0][:-1].sum(axis=0) + 0.9 * recordings[0][-1])
    nearest = sorted((mean for *_, mean in best_passages(query)), key=lambda mean: -mean @ query)[:3]
    expanded = unit(query + sum(max(mean @ query, 0) * mean for mean in nearest))
    expected = [(max(mean @ query, mean @ expanded), *place) for *place, mean in best_passages(expanded)]
    expected = sorted(expected, reverse=True)[:top]
    found = index_of(recordings).like("0", top=top)
    assert list(zip(found["file"], found["start_s"], strict=True)) == [row[1:] for row in expected]
    assert found["score"].tolist() == pytest.approx([row[0] for row in expected], abs=1e-5)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_long_tapes_do_not_crowd_out_the_other_results(monkeypatch, platform):
    monkeypatch.setattr(search, "_FEWEST_CHUNKS", 1)
    monkeypatch.setattr(search, "_SPARE_PASSAGES", 0)
    monkeypatch.setattr(neighbours, "sys", SimpleNamespace(platform=platform))
    tapes = [np.tile([np.cos(angle), np.sin(angle)], (100, 1)) for angle in (0, 0.9, 0.7, 0.1, 0.5, 0.3)]
    assert index_of(tapes).like("0", 0, 5, top=3)["file"].sort_values().tolist() == ["3", "4", "5"]


def test_a_passage_is_found_inside_a_tape_and_ends_with_it():
    first, second = np.eye(2)
    index = index_of([[first, second, second], [first] * 7 + [second] * 2])
    assert index.like("0", 5, 15).to_numpy().tolist() == [["1", 35, 44.5, 1]]


@pytest.mark.parametrize(
    ("passage", "message"),
    [
        (("0", 10), "starts at 0:10, but '0' lasts 0:10"),
        (("0", 5, 8), "'0' has no music to search by from 0:05 to 0:08"),
        (("1",), "'1' has no music to search by$"),
        (("2",), "no recording that could be read is named '2'"),
    ],
)
def test_a_query_without_a_vector_is_refused(passage, message):
    with pytest.raises(InputError, match=message):
        index_of([[[1, 0], [0, 0]], np.zeros((0, 2))]).like(*passage)


def test_a_result_lies_within_one_piece():
    other, wanted = np.eye(2)
    index = index_of([np.array([other] * 4 + [wanted] * 3)], pieces=[0] * 4 + [1] * 3)
    assert index.nearest(wanted, 25, top=1).loc[0, ["start_s", "end_s"]].tolist() == [20, 34.5]
