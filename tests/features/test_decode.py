import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from naghma.errors import AudioError
from naghma.features import decode
from tests.features.sounds import RATE, play, tone, write


def whole(path, rate=RATE):
    return np.concatenate(list(decode.stream(path, rate=rate)))


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
def test_every_wav_is_on_libsndfiles_scale(tmp_path, subtype, container):
    soundfile.write(tmp_path / "a.wav", np.stack([tone(300), tone(500)], axis=1), RATE, subtype, format=container)
    np.testing.assert_allclose(whole(tmp_path / "a.wav"), soundfile.read(tmp_path / "a.wav")[0].mean(axis=1), atol=1e-6)


def test_a_streamed_mp3_equals_one_decoded_whole(tmp_path):
    sound = np.concatenate([soxr.resample(play("drum", 1, 0), RATE, 44_100), tone(440, 8, rate=44_100)])
    path = write(tmp_path / "a.mp3", sound, codec="libmp3lame", rate=44_100, write_xing="0")
    with av.open(path) as container:
        assert container.duration / av.time_base != pytest.approx(9, abs=0.5)
        plain = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(plain) / 44_100 == pytest.approx(9, abs=0.1)
    np.testing.assert_allclose(whole(path), soxr.resample(plain, 44_100, RATE), atol=1e-5)


def test_rate_and_channels_may_change_midway(tmp_path):
    first = write(tmp_path / "1.aac", tone(440, 2), codec="aac")
    second = write(tmp_path / "2.aac", [tone(880, 2, rate=48_000)] * 2, codec="aac", rate=48_000)
    (tmp_path / "a.aac").write_bytes(first.read_bytes() + second.read_bytes())
    sound = whole(tmp_path / "a.aac")
    assert len(sound) / RATE == pytest.approx(4, abs=0.2)
    assert [np.abs(np.fft.rfft(part)).argmax() for part in (sound[:RATE], sound[-RATE:])] == [440, 880]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.flac", "flac"), ("a.m4a", "aac"), ("a.opus", "libopus"), ("a.ts", "mp2")]
)
def test_what_follows_a_damaged_stretch_keeps_its_time(tmp_path, caplog, name, codec):
    path = write(tmp_path / name, np.concatenate([play("drum", 6, 0), np.zeros(RATE), tone(440)]), codec=codec)
    intact, held = whole(path), np.fromfile(path, np.uint8)
    assert not caplog.text
    held[len(held) * 3 // 10 : len(held) * 4 // 10] = 0
    held.tofile(path)
    mended = whole(path)
    assert len(mended) == pytest.approx(len(intact), abs=2)
    np.testing.assert_allclose(np.abs(mended[-RATE:]).mean(), np.abs(intact[-RATE:]).mean(), rtol=0.01)
    assert f"{name} is damaged" in caplog.text


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_only_a_cut_file_is_said_to_be(tmp_path, caplog, name):
    path = write(tmp_path / name, play("drum", 4, 0), codec="flac" if name == "a.flac" else "pcm_s16le")
    assert (len(whole(path)), caplog.text) == (4 * RATE, "")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert len(whole(path)) / RATE == pytest.approx(2, abs=0.4)
    assert f"{name} is damaged or cut off" in caplog.text


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.mp3", "libmp3lame"), ("a.m4a", "aac")])
def test_any_damage_gives_finite_sound_or_a_reason(tmp_path, name, codec):
    held, rng = np.fromfile(write(tmp_path / name, tone(440, 0.3), codec=codec), np.uint8), np.random.default_rng(0)
    outcomes = set()
    for _ in range(60):
        damaged, places = held.copy(), rng.integers(-700 if codec == "aac" else 0, 80, 3)
        damaged[places] = rng.integers(256, size=3)
        damaged.tofile(tmp_path / name)
        try:
            outcomes.add(bool(np.isfinite(whole(tmp_path / name)).all()))
        except AudioError:
            outcomes.add("refused")
    assert outcomes <= {True, "refused"}


def test_an_absurd_rate_is_refused_before_it_fills_the_memory(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(440), 3)
    with pytest.raises(AudioError, match="sample rate of 3 Hz"):
        whole(tmp_path / "a.wav")


@pytest.mark.parametrize(("name", "codec", "clock_s"), [("a.flac", "flac", 0), ("a.ts", "mp2", 5000)])
def test_an_excerpt_is_timed_from_the_recordings_start(tmp_path, name, codec, clock_s):
    scale = np.concatenate([tone(200 + 100 * second) for second in range(8)])
    path = write(tmp_path / name, scale, codec=codec, start_s=clock_s)
    assert np.abs(np.fft.rfft(decode.excerpt(path, rate=RATE, start_s=5, duration_s=1))).argmax() == 700


@given(st.lists(st.integers(0, 20)), st.integers(1, 9))
def test_blocks_keep_every_sample(lengths, size):
    samples = np.arange(sum(lengths), dtype=np.float32)
    blocks = [block.tolist() for block in decode.blocks(np.split(samples, np.cumsum(lengths, dtype=int)), size)]
    assert blocks == [samples[start : start + size].tolist() for start in range(0, len(samples), size)]
