import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.errors import AudioError
from naghma.features.pitch import PITCH_RATE, read_pitch_track, track_pitch
from tests.features.tunes import cents_between, drone, sing

SCALE = 180 * 2 ** (np.array([0, 150, 300, 500, 700, 850, 1000, 1200, 850, 500, 150, -200]) / 1200)


@given(st.floats(70, 1400), st.sampled_from([20, 150]))
def test_a_steady_tone_is_found_far_finer_than_a_semitone(hz, frames):
    found = track_pitch(sing(np.full(frames, hz)))
    assert np.abs(cents_between(found[3:-3], hz)).max() < 10


def test_a_sine_is_not_taken_for_a_harmonic_of_something_lower():
    found = track_pitch(librosa.tone(523.0, sr=16000, duration=0.5))
    assert np.abs(cents_between(found[3:-3], 523)).max() < 10


def test_the_melody_is_followed_under_a_drone_as_loud_as_itself_and_drums():
    truth = np.repeat(SCALE, 25)
    lead = sing(truth)
    age = np.arange(len(lead)) % 5000 / 16000
    drums = np.random.default_rng(0).normal(size=len(lead)) * np.exp(-50 * age)
    mix = lead + drone(180, len(lead) / 16000) + drums * lead.std()
    assert np.mean(np.abs(cents_between(track_pitch(mix), truth)) < 25) > 0.9


def test_a_drone_between_phrases_is_not_melody():
    lead = sing(np.concatenate([np.repeat(SCALE, 15), np.zeros(100)]))
    assert not track_pitch(lead + 0.3 * drone(180, len(lead) / 16000))[-90:-5].any()


def test_loudness_does_not_matter():
    samples = sing(np.repeat(SCALE, 10))
    np.testing.assert_allclose(track_pitch(samples / 1024), track_pitch(samples), rtol=1e-4)


def test_silence_and_noise_are_unvoiced():
    assert not track_pitch(np.zeros(16000, np.float32)).any()
    assert np.mean(track_pitch(np.random.default_rng(0).normal(size=32000).astype(np.float32)) > 0) < 0.1


@given(st.integers(0, 2000))
def test_any_block_gives_one_finite_frame_for_each_hop_begun(length):
    found = track_pitch(np.random.default_rng(length).normal(size=length).astype(np.float32))
    assert found.shape == (int(np.ceil(length / 320)),)
    assert found.dtype == np.float32
    assert (found >= 0).all()


@pytest.mark.parametrize("hop", [0.0029, 0.01, 0.023, 0.1])
@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("", "{}\t{}\n"),
        ("", " {}  {}\r\n"),
        ("\ufefftime,frequency,confidence\n", "{},{},0.9\n"),
        ("# a\n", "{}; {}\n"),
    ],
)
def test_a_pitch_file_is_read_onto_the_grid(tmp_path, hop, heading, row):
    path = tmp_path / "a.pitch"
    path.write_text(heading + "".join(row.format(s, 200 + 100 * s) for s in np.arange(0, 2, hop)), encoding="utf-8")
    found = read_pitch_track(path)
    assert abs(len(found) - 2 * PITCH_RATE) <= 1 + hop * PITCH_RATE
    np.testing.assert_allclose(found, 200 + 100 * np.arange(len(found)) / PITCH_RATE, atol=51 * hop)


def test_gaps_and_values_that_are_not_pitches_are_unvoiced(tmp_path):
    path = tmp_path / "a.pitch"
    path.write_text("0,\n0.02,-220\n0.04,nan\n0.06,inf\n0.08,220\n0.1,221\n0.2,330\n")
    assert read_pitch_track(path).tolist() == [0, 0, 0, 0, 220, 221, 0, 0, 0, 0, 330]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "fewer than two rows"),
        (b"0 220\n", "fewer than two rows"),
        (b"0 220\n0.01 high\n", "two numbers"),
        (b"\xff\xfb\x90\x00" * 50, "two numbers"),
        (b"0\n0\n220.1\n220.4\n", "two numbers"),
        (b"0 220\n0.02 220\n0.01 220\n", "backwards at row 3"),
        (b"0 220\n10 220\n20 220\n", "not seconds"),
        (b"0 220\n0.01 220\n0.02 220\n1e12 220\n", "not seconds"),
    ],
)
def test_a_bad_pitch_file_is_refused_with_its_fault(tmp_path, content, message):
    (tmp_path / "a.pitch").write_bytes(content)
    with pytest.raises(AudioError, match=message):
        read_pitch_track(tmp_path / "a.pitch")


def test_a_missing_pitch_file_is_refused(tmp_path):
    with pytest.raises(AudioError, match="cannot be opened"):
        read_pitch_track(tmp_path / "a.pitch")
