import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.features.description import PART_WEIGHTS, describe, phrases
from naghma.features.drone import measure_drone
from naghma.features.melody import Melody, melodic_seconds
from naghma.features.tonic import closing_cue, drone_cue, estimate_tonic
from naghma.features.tracker import track_block
from tests.features.tunes import SCALES, cents_off, drone, improvise, sing

TUNE = improvise(SCALES["shur"], 200, 60, np.random.default_rng(0))
LANDMARKS = phrases(Melody.of(TUNE), 4)


@given(st.floats(0.3, 3))
def test_transposing_changes_only_the_reference(ratio):
    plain, moved = Melody.of(TUNE), Melody.of(TUNE * ratio)
    assert np.mean(moved.steps == plain.steps) > 0.99
    assert moved.reference_hz == pytest.approx(plain.reference_hz * ratio)


def test_only_voiced_frames_of_music_are_melody():
    pitch_hz = np.repeat([100.0, 0, 200, 300], [75, 25, 50, 50])
    melody = Melody.of(pitch_hz, np.array([True, True, False, True]))
    assert melody.frames.tolist() == [*range(75), *range(150, 200)]
    assert melody.during(1, 3).frames.tolist() == list(range(50, 75))


def test_the_surface_counts_each_pitch_with_the_interval_that_follows():
    melody = Melody.of(np.repeat([200.0, 300], [30, 10]))
    surface = melody.surface(5)
    assert (surface[0, 0], surface[70, 0], surface[0, 70], surface.sum()) == (25, 5, 5, 35)


def test_notes_forget_their_lengths():
    assert Melody.of(np.repeat([200.0, 300, 400, 200], [90, 12, 30, 20])).notes().steps.tolist() == [0, 70, 120, 0]


@given(st.lists(st.floats(20, 8000), min_size=1, max_size=60))
def test_any_melody_has_a_finite_description(pitches):
    parts = describe(Melody.of(np.array(pitches)), LANDMARKS, phrase_s=4, delay_s=0.4)
    assert len(parts) == len(PART_WEIGHTS)
    assert all(np.linalg.norm(part) < 1.001 for part in parts)


def test_one_cue_takes_the_closing_note_and_the_other_the_held_fifth():
    swing = 80 * np.sin(np.arange(150) / 2)
    phrase = np.concatenate([np.zeros(40), 200 + swing, 400 + swing, np.full(40, 700), 900 + swing, np.full(20, 1200)])
    pitch_hz = 200 * 2 ** (np.append(np.tile(phrase, 8), np.full(100, 400)) / 1200)
    melody = Melody.of(pitch_hz)
    assert cents_off(melody.tonic_hz(closing_cue(melody).argmax()), 200 * 2 ** (400 / 1200)) < 15
    assert cents_off(estimate_tonic(pitch_hz), 200) < 15


def test_a_drum_solo_or_a_drone_alone_is_no_melody():
    strokes = np.where(np.arange(1500) % 150 < 3, 300, 0)
    melodic = melodic_seconds(
        np.concatenate([TUNE[:1500], strokes, np.full(1500, 200), TUNE[1500:]]), np.ones(120, bool)
    )
    assert melodic.tolist() == np.repeat([True, False, False, True], 30).tolist()


def test_ornaments_count_moves_and_not_held_notes_or_leaps():
    def ornaments(cents):
        return describe(Melody.of(200 * 2 ** (cents / 1200)), LANDMARKS, phrase_s=4, delay_s=0.4)[-2:]

    assert all(part.any() for part in ornaments(100 * np.sin(np.arange(500) / 3)))
    assert not any(part.any() for part in ornaments(np.repeat([0, 700, 0, 1200], 100)))


@pytest.mark.parametrize("tonic_hz", [139.0, 233.0])
def test_a_drone_gives_the_tonic_of_an_excerpt_that_dwells_elsewhere(tonic_hz):
    pitch_hz = tonic_hz * 2 ** (np.repeat([200, 700, 900, 0, 200, 400, 900, 200], 40) / 1200)
    samples = sing(pitch_hz) + 0.4 * drone(tonic_hz, 6.4)
    assert cents_off(estimate_tonic(track_block(samples)), tonic_hz) > 100
    assert cents_off(estimate_tonic(track_block(samples), measure_drone(samples)), tonic_hz) < 15


def test_a_drone_rules_tonics_out_and_a_solo_does_not():
    solo = sing(TUNE[:500])
    assert drone_cue(Melody.of(TUNE), measure_drone(solo)).min() > 0.1
    assert drone_cue(Melody.of(TUNE), measure_drone(solo + 0.4 * drone(200, 10))).min() < 0.001


def test_silence_has_no_drone_and_no_tonic():
    assert not measure_drone(np.zeros(6 * 16000, np.float32)).any()
    assert not measure_drone(np.ones(3, np.float32)).any()
    assert np.isnan(estimate_tonic(np.zeros(100)))
