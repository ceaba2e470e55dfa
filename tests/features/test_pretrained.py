import numpy as np
import pytest
import torch
import transformers

from naghma.errors import DownloadError, NaghmaError
from naghma.features import pretrained
from naghma.features.cache import cache_folder, fill_cache
from naghma.features.pretrained import PretrainedView
from naghma.features.stored import Features
from naghma.settings.features import Features as Settings
from tests.features.encoders import tiny_wav2vec2, tiny_whisper
from tests.features.sounds import RATE, play, write

SLICES = np.stack([play("reed", 1, seed) for seed in range(2)])
WHOLE = np.full(2, RATE)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(pretrained, "fast_dtype", lambda: torch.float32)


def statistics(states):
    return torch.cat([part for state in states for part in (state.mean(1), state.std(1, correction=0))], dim=1).numpy()


@torch.no_grad()
def test_whisper_equals_transformers_own(tmp_path):
    """With 50 positions, Whisper's own forward pass takes one second."""
    model = tiny_whisper(positions=50)
    model.save_pretrained(tmp_path)
    inputs = transformers.WhisperFeatureExtractor(chunk_length=1)(list(SLICES), sampling_rate=RATE, return_tensors="pt")
    mel = inputs.input_features - inputs.input_features.amax((1, 2), keepdim=True) + 1.3
    first, *later = model.encoder(mel, output_hidden_states=True).hidden_states[:3]
    expected = statistics([first - model.encoder.embed_positions.weight, *later])
    view = PretrainedView(str(tmp_path), layers=2)
    np.testing.assert_allclose(view(SLICES, WHOLE), expected, atol=2e-2)
    np.testing.assert_allclose(view(SLICES[1:] / 10, WHOLE[1:]), expected[1:], atol=2e-2)


@pytest.mark.parametrize("layers", [0, 2])
@torch.no_grad()
def test_wav2vec2_equals_transformers_own(tmp_path, layers):
    model, extractor = tiny_wav2vec2(), transformers.Wav2Vec2FeatureExtractor()
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    states = model(**extractor(list(SLICES), sampling_rate=RATE, return_tensors="pt"), output_hidden_states=True)
    found = PretrainedView(str(tmp_path), layers)(SLICES, WHOLE)
    np.testing.assert_allclose(found, statistics(states.hidden_states[: layers + 1]), atol=1e-2)


def test_a_model_that_cannot_be_had_names_the_way_round(tmp_path):
    tiny_whisper().save_pretrained(tmp_path / "cut")
    (tmp_path / "cut" / "model.safetensors").write_bytes(b"\x10" * 99)
    for name in ("nobody/nothing", str(tmp_path), str(tmp_path / "cut"), "./no/such/folder"):
        with pytest.raises(DownloadError, match=r"^the pretrained model .* set features.pretrained=none$"):
            PretrainedView(name, 2)


def test_a_model_that_does_not_hear_is_refused(tmp_path):
    sizes = {"hidden_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1, "vocab_size": 4}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(tmp_path)
    with pytest.raises(NaghmaError, match=r"features\.pretrained"):
        PretrainedView(str(tmp_path), 2)


def test_a_folder_whose_weights_were_replaced_is_heard_again(tmp_path):
    settings, model = Settings(pretrained=str(tmp_path / "model"), speech="off"), tiny_whisper()
    paths, views = {"key": write(tmp_path / "reed.wav", SLICES[0])}, []
    for _ in range(2):
        model.encoder.conv1.bias.data += 1
        model.save_pretrained(settings.pretrained)
        fill_cache(paths, settings)
        views.append(Features.load(cache_folder(settings), "key").pretrained)
    assert not np.array_equal(*views)
