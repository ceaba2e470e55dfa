"""The published weights are not used here: the checkpoint is random, with their names, shapes and pickle layout."""

import io
from itertools import pairwise

import librosa
import numpy as np
import pytest
import torch
from torch.nn import functional

from naghma.errors import ModelError
from naghma.features import panns

SPEECH, SINGING, MUSIC, SITAR, WIND = 0, 27, 137, 148, 283


@pytest.fixture(scope="module")
def weights():
    generator = torch.Generator().manual_seed(0)

    def random(*shape):
        return torch.rand(shape, generator=generator).sub_(0.5).mul_((24 / np.prod(shape[1:])) ** 0.5)

    def norm(name, size, mean=0.0, variance=1.0):
        return {
            f"{name}.weight": 1 + random(size) / 20,
            f"{name}.bias": random(size) / 20,
            f"{name}.running_mean": mean + random(size) / 20,
            f"{name}.running_var": variance + random(size) / 20,
            f"{name}.num_batches_tracked": torch.tensor(1),
        }

    mel = librosa.filters.mel(sr=16_000, n_fft=512, n_mels=64, fmin=50, fmax=8000)
    state = {
        "spectrogram_extractor.stft.conv_real.weight": random(257, 1, 512),
        "spectrogram_extractor.stft.conv_imag.weight": random(257, 1, 512),
        "logmel_extractor.melW": torch.tensor(mel.T),
        **norm("bn0", 64, -20, 400),
    }
    for number, (inputs, outputs) in enumerate(pairwise([1, 64, 128, 256, 512, 1024, 2048]), start=1):
        for layer, width in ((1, inputs), (2, outputs)):
            state[f"conv_block{number}.conv{layer}.weight"] = random(outputs, width, 3, 3)
            state |= norm(f"conv_block{number}.bn{layer}", outputs)
    for name, size in (("fc1", 2048), ("fc_audioset", 527)):
        state |= {f"{name}.weight": random(size, 2048) / 2, f"{name}.bias": random(size) / 20}
    return state


@pytest.fixture(scope="module")
def checkpoint(weights, tmp_path_factory):
    """In torch's format of 2020, with a sampler's arrays under NumPy 1's module name."""
    buffer = io.BytesIO()
    sampler = {"indexes_per_class": [np.arange(3)], "queue": [np.int64(1)]}
    torch.save({"iteration": 1, "model": weights, "sampler": sampler}, buffer, _use_new_zipfile_serialization=False)
    path = tmp_path_factory.mktemp("panns") / panns.CHECKPOINT_NAME
    head = bytes(buffer.getbuffer()[:100_000])
    assert b"numpy._core" in head
    with path.open("wb") as file:
        file.writelines([head.replace(b"numpy._core", b"numpy.core"), buffer.getbuffer()[len(head) :]])
    yield path
    path.unlink()


def test_network_equals_a_plain_reading_of_the_paper(weights, checkpoint):
    def norm(maps, name):
        parts = (weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(maps, *parts)

    samples = librosa.chirp(fmin=100, fmax=4000, sr=16_000, duration=1).astype(np.float32)
    samples += np.random.default_rng(0).normal(0, 0.01, len(samples)).astype(np.float32)
    mel = librosa.feature.melspectrogram(
        y=samples, sr=16_000, n_fft=512, hop_length=160, n_mels=64, fmin=50, fmax=8000, pad_mode="reflect"
    )
    maps = norm(torch.tensor(librosa.power_to_db(mel, top_db=None))[None], "bn0").mT[None]
    for number in range(1, 7):
        for layer in (1, 2):
            maps = functional.conv2d(maps, weights[f"conv_block{number}.conv{layer}.weight"], padding=1)
            maps = norm(maps, f"conv_block{number}.bn{layer}").relu()
        maps = functional.avg_pool2d(maps, 2 if number < 6 else 1)
    pooled = maps.mean(3).max(2).values + maps.mean((2, 3))
    hidden = functional.linear(pooled, weights["fc1.weight"], weights["fc1.bias"]).relu()
    expected = functional.linear(hidden, weights["fc_audioset.weight"], weights["fc_audioset.bias"]).sigmoid()[0]
    assert 0.05 < expected.std() < 0.45
    np.testing.assert_allclose(panns.tag_probabilities(samples, checkpoint), expected, atol=1e-4)


def test_a_very_short_silent_clip_is_scored(checkpoint):
    assert np.isfinite(panns.tag_probabilities(np.zeros(100, np.float32), checkpoint)).all()


@pytest.mark.parametrize(
    ("first", "second", "score"),
    [
        (MUSIC, SPEECH, 0),
        (SITAR, MUSIC, 0),
        (SINGING, MUSIC, 0),
        (SPEECH, MUSIC, 1),
        (WIND, MUSIC, 1),
        (SITAR, WIND, 1),
    ],
)
def test_the_ranking_rule_decides_the_whole_block(monkeypatch, first, second, score):
    probabilities = np.full(527, 0.01, np.float32)
    probabilities[[first, second]] = 0.9, 0.5
    monkeypatch.setattr(panns, "tag_probabilities", lambda *_: probabilities)
    scores = panns.panns_speech_scores(np.zeros(40_000, np.float32), None)
    np.testing.assert_array_equal(scores, np.full(3, score, np.float32), strict=True)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_wrong_checkpoint_is_refused_and_runs_no_code(tmp_path):
    samples = np.zeros(16_000, np.float32)
    with pytest.raises(ModelError, match=r"absent\.pth cannot be read"):
        panns.panns_speech_scores(samples, tmp_path / "absent.pth")
    (tmp_path / "empty").touch()
    (tmp_path / "page").write_text("<html>Too many requests</html>")
    torch.save({"model": {"logmel_extractor.melW": torch.zeros(513, 64)}}, tmp_path / "other-model")
    torch.save([1, 2], tmp_path / "list")
    torch.save({"model": Trap(tmp_path / "ran")}, tmp_path / "code")
    for name in ("empty", "page", "other-model", "list", "code"):
        with pytest.raises(ModelError, match=f"{name} is damaged or is not Cnn14_16k"):
            panns.panns_speech_scores(samples, tmp_path / name)
    assert not (tmp_path / "ran").exists()
