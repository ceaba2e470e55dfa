import hashlib
import shutil
import subprocess
from pathlib import Path

import librosa
import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d, pad

from naghma.errors import DownloadError
from naghma.features import musicnn, musicnn_weights
from naghma.features.checkpoint import read_checkpoint
from naghma.features.musicnn_weights import read_musicnn
from naghma.features.pretrained import load_pretrained
from naghma.settings.features import Features as Settings
from tests.features.encoders import tiny_musicnn, write_checkpoint
from tests.features.sounds import RATE, play


def plain_musicnn(tensors, mel):
    """The layers in the paper's order, with no shortcut."""

    def read(layer, number, name):
        return torch.from_numpy(tensors[f"{layer}_{number}/{name}" if number else f"{layer}/{name}"])

    def norm(number, values):
        names = ("gamma", "beta", "moving_mean", "moving_variance")
        gamma, beta, mean, variance = (read("batch_normalization", number, name) for name in names)
        return (values - mean) / (variance + 1e-3).sqrt() * gamma + beta

    def block(number, values):
        kernel = read("conv2d", number, "kernel").permute(3, 2, 0, 1)
        padded = pad(values, (0, 0, (kernel.shape[2] - 1) // 2, kernel.shape[2] // 2))
        convolved = conv2d(padded[None], kernel, read("conv2d", number, "bias"))
        return norm(number + 1, convolved.relu().permute(1, 2, 0)).amax(1)

    front = torch.cat([block(number, norm(0, mel)) for number in range(5)], dim=1)
    first = block(5, front)
    second = first + block(6, first)
    hidden = torch.cat([front, first, second, second + block(7, second)], dim=1)
    pooled = torch.stack([hidden.amax(0), hidden.mean(0)], dim=1).flatten()
    return norm(9, pooled) @ read("dense", 0, "kernel") + read("dense", 0, "bias")


@pytest.mark.parametrize("samples", [9, 3000, RATE])
def test_the_network_equals_its_plain_definition(monkeypatch, samples):
    monkeypatch.setattr(musicnn, "fast_dtype", lambda: torch.float32)
    models, patch = [tiny_musicnn(seed) for seed in range(3)], play("reed", 1, 0)[-samples:]
    expected = [plain_musicnn(tensors, musicnn.log_mel(torch.from_numpy(patch))) for tensors in models]
    np.testing.assert_allclose(musicnn.Musicnn(models)([patch])[0].cpu(), torch.stack(expected), atol=1e-3)


def test_the_spectrogram_equals_librosas():
    samples = play("reed", 1, 0)
    power = librosa.feature.melspectrogram(y=samples, sr=RATE, n_fft=512, hop_length=256, n_mels=96).T
    np.testing.assert_allclose(musicnn.log_mel(torch.from_numpy(samples)), np.log10(1e4 * power + 1), atol=1e-3)


def test_a_checkpoint_cut_anywhere_is_refused(tmp_path):
    write_checkpoint(tmp_path, tiny_musicnn())
    index, data = (tmp_path / ".index").read_bytes(), (tmp_path / ".data-00000-of-00001").read_bytes()
    np.testing.assert_equal(read_checkpoint(index, data), tiny_musicnn())
    for end in range(0, len(index), 97):
        with pytest.raises(ValueError, match="its index"):
            read_checkpoint(index[:end], data)
    with pytest.raises(ValueError, match="buffer"):
        read_checkpoint(index, data[:-1])


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """A stand-in for the published wheel, beside its unpacked content."""
    for seed, model in enumerate(["MSD_musicnn", "MTT_musicnn"]):
        write_checkpoint(tmp_path / "unpacked" / "musicnn" / model, tiny_musicnn(seed))
    path = Path(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "unpacked"))
    path = path.rename(tmp_path / "musicnn-0.1.0-py3-none-any.whl")
    monkeypatch.setattr(musicnn_weights, "_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "store"))
    return path


def serve(monkeypatch, name, content):
    """Replace pip by a function that delivers `content`. Returns the list of its calls."""
    calls = []

    def run(command, **_):
        calls.append(command)
        Path(command[command.index("--dest") + 1], name).write_bytes(content)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(musicnn_weights.subprocess, "run", run)
    return calls


def test_the_weights_are_found_packed_or_unpacked(wheel):
    for path in (wheel, wheel.parent, wheel.parent / "unpacked", wheel.parent / "unpacked" / "musicnn"):
        np.testing.assert_equal(read_musicnn(str(path)), [tiny_musicnn(0), tiny_musicnn(1)])
    np.testing.assert_equal(read_musicnn(str(wheel.parent / "unpacked/musicnn/MTT_musicnn")), [tiny_musicnn(1)])


def test_the_wheel_is_downloaded_once_and_again_if_damaged(wheel, monkeypatch):
    calls = serve(monkeypatch, wheel.name, wheel.read_bytes())
    np.testing.assert_equal(read_musicnn("musicnn"), read_musicnn("musicnn"))
    assert len(calls) == 1
    (wheel.parent / "store" / "pretrained" / wheel.name).write_bytes(b"damaged")
    np.testing.assert_equal(read_musicnn("musicnn")[0], tiny_musicnn(0))
    assert len(calls) == 2


def test_another_wheel_is_refused_and_not_kept(wheel, monkeypatch):
    wheel.write_bytes(wheel.read_bytes() + b"\0")
    serve(monkeypatch, wheel.name, wheel.read_bytes())
    for name in ("musicnn", str(wheel)):
        with pytest.raises(DownloadError, match="SHA-256 differs"):
            load_pretrained(Settings(pretrained=name))
    assert not list((wheel.parent / "store" / "pretrained").iterdir())


def test_a_failed_download_says_what_to_do(wheel, monkeypatch):
    monkeypatch.setattr(musicnn_weights.subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 1))
    with pytest.raises(DownloadError, match=r"pip download --no-deps musicnn==0.1.0.*features.pretrained=none$"):
        load_pretrained(Settings(pretrained="musicnn"))
