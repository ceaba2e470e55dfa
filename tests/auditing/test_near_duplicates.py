import av
import numpy as np
import pytest
import soxr

from naghma.auditing.copies import re_encoded
from naghma.auditing.near_duplicates import same_audio
from naghma.features.decode import stream
from naghma.features.extract import extract_samples
from naghma.settings.features import Features
from tests.auditing.archives import NOTHING, features_of

RATE = 16000
SETTINGS = Features(speech="off", pretrained="none", sample_rate=RATE)


def take(seed, seconds=1.5):
    """One plucked note. Takes differ in their noise and in the wavering of each partial."""
    rng, times = np.random.default_rng(seed), np.arange(int(seconds * RATE)) / RATE
    knots = np.arange(0, seconds + 1, 0.1)
    partials = (
        np.interp(times, knots, rng.uniform(0.7, 1, len(knots))) * np.sin(2 * np.pi * 220 * n * times) / n
        for n in range(1, 12)
    )
    return (0.2 * (sum(partials) + 0.05 * rng.normal(size=len(times))) * np.exp(-(times % 2))).astype(np.float32)


def heard(samples):
    return extract_samples(samples, SETTINGS)


def through_codec(samples, path, codec, rate):
    frame = av.AudioFrame.from_ndarray(soxr.resample(samples, RATE, rate)[None], format="flt", layout="mono")
    frame.sample_rate = rate
    with av.open(path, "w") as container:
        track = container.add_stream(codec, rate=rate, layout="mono")
        track.bit_rate = 64_000
        container.mux(track.encode(frame) + track.encode(None))
    return np.concatenate(list(stream(path, rate=RATE)))


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.mp3", "libmp3lame", 22050),
        ("a.aac", "aac", 44100),
        ("a.opus", "libopus", 48000),
        ("a.wav", "pcm_s16le", 8000),
    ],
)
def test_a_copy_is_found_among_other_takes_of_the_note(tmp_path, name, codec, rate):
    recordings = {f"take {seed}": heard(take(seed)) for seed in range(4)}
    recordings["copy"] = heard(through_codec(0.3 * take(2), tmp_path / name, codec, rate))
    assert re_encoded(list(recordings), recordings.get) == [("take 2", "copy")]


def test_a_shared_opening_or_an_excerpt_is_not_a_copy():
    whole = take(0, 24)
    assert same_audio(heard(whole), heard(np.pad(whole, (700, 0))))
    assert not same_audio(heard(whole), heard(np.r_[whole[: 16 * RATE], take(1, 8)]))
    assert not same_audio(heard(whole), heard(whole[: 20 * RATE]))


def test_pitch_tracks_are_copies_only_note_for_note():
    def melody(pitch_hz):
        return features_of(NOTHING, duration_s=len(pitch_hz) / 50, pitch_hz=pitch_hz)

    rng = np.random.default_rng(0)
    notes = rng.choice([0, 220, 247, 277, 294, 330], 60)
    tracks = {
        "first": melody(notes.repeat(10)),
        "shuffled": melody(rng.permutation(notes).repeat(10)),
        "transposed": melody(1.06 * notes.repeat(10)),
        "delayed": melody(np.pad(notes.repeat(10), (4, 0)) * rng.normal(1, 0.002, 604)),
        "held": melody(np.full(600, 220.0)),
        "held again": melody(np.full(600, 220.0)),
        "silent": melody(np.zeros(600)),
    }
    assert re_encoded(list(tracks), tracks.get) == [("first", "delayed")]
