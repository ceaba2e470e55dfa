import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.errors import AudioError
from naghma.features import extract, mel
from naghma.features.activity import activity
from naghma.features.cache import cache_folder, fill_cache
from naghma.features.stored import Features
from naghma.features.windows import PEAK, read_windows
from naghma.settings.features import Features as Settings
from naghma.store import content_key
from tests.features.sounds import RATE, play, write

PLAIN = Settings(pretrained="none", speech="off")


def spectrogram(blocks, **options):
    stream = mel.MelStream(**{"rate": RATE, "fft": 1024, "hop": 320, "mels": 64} | options)
    return np.vstack([stream.push(block, last=place == len(blocks)) for place, block in enumerate(blocks, 1)])


@pytest.mark.parametrize(("rate", "fft", "hop", "mels"), [(16_000, 1024, 320, 128), (22_050, 2048, 512, 64)])
def test_mel_equals_librosas(rate, fft, hop, mels):
    sound = play("bell", 1.3, 0) + play("drum", 1.3, 0)
    spectra = np.abs(librosa.stft(sound, n_fft=fft, hop_length=hop, pad_mode="constant")) ** 2
    power = librosa.filters.mel(sr=rate, n_fft=fft, n_mels=mels, fmin=mel.LOWEST_HZ) @ spectra
    found = spectrogram([sound], rate=rate, fft=fft, hop=hop, mels=mels) * mel.DB_PER_STEP + mel.FLOOR_DB
    np.testing.assert_allclose(found, np.maximum(10 * np.log10(power.T), mel.FLOOR_DB), atol=0.51 * mel.DB_PER_STEP)


@given(st.lists(st.integers(0, 8000), max_size=6))
def test_streamed_equals_whole(cuts):
    sound = play("drum", 0.5, 0)
    streamed, whole = spectrogram(np.split(sound, sorted(cuts))), spectrogram([sound])
    np.testing.assert_allclose(streamed.astype(int), whole, atol=1)
    assert (streamed != whole).mean() < 0.01


def test_a_stored_recording_equals_its_samples_across_blocks(tmp_path):
    sound = play("drum", extract.BLOCK_S + 1.5, 0)
    key = content_key(write(tmp_path / "a.wav", sound, codec="pcm_f32le"))
    assert fill_cache({key: tmp_path / "a.wav"}, PLAIN) == {}
    stored = Features.load(cache_folder(PLAIN), key)
    whole = spectrogram([sound], rate=PLAIN.sample_rate, fft=PLAIN.fft, hop=PLAIN.hop, mels=PLAIN.mels)
    np.testing.assert_allclose(stored.read_frames().astype(int), whole, atol=1)
    np.testing.assert_array_equal(stored.read_frames(100, 10_000), stored.read_frames()[100:])
    assert stored.duration_s == len(sound) / RATE
    seconds = np.split(sound, np.arange(RATE, len(sound), RATE))
    np.testing.assert_allclose(stored.loudness_db, [10 * np.log10(np.mean(own**2)) for own in seconds], atol=0.01)


def test_a_cache_folder_is_for_the_settings_that_change_features():
    assert cache_folder(PLAIN) == cache_folder(PLAIN.model_copy(update={"chunk_s": 9, "shortest_s": 2}))
    assert cache_folder(PLAIN) != cache_folder(PLAIN.model_copy(update={"hop": 123}))


def test_a_recording_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(extract, "LONGEST_S", extract.BLOCK_S)
    with pytest.raises(AudioError, match="longer than the limit"):
        extract.extract_samples(np.zeros((extract.BLOCK_S + 1) * RATE, np.float32), PLAIN)


def test_windows_forget_the_gain_and_are_padded_with_quiet():
    def windows(gain):
        features = extract.extract_samples(gain * play("drum", 2.5, 0), PLAIN)
        return read_windows(features, np.ones(3, bool), np.array([0, 2]), PLAIN, window_s=1, tonic_hz=np.nan).frames

    loud = windows(1)
    assert loud.max(axis=(1, 2)).tolist() == [PEAK, PEAK]
    np.testing.assert_allclose(windows(0.3).astype(int), loud, atol=1)
    assert not loud[1, round(0.6 * loud.shape[1]) :].any()


@pytest.mark.parametrize(
    ("heard", "expected"),
    [("mm.~m", "mm..m"), ("~~", "mm"), ("...", "..."), ("sssssssssm", "s" * 10), ("ssssmmmmmm", "ssssmmmmmm")],
)
def test_music_speech_and_silence(heard, expected):
    loudness_db = np.array([{".": -200, "~": -70}.get(mark, -20) for mark in heard], np.float32)
    scores = np.array([mark == "s" for mark in heard], np.float32)
    sounding, speech = activity(Features(len(heard), loudness_db, scores, bins=12))
    assert "".join(np.select([speech, sounding], ["s", "m"], ".")) == expected
