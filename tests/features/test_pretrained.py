import numpy as np
import pytest
import soxr
import torch
import transformers

from naghma.errors import DownloadError, SettingsError
from naghma.features import huggingface
from naghma.features.cache import cache_folder, fill_cache
from naghma.features.extract import extract_samples
from naghma.features.live import decoded_seconds, live_features
from naghma.features.pretrained import embed_slices, load_pretrained
from naghma.features.stored import Features
from naghma.settings.features import Features as Settings
from naghma.store import content_key
from tests.features.encoders import tiny_ast, tiny_clap, tiny_musicnn, tiny_wav2vec2, tiny_whisper, write_checkpoint
from tests.features.sounds import RATE, play, write

SLICES = np.stack([play("reed", 1, seed) for seed in range(2)])


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(huggingface, "fast_dtype", lambda: torch.float32)


def embedded(folder, samples, **settings):
    """The embeddings of each second of `samples`."""
    encoders = load_pretrained(Settings(pretrained=folder, **settings))
    [found] = embed_slices(encoders, samples.ravel(), np.arange(-(-samples.size // RATE)))
    return found.reshape(len(found), -1)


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
    np.testing.assert_allclose(embedded(tmp_path, SLICES), expected, atol=2e-2)
    np.testing.assert_allclose(embedded(tmp_path, SLICES[1:] / 10), expected[1:], atol=2e-2)


@pytest.mark.parametrize("layers", [0, 2])
@torch.no_grad()
def test_wav2vec2_equals_transformers_own(tmp_path, layers):
    model, extractor = tiny_wav2vec2(), transformers.Wav2Vec2FeatureExtractor()
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    states = model(**extractor(list(SLICES), sampling_rate=RATE, return_tensors="pt"), output_hidden_states=True)
    found = embedded(tmp_path, SLICES, pretrained_layers=layers)
    np.testing.assert_allclose(found, statistics(states.hidden_states[: layers + 1]), atol=1e-2)


def test_a_model_that_cannot_be_had_names_the_way_round(tmp_path):
    tiny_whisper().save_pretrained(tmp_path / "cut")
    (tmp_path / "cut" / "model.safetensors").write_bytes(b"\x10" * 99)
    for name in ("nobody/nothing", str(tmp_path), str(tmp_path / "cut"), "./no/such/folder"):
        with pytest.raises(DownloadError, match=r"^the pretrained model .* set features.pretrained=none$"):
            embedded(name, SLICES)


@pytest.mark.parametrize("kind", ["bert", "encodec", "mert_model"])
def test_a_model_of_another_type_is_refused_by_name(tmp_path, kind):
    (tmp_path / "config.json").write_text(f'{{"model_type": "{kind}"}}')
    with pytest.raises(SettingsError, match=rf"^features\.pretrained: .* is a model of type {kind},"):
        embedded(tmp_path, SLICES)


def test_missing_weights_are_not_filled_with_random_ones(tmp_path):
    model = tiny_wav2vec2()
    model.save_pretrained(tmp_path, state_dict={k: v for k, v in model.state_dict().items() if "layers.0" not in k})
    with pytest.raises(DownloadError, match=r"its weights lack .*layers\.0"):
        embedded(tmp_path, SLICES)


def levelled(samples):
    return samples * np.float32(0.1 / np.sqrt(np.square(samples).mean()))


@pytest.mark.parametrize(("seconds", "columns"), [(2, 19), (0.5, 4), (0.1, 1)])
@torch.no_grad()
def test_ast_pools_the_tokens_that_lie_on_sound(tmp_path, seconds, columns):
    model, extractor, clip = tiny_ast(), transformers.ASTFeatureExtractor(), SLICES.ravel()[: int(seconds * RATE)]
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    inputs = extractor(levelled(clip), sampling_rate=RATE, return_tensors="pt")
    tokens = model.base_model(**inputs).last_hidden_state[0, 2:]
    expected = tokens[torch.arange(len(tokens)) % 101 < columns].mean(0)
    np.testing.assert_allclose(embedded(tmp_path, clip)[0], expected, atol=1e-2)
    assert np.isfinite(embedded(tmp_path, clip[:9])).all()
    # As in a model that was saved before 0.3.0: the mean and spread of the input and of the one layer.
    assert embedded(tmp_path, clip, pretrained_as_speech=True).shape[1] == 4 * len(expected)


@pytest.mark.parametrize("fusion", [False, True])
@torch.no_grad()
def test_clap_gives_its_embedding_of_the_repeated_clip(tmp_path, fusion):
    model = tiny_clap(fusion=fusion)
    extractor = transformers.ClapFeatureExtractor(truncation="fusion" if fusion else "rand_trunc")
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    filled = np.resize(soxr.resample(levelled(SLICES.ravel()), RATE, 48_000), 480_000)
    inputs = extractor(filled, sampling_rate=48_000, return_tensors="pt").input_features.float()
    expected = model.get_audio_features(inputs, is_longer=torch.tensor([[False]])).pooler_output
    np.testing.assert_allclose(embedded(tmp_path, SLICES), expected.expand(2, -1), atol=1e-2)


@pytest.mark.parametrize(
    ("given", "names"), [("a", ("a",)), (["a", "b", "a"], ("a", "b")), ("none", ()), (["none"], ()), (None, ())]
)
def test_the_setting_takes_one_name_several_or_none(given, names):
    assert Settings(pretrained=given).pretrained == names


@pytest.fixture
def two(tmp_path):
    tiny_whisper().save_pretrained(tmp_path / "whisper")
    return Settings(
        pretrained=[tmp_path / "whisper", write_checkpoint(tmp_path / "tags", tiny_musicnn())], speech="off"
    )


@pytest.mark.parametrize("seconds", [0.001, 0.4, 3.5, 30.2, 41])
def test_several_encoders_embed_a_recording_of_any_length_and_level(two, seconds):
    samples = np.resize(SLICES, int(seconds * RATE) + 500)[500:]
    loud, quiet = extract_samples(samples, two), extract_samples(samples / 8, two)
    assert loud.pretrained_shapes.tolist() == [[3, 32], [1, 5]]
    assert loud.pretrained.shape == (len(loud.embedded), 101)
    assert np.isfinite(loud.pretrained).all()
    np.testing.assert_allclose(quiet.pretrained[:, 96:], loud.pretrained[:, 96:], atol=0.05)


def test_a_patch_keeps_within_its_chunk(two):
    first, second = play("reed", 5, 0), play("bell", 5, 1)
    apart = np.vstack([extract_samples(part, two).pretrained for part in (first, second)])
    np.testing.assert_allclose(extract_samples(np.hstack([first, second]), two).pretrained, apart, atol=0.05)


@pytest.mark.parametrize(("second", "start_s"), [(5, 5), (7, 7), (9, 8.5), (11, 10)])
def test_a_late_patch_is_half_as_long_and_holds_its_slice(two, second, start_s):
    encoders, samples = load_pretrained(two)[1:], np.hstack([play("reed", 6, 0), play("bell", 6, 1)])[: RATE * 23 // 2]
    [found] = embed_slices(encoders, samples, np.array([second]), late=True)
    [expected] = embed_slices(encoders, samples[int(RATE * start_s) :][: RATE * 3 // 2], np.array([0]))
    np.testing.assert_array_equal(found, expected)


def test_a_stream_embeds_its_last_three_seconds(two, tmp_path):
    samples = play("reed", 5, 0)
    path = write(tmp_path / "reed.wav", samples)
    *_, now = live_features(path, decoded_seconds(path, 16_000), two, window_s=1, keep_speech=False)
    np.testing.assert_allclose(now.features.pretrained[-1], extract_samples(samples, two).pretrained[-1], atol=0.1)


def test_a_folder_whose_weights_were_replaced_is_embedded_again(tmp_path):
    settings, model = Settings(pretrained=str(tmp_path / "model"), speech="off"), tiny_whisper()
    path, embeddings = write(tmp_path / "reed.wav", SLICES[0]), []
    for _ in range(2):
        model.encoder.conv1.bias.data += 1
        model.save_pretrained(tmp_path / "model")
        fill_cache({content_key(path): path}, settings)
        embeddings.append(Features.load(cache_folder(settings), content_key(path)).pretrained)
    assert not np.array_equal(*embeddings)
