from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.features.drone import measure_drone
from naghma.features.extract import from_pitch
from naghma.features.pieces import find_pieces, find_scraps
from naghma.features.stored import Features
from tests.features.tunes import SCALES, drone, improvise

NO_TONICS = np.empty((0, 3))


def masks(marks):
    """A letter a second: m is music, s is speech, . is the quiet of a room and _ is dead silence."""
    marks = np.array(list(marks))
    return marks == "m", marks == "s", np.select([marks == ".", marks == "_"], [-70, -170], -20)


def pieces_of(marks, tonics=NO_TONICS):
    music, speech, loudness_db = masks(marks)
    features = Features(len(marks), loudness_db, speech, bins=0, textures=np.ones(len(marks)))
    return find_pieces(features, music, speech, tonics)


def tune(scale, tonic_hz, seconds=120, seed=0):
    return improvise(SCALES[scale], tonic_hz, seconds, np.random.default_rng(seed))


def starts_in(*tunes, tonics=NO_TONICS, **more):
    features = replace(from_pitch(np.concatenate(tunes)), **more)
    music = features.loudness_db == 0
    return [start for start, *_ in find_pieces(features, music, np.zeros_like(music), np.array(tonics))]


@pytest.mark.parametrize(
    ("between", "parted"),
    [("sss", True), ("ss", False), ("......", True), (".....", False), ("____", True), (".___.", False)],
)
def test_what_parts_two_pieces(between, parted):
    end = 20 + len(between)
    expected = [(0, 10), (end - 10, end)] if parted else [(0, end)]
    assert [piece[:2] for piece in pieces_of("m" * 10 + between + "m" * 10)] == expected


def test_a_short_clip_is_one_piece_and_a_stray_sound_joins_the_nearer():
    assert len(pieces_of("mmm" + "_" * 10 + "mmm")) == 1
    assert [piece[:2] for piece in pieces_of("m" * 10 + "_" * 20 + "m" + "_" * 9 + "m" * 10)] == [(0, 10), (30, 50)]


def test_a_scrap_of_sound_belongs_to_the_speech_beside_it_unless_it_is_all_the_music():
    assert np.flatnonzero(find_scraps(*masks("m" * 20 + "sssmm.sss")[:2])).tolist() == [23, 24]
    assert not find_scraps(*masks("sssmmm")[:2]).any()


def test_a_given_tonic_starts_a_piece_where_it_changes():
    assert pieces_of("m" * 30, np.array([[0, 10, 140], [20, np.inf, 200]])) == [(0, 20, 140), (20, 30, 200)]


@given(st.lists(st.tuples(st.sampled_from("ms._"), st.integers(1, 12)), min_size=1, max_size=12))
def test_pieces_hold_all_the_music_in_order_and_no_announcement(runs):
    marks = "".join(mark * length for mark, length in runs)
    pieces = [piece[:2] for piece in pieces_of(marks)]
    assert sum(marks[start:end].count("m") for start, end in pieces) == marks.count("m")
    assert all(first[1] <= second[0] for first, second in pairwise(pieces))
    for start, end in pieces:
        assert marks[start] == marks[end - 1] == "m"
        assert all(len(list(run)) < 3 for mark, run in groupby(marks[start:end]) if mark == "s")


def test_a_change_of_tonic_is_found_with_no_gap_and_a_long_performance_stays_whole():
    assert starts_in(tune("shur", 200), tune("shur", 245), tune("bhupali", 170)) == pytest.approx([0, 120, 240], abs=3)
    assert starts_in(tune("shur", 200, 300), np.zeros(10 * 50), tune("shur", 200, 300, seed=1)) == [0]


def test_one_given_tonic_overrules_a_change_in_the_melody():
    assert starts_in(tune("shur", 200), tune("shur", 245), tonics=[[0, np.inf, 200]]) == [0]


def test_the_drone_decides_between_a_new_tonic_and_a_new_scale():
    tunes = tune("bhupali", 200), tune("bhupali", 200 * 2 ** (2 / 12))
    same, moved = (np.repeat([measure_drone(drone(hz, 5))[0] for hz in (200, new)], 4, axis=0) for new in (200, 224.5))
    assert starts_in(*tunes, drone=same) == [0]
    assert starts_in(*tunes, drone=moved) == pytest.approx([0, 120], abs=5)
