import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from naghma.errors import AudioError
from naghma.features import decode
from naghma.features.demux import DAMAGED, TRUNCATED, Findings
from tests.features.sounds import RATE, play, tone, write, write_tracks


def whole(path, findings=None):
    return np.concatenate(list(decode.stream(path, rate=RATE, findings=findings)))


def damage(path):
    whole(path, findings := Findings())
    return findings.damage


def peak_hz(second):
    return np.abs(np.fft.rfft(second, RATE)).argmax()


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
def test_what_follows_a_damaged_stretch_keeps_its_time(tmp_path, name, codec):
    path = write(tmp_path / name, np.concatenate([play("drum", 6, 0), np.zeros(RATE), tone(440)]), codec=codec)
    intact, held = whole(path), np.fromfile(path, np.uint8)
    assert not damage(path)
    held[len(held) * 3 // 10 : len(held) * 4 // 10] = 0
    held.tofile(path)
    mended = whole(path)
    assert len(mended) == pytest.approx(len(intact), abs=2)
    np.testing.assert_allclose(np.abs(mended[-RATE:]).mean(), np.abs(intact[-RATE:]).mean(), rtol=0.01)
    assert damage(path) == DAMAGED


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.wav", "pcm_s16le", {}),
        ("a.aiff", "pcm_s16be", {}),
        ("a.flac", "flac", {}),
        ("a.mp3", "libmp3lame", {}),
        ("a.opus", "libopus", {"page_duration": "200000"}),
        ("a.mka", "flac", {}),
    ],
)
def test_only_a_cut_file_is_said_to_be(tmp_path, name, codec, options):
    path = write(tmp_path / name, play("drum", 6, 0), codec=codec, **options)
    assert (len(whole(path)), damage(path)) == (pytest.approx(6 * RATE, abs=20), "")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert len(whole(path)) / RATE == pytest.approx(3, abs=1.1)
    assert damage(path) in (DAMAGED, TRUNCATED)


def test_times_hold_after_minutes_of_damage(tmp_path):
    held = np.fromfile(write(tmp_path / "a.flac", tone(440, 200), codec="flac"), np.uint8)
    held[len(held) * 3 // 10 : len(held) * 7 // 10] = 0
    held.tofile(tmp_path / "a.flac")
    assert len(whole(tmp_path / "a.flac")) == 200 * RATE


def test_an_mp3_whose_length_is_overestimated_is_not_damaged(tmp_path):
    sound = np.concatenate([np.zeros(3 * RATE), play("drum", 5, 0)])
    path = write(tmp_path / "a.mp3", sound, codec="libmp3lame", write_xing="0")
    with av.open(path) as container:
        assert container.duration / av.time_base > 10
    assert not damage(path)


@pytest.mark.parametrize("junk", ["zeros", "random"])
@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.aac", "aac"), ("a.ac3", "ac3")])
def test_times_hold_after_damage_in_a_format_without_timestamps(tmp_path, name, codec, junk):
    rng, rate = np.random.default_rng(0), 32_000
    sound = np.concatenate([tone(440, 12, rate=rate), tone(880, 4, rate=rate)]) + rng.normal(0, 0.02, 16 * rate)
    held = np.fromfile(write(tmp_path / name, sound, codec=codec, rate=rate), np.uint8)
    lost = slice(len(held) * 3 // 16, len(held) * 9 // 16)
    held[lost] = rng.integers(1 if junk == "zeros" else 256, size=len(held[lost]))
    held.tofile(tmp_path / name)
    mended = whole(tmp_path / name)
    assert [peak_hz(mended[round(at_s * RATE) :][: RATE // 2]) for at_s in (11, 12.5)] == [440, 880]
    assert damage(tmp_path / name) == DAMAGED


def test_a_picture_between_joined_mp3s_takes_no_time(tmp_path):
    part = write(tmp_path / "a.mp3", play("drum", 2, 0), codec="libmp3lame", write_xing="0").read_bytes()
    tag = b"ID3\x03\x00\x00\x00\x04\x00\x00" + np.random.default_rng(0).bytes(1 << 16)
    (tmp_path / "a.mp3").write_bytes(part + tag + part + b"APETAGEX" + bytes(300))
    assert (len(whole(tmp_path / "a.mp3")) / RATE, damage(tmp_path / "a.mp3")) == (pytest.approx(4.1, abs=0.3), "")


def test_every_link_of_an_ogg_chain_is_read(tmp_path):
    links = [(300, 16_000, 1, "VORBIS"), (500, 44_100, 2, "VORBIS"), (700, 48_000, 1, "OPUS"), (900, 48_000, 1, "OPUS")]
    with (path := tmp_path / "a, b.ogg").open("wb") as chain:
        for hz, rate, channels, codec in links:
            soundfile.write(tmp_path / "link.ogg", np.stack([tone(hz, 2, rate=rate)] * channels, axis=1), rate, codec)
            chain.write((tmp_path / "link.ogg").read_bytes())
    sound = whole(path)
    assert (len(sound) / RATE, damage(path)) == (pytest.approx(8, abs=0.1), "")
    assert [peak_hz(sound[second * RATE :]) for second in (0, 2, 4, 6)] == [300, 500, 700, 900]
    assert peak_hz(decode.excerpt(path, rate=RATE, start_s=4.5, duration_s=1)) == 700


@pytest.mark.parametrize("signs", [(1, -1), (0, 1), (0, 0, 1, -1), (0, 1, 0, -1), (1, 1, -1, -1), (0, 0, 0, 0, 0, -1)])
def test_no_wiring_of_the_channels_loses_the_sound(tmp_path, signs):
    hiss = np.random.default_rng(0).normal(0, 1e-4, (RATE, len(signs)))
    soundfile.write(tmp_path / "a.wav", np.outer(tone(440), signs) + hiss, RATE)
    np.testing.assert_allclose(np.abs(whole(tmp_path / "a.wav")), np.abs(tone(440)) * np.abs(signs).mean(), atol=1e-3)


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        ([0, 440, 0, 0], {440}),
        ([300, 0, 0, 500], {300, 500}),
        ([[0, 0], [440, 440]], {440}),
        ([[300, 300], [500, 500]], {300}),
    ],
)
def test_mono_tracks_are_mixed_and_empty_tracks_passed_over(tmp_path, tracks, expected):
    sounds = [[tone(hz, 3) for hz in np.atleast_1d(track)] for track in tracks]
    sound = whole(write_tracks(tmp_path / "a.mov", sounds))
    assert len(sound) == 3 * RATE
    assert set(np.flatnonzero(np.abs(np.fft.rfft(sound[-RATE:])) > 100)) == expected


def test_garbage_in_a_float_file_does_not_change_its_scale(tmp_path):
    sound = tone(440, 6)
    sound[RATE : 2 * RATE] = np.frombuffer(np.random.default_rng(0).bytes(4 * RATE), np.float32)
    soundfile.write(tmp_path / "a.wav", sound, RATE, "FLOAT")
    np.testing.assert_allclose(whole(tmp_path / "a.wav")[-RATE:], sound[-RATE:], atol=1e-6)
    assert damage(tmp_path / "a.wav") == DAMAGED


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
