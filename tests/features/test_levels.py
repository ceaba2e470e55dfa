"""What counts as sound, and that neither gain, scale nor one loud moment changes it."""

import io

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from naghma.features.activity import activity, slice_weights
from naghma.features.extract import extract, extract_samples
from naghma.features.live import decoded_seconds, live_features
from naghma.features.windows import read_windows
from naghma.settings.features import Features as Settings
from tests.features.sounds import KINDS, RATE, play, talk, tone

PLAIN = Settings(pretrained="none", speech="off")


def noise(seconds, level=1.0):
    return level * np.random.default_rng(0).normal(0, 0.2, round(seconds * RATE))


LOUD = {"line-up tone": 4 * tone(1000, 2), "bang": noise(2, 3), "chord": tone(300, 2, partials=(1, 1.5, 2))}
BACKGROUNDS = {
    "hiss": noise(12),
    "rumble": lfilter([0.1], [1, -0.995], noise(12)),
    "hum": tone(50, 12, partials=(1, 2, 3)) + noise(12, 0.05),
}


def sounding(*parts):
    return activity(extract_samples(np.concatenate(parts, dtype=np.float32), PLAIN))[0]


def from_file(path, sound, subtype="FLOAT", settings=PLAIN):
    soundfile.write(path, sound, RATE, subtype)
    frames = io.BytesIO()
    features = extract(path, settings, frames)
    return type(features)(
        **vars(features) | {"frames": np.frombuffer(frames.getvalue(), "u1").reshape(-1, features.bins)}
    )


@pytest.mark.parametrize("moment", LOUD)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("at_s", [0, 5, 10])
def test_a_loud_moment_neither_hides_nor_outweighs_quiet_music(kind, moment, at_s):
    sound = np.insert(0.005 * play(kind, 10, 0), at_s * RATE, LOUD[moment])
    features, quiet = extract_samples(sound, PLAIN), np.delete(np.arange(12), [at_s, at_s + 1])
    music = activity(features)[0]
    weights = music * slice_weights(features)
    assert music[quiet].sum() >= (8 if moment == "line-up tone" else 10)
    assert weights[quiet].sum() > 0.8 * weights.sum()


@pytest.mark.parametrize("hz", [400, 440, 997, 1000])
def test_a_long_test_tone_is_not_music_beside_music(hz):
    assert sounding(tone(hz, 20), play("reed", 4, 0)).tolist() == [False] * 21 + [True] * 3


def test_a_test_tone_stays_one_when_quiet_music_is_raised(tmp_path):
    features = from_file(tmp_path / "a.wav", np.concatenate([LOUD["line-up tone"], 0.003 * play("reed", 6, 0)]))
    assert activity(features)[0].tolist() == [False] * 3 + [True] * 5
    np.testing.assert_allclose(features.loudness_db, -20, atol=0.5)


def test_sine_waves_are_music_where_there_is_nothing_else():
    assert sounding(tone(1000, 4), noise(5, 1e-3)).tolist() == [True] * 4 + [False] * 5
    assert sounding(*(tone(hz, 1.7) for hz in range(300, 800, 50))).all()


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_the_background_after_a_short_sound_is_silence(background):
    assert sounding(play("reed", 3, 0), 0.003 * BACKGROUNDS[background]).tolist() == [True] * 3 + [False] * 12


@pytest.mark.parametrize("db_a_second", [3, 6, 11])
def test_a_fading_tail_is_silence(db_a_second):
    note = tone(330, 24, partials=(1, 2, 3)) * 10 ** (-db_a_second * np.arange(24 * RATE) / RATE / 20)
    assert sounding(note).tolist() == (db_a_second * np.arange(24) < 40).tolist()


@pytest.mark.parametrize("gain", [2**-15, 1e-3, 12, 2**15, 2**23, 2**31])
def test_features_do_not_depend_on_gain_or_scale(tmp_path, gain):
    def described(gain):
        sound = gain * np.concatenate([noise(3, 1e-4), play("bell", 3, 0), talk(4)])
        features = from_file(tmp_path / "a.wav", sound, settings=Settings(pretrained="none"))
        windows = read_windows(features, np.ones(10, bool), np.arange(3, 6), PLAIN, window_s=1, tonic_hz=np.nan)
        return np.array(activity(features)), windows.frames.astype(int), features.damage

    usual, scaled = described(1), described(gain)
    np.testing.assert_array_equal(scaled[0], usual[0])
    np.testing.assert_allclose(scaled[1], usual[1], atol=1)
    assert not scaled[2]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("background", BACKGROUNDS)
def test_a_blank_recording_is_not_raised_into_sound(tmp_path, subtype, background):
    assert not activity(from_file(tmp_path / "a.wav", 1e-4 * BACKGROUNDS[background], subtype))[0].any()


@pytest.mark.parametrize("moment", LOUD)
@pytest.mark.parametrize("scale", [1, 2**15])
def test_a_stream_finds_quiet_music_soon_after_a_loud_moment(tmp_path, moment, scale):
    sound = scale * np.concatenate([LOUD[moment], 0.003 * play("reed", 10, 0)])
    soundfile.write(tmp_path / "a.wav", sound, RATE, "FLOAT")
    seconds = live_features(
        path := tmp_path / "a.wav", decoded_seconds(path, RATE), PLAIN, window_s=1, keep_speech=False
    )
    music = [now.music[-1] for now in seconds]
    assert all(music[6:])
    assert music[0] == (moment != "line-up tone")
