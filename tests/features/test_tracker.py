import librosa
import numpy as np
import pytest
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st

import naghma
from naghma.datasets.demo import bank
from naghma.datasets.demo.playing import play_tabla
from naghma.features.tracker import track_block
from tests.features.tunes import cents_between, drone, sing

SCALE = 180 * 2 ** (np.array([0, 150, 300, 500, 700, 850, 1000, 1200, 850, 500, 150, -200]) / 1200)


@given(st.floats(70, 1400), st.sampled_from([20, 150]))
def test_a_steady_tone_is_found_far_finer_than_a_semitone(hz, frames):
    found = track_block(sing(np.full(frames, hz)))
    assert np.abs(cents_between(found[3:-3], hz)).max() < 10


def test_a_sine_is_not_taken_for_a_harmonic_of_something_lower():
    found = track_block(librosa.tone(523.0, sr=16000, duration=0.5))
    assert np.abs(cents_between(found[3:-3], 523)).max() < 10


def test_the_melody_is_followed_under_a_drone_as_loud_as_itself_and_drums():
    truth = np.repeat(SCALE, 25)
    lead = sing(truth)
    age = np.arange(len(lead)) % 5000 / 16000
    drums = np.random.default_rng(0).normal(size=len(lead)) * np.exp(-50 * age)
    mix = lead + drone(180, len(lead) / 16000) + drums * lead.std()
    assert np.mean(np.abs(cents_between(track_block(mix), truth)) < 25) > 0.9


def test_a_drone_between_phrases_is_not_melody():
    lead = sing(np.concatenate([np.repeat(SCALE, 15), np.zeros(100)]))
    assert not track_block(lead + 0.3 * drone(180, len(lead) / 16000))[-90:-5].any()


def test_loudness_does_not_matter():
    samples = sing(np.repeat(SCALE, 10))
    np.testing.assert_allclose(track_block(samples / 1024), track_block(samples), rtol=1e-4)


def test_silence_and_noise_are_unvoiced():
    assert not track_block(np.zeros(16000, np.float32)).any()
    assert np.mean(track_block(np.random.default_rng(0).normal(size=32000).astype(np.float32)) > 0) < 0.1


@given(st.integers(0, 2000))
def test_any_block_gives_one_finite_frame_for_each_hop_begun(length):
    found = track_block(np.random.default_rng(length).normal(size=length).astype(np.float32))
    assert found.shape == (int(np.ceil(length / 320)),)
    assert found.dtype == np.float32
    assert (found >= 0).all()


@pytest.mark.parametrize("name", ["flute", "violin", "sitar", "dulcimer", "nylon-guitar"])
def test_an_instrument_is_followed_over_a_drone(name):
    order = [2, 3, 4, 3, 5, 4, 2, 3, 5, 2, 4, 5]
    lead = soxr.resample(bank.notes(name)[order, :16000].ravel(), bank.OVERSAMPLING, 1)
    truth, under = np.repeat(librosa.midi_to_hz(bank.KEYS[order]), 25), drone(261.6, 6)
    found = track_block(lead + 0.4 * under * lead.std() / under.std())
    assert np.mean(np.abs(cents_between(found, truth)) < 50) > 0.85


def test_drums_over_a_drone_are_not_melody():
    drums = play_tabla(62, 0.25, 10, np.random.default_rng(0))
    assert np.mean(track_block(drums + drone(147, 10) * 4 * drums.std()) > 0) < 0.05


@pytest.mark.parametrize("rate", [8000, 22050, 44100.0, np.int32(96000)])
@pytest.mark.parametrize(
    "form",
    [
        lambda sound: sound.tolist(),
        lambda sound: sound.astype(float) * 1e300,
        lambda sound: torch.from_numpy(sound)[None],
        lambda sound: (30000 * np.stack([sound, 0 * sound], axis=1)).astype(np.int16),
        lambda sound: np.stack([sound, -sound]).astype(np.float16),
        lambda sound: (128 + 400 * sound).astype(np.uint8),
    ],
    ids=["list", "huge", "tensor", "channels last", "reversed channel", "unsigned"],
)
def test_any_form_of_audio_gives_the_same_seconds_and_pitches(rate, form):
    truth = np.repeat(SCALE[:4], 15)
    seconds, hz = naghma.track_pitch(form(soxr.resample(sing(truth), 16000, float(rate))), rate)
    np.testing.assert_allclose(seconds, np.arange(60) * 0.02)
    assert np.abs(cents_between(hz, truth)).reshape(4, 15)[:, 3:-3].max() < 10


def test_a_long_recording_keeps_its_times_across_blocks():
    truth = np.resize(np.repeat(SCALE, 20), 3111)
    seconds, hz = naghma.track_pitch(sing(truth), 16000)
    assert len(seconds) == len(hz) == len(truth)
    assert np.mean(np.abs(cents_between(hz, truth)) < 25) > 0.93


@pytest.mark.parametrize("samples", [[], np.zeros((0, 2)), [0.5], np.full(9000, 7, np.int16)])
def test_nothing_and_a_constant_have_no_pitch(samples):
    seconds, hz = naghma.track_pitch(samples, 16000)
    assert len(seconds) == len(hz) == np.ceil(len(samples) / 320)
    assert not hz.any()


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        ("song.wav", 16000, "read a file with soundfile.read"),
        (np.zeros(9, complex), 16000, "integers or floats, not complex128"),
        ([[0, 1], [0]], 16000, "an array of numbers"),
        (np.zeros((2, 2, 9)), 16000, r"not \(2, 2, 9\)"),
        (np.zeros((128, 300)), 16000, r"not \(128, 300\)"),
        (16000, np.zeros(9), r"not \(\)"),
        ([0, np.nan], 16000, "NaN or infinite"),
        (np.zeros(9), 44.1, "sample rate in Hz"),
        (np.zeros(9), np.nan, "sample rate in Hz"),
        (np.zeros(9), "16000", "sample rate in Hz"),
    ],
)
def test_what_is_not_audio_is_refused_with_its_fault(samples, rate, message):
    with pytest.raises(naghma.NaghmaError, match=message):
        naghma.track_pitch(samples, rate)
