import subprocess
import sys
from importlib.metadata import distribution

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from naghma.datasets.demo import bank
from naghma.features import speech
from naghma.features.speech import SPEECH_RATE, find_speech, speech_scores
from naghma.features.voice_activity import voice_probabilities


@pytest.fixture(scope="module")
def talk():
    return np.concatenate(bank.sentences()[:3])


def sing(note_s, vibrato_cents):
    """Eight seconds of a scale on the vowel "a": a pulse train through three formants."""
    time_s = np.arange(8 * SPEECH_RATE) / SPEECH_RATE
    cents = np.array([0, 200, 400, 500, 700, 500, 400, 200])[(time_s / note_s).astype(int) % 8]
    hz = 180 * 2 ** ((cents + vibrato_cents * np.sin(2 * np.pi * 6 * time_s)) / 1200)
    phase = 2 * np.pi * np.cumsum(hz) / SPEECH_RATE
    source = sum(np.sin(partial * phase) / partial for partial in range(1, 20))
    vowel = sum(signal.lfilter(*signal.iirpeak(hz, 6, SPEECH_RATE), source) for hz in (700, 1200, 2600))
    return (0.1 * vowel / vowel.std()).astype(np.float32)


def marks(text):
    return np.array([{"#": 1, "+": 0.4, ".": 0}[mark] for mark in text], np.float32)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_network_equals_the_packages_own(talk):
    theirs = torch.jit.load(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")))
    clip = talk[:50_001]
    with torch.inference_mode():
        expected = theirs.audio_forward(torch.from_numpy(clip)[None], SPEECH_RATE)[0]
    np.testing.assert_allclose(voice_probabilities(clip), expected, atol=1e-4)


@pytest.mark.parametrize("change", ["none", "noise", "telephone", "faint", "music"])
def test_speech_is_found(talk, change):
    changed = {
        "none": lambda: talk,
        "noise": lambda: talk + np.random.default_rng(0).normal(0, talk.std() / 3, len(talk)),
        "telephone": lambda: signal.lfilter(*signal.butter(3, (300, 3400), "bandpass", fs=SPEECH_RATE), talk),
        "faint": lambda: talk / 30,
        "music": lambda: talk + np.resize(sing(1, 0), len(talk)) * talk.std() * 1.5,
    }[change]()
    assert find_speech(speech_scores(changed.astype(np.float32))).all()


@pytest.mark.parametrize(("note_s", "vibrato_cents"), [(1, 0), (1, 80), (0.25, 30)])
def test_singing_is_kept_even_when_the_network_hears_a_voice(monkeypatch, talk, note_s, vibrato_cents):
    monkeypatch.setattr(speech, "voice_probabilities", lambda samples: np.ones(-(-len(samples) // 512), np.float32))
    assert speech_scores(sing(note_s, vibrato_cents)).max() < 0.1
    assert find_speech(speech_scores(talk)).all()


@pytest.mark.parametrize("note_s", [0.25, 0.4])
def test_staccato_is_kept_even_when_the_network_hears_a_voice(monkeypatch, note_s):
    monkeypatch.setattr(speech, "voice_probabilities", lambda samples: np.ones(-(-len(samples) // 512), np.float32))
    notes = sing(note_s, 0)
    swell = np.sin(np.pi * np.minimum(np.arange(len(notes)) / SPEECH_RATE % note_s / 0.13, 1))
    assert speech_scores((notes * swell + np.random.default_rng(0).normal(0, 1e-4, len(notes))).astype("f")).max() < 0.1


def test_an_announcement_ends_where_the_music_starts(talk):
    found = find_speech(speech_scores(np.concatenate([talk[: 7 * SPEECH_RATE], sing(0.5, 30)])))
    assert found[:5].all()
    assert not found[8:].any()


@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_and_noise_are_not_speech(level):
    samples = np.random.default_rng(0).normal(0, level, 5 * SPEECH_RATE).astype(np.float32)
    assert not find_speech(speech_scores(samples)).any()


@given(st.integers(0, 4 * SPEECH_RATE) | st.sampled_from([SPEECH_RATE, 2 * SPEECH_RATE, 2 * SPEECH_RATE + 1]))
def test_one_score_a_started_second(talk, length):
    scores = speech_scores(talk[:length])
    assert scores.shape == (np.ceil(length / SPEECH_RATE),)
    assert scores.dtype == np.float32
    assert ((scores >= 0) & (scores <= 1)).all()


def test_a_block_does_not_depend_on_the_one_before(talk):
    first = speech_scores(talk[:40_000])
    speech_scores(sing(1, 0))
    np.testing.assert_array_equal(speech_scores(talk[:40_000]), first)


def test_threads_and_random_state_are_left_alone():
    script = """
import numpy, torch
torch.set_num_threads(2)
state = torch.get_rng_state()
from naghma.features.speech import speech_scores
speech_scores(numpy.zeros(16000, "float32"))
assert torch.get_num_threads() == 2 and torch.equal(state, torch.get_rng_state())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ("", ""),
        ("#", "#"),
        ("...#..#...", "...####..."),
        ("...##...##...", "...##...##..."),
        ("...#...", "......."),
        ("...+++...", "........."),
        ("...++++...", "...####..."),
        ("+++", "###"),
        ("..##...", "####..."),
        ("...##..", "...####"),
    ],
)
def test_passages(scores, expected):
    np.testing.assert_array_equal(find_speech(marks(scores)), marks(expected).astype(bool))


@given(st.text("#+.", max_size=40))
def test_passages_keep_clear_speech_and_read_the_same_backwards(text):
    scores = marks(text)
    found = find_speech(scores)
    assert found[1:][(scores[1:] == 1) & (scores[:-1] == 1)].all()
    np.testing.assert_array_equal(find_speech(scores[::-1]), found[::-1])
