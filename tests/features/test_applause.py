import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from naghma.datasets.demo.playing import play_tabla
from naghma.features.applause import applause_scores, find_applause
from naghma.features.extract import extract_samples, from_pitch
from naghma.settings.features import Features as Settings
from tests.features.sounds import RATE, applause, play, talk


def found_in(*parts, speech="default"):
    samples = np.concatenate([0.1 * part / (part.std() + 1e-9) for part in parts]).astype(np.float32)
    return find_applause(extract_samples(samples, Settings(pretrained="none", speech=speech)))


def noise(seconds):
    return np.random.default_rng(0).normal(size=seconds * RATE)


def cymbal_roll(seconds):
    rng, time_s = np.random.default_rng(0), np.arange(seconds * RATE) / RATE
    ring = sum(np.sin(2 * np.pi * hz * time_s + hz) * rng.lognormal() for hz in rng.uniform(300, 7500, 120))
    return (ring + 3 * noise(seconds)) * np.exp(-3 * (time_s % 0.2)) * (1 + time_s)


@pytest.mark.parametrize("people", [8, 40, 400])
def test_applause_is_found_between_two_pieces(people):
    found = found_in(play("reed", 4, 0), applause(6, people=people), play("reed", 4, 1))
    assert np.flatnonzero(found).tolist() == [4, 5, 6, 7, 8, 9]


def test_applause_is_found_over_a_drone_that_goes_on():
    claps, drone = applause(6), play("reed", 6, 0)
    assert found_in(claps / claps.std() + 0.15 * drone / drone.std()).all()


@pytest.mark.parametrize(
    "sound",
    [
        lambda: play_tabla(62, 0.12, 8, np.random.default_rng(0)),
        lambda: play("drum", 8, 0),
        lambda: play("bell", 8, 0),
        lambda: cymbal_roll(8),
        lambda: noise(8),
        lambda: signal.lfilter([1], [1, -0.9], noise(8)),
        lambda: signal.sosfilt(signal.butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), noise(8)),
        lambda: talk(8),
        lambda: np.zeros(8 * RATE),
    ],
    ids=["tabla", "snare", "bell", "cymbal", "hiss", "rumble", "telephone hiss", "speech", "silence"],
)
def test_other_noises_are_not_applause(sound):
    assert not found_in(play("reed", 3, 0), sound(), play("reed", 3, 1)).any()


def test_nothing_is_applause_with_the_filter_off_or_in_a_pitch_track():
    assert found_in(applause(4), speech="off").tolist() == [False] * 4
    assert find_applause(from_pitch(np.full(100, 220.0))).tolist() == [False] * 2


@given(st.integers(0, 3 * RATE), st.sampled_from([1e-3, 1, 30]))
def test_one_score_a_started_second_whatever_the_level(length, gain):
    samples = applause(3, people=5)[:length]
    scores = applause_scores(gain * samples)
    assert scores.shape == (np.ceil(length / RATE),)
    np.testing.assert_allclose(scores, applause_scores(samples), atol=1e-3)
