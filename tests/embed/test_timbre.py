import numpy as np
import pytest
import transformers

from naghma.classify.whitening import whitening
from naghma.corpus.passages import Corpus
from naghma.embed.timbre import TimbreEmbedder, fit_timbre, prior_weights
from naghma.features.extract import extract_samples
from naghma.settings.merging import resolve
from tests.features.encoders import tiny_ast, tiny_clap, tiny_musicnn, tiny_whisper, write_checkpoint
from tests.features.sounds import KINDS, play


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Chunks of one slice each, embedded by four pretrained encoders."""
    folder = tmp_path_factory.mktemp("encoders")
    tiny_whisper().save_pretrained(folder / "whisper")
    write_checkpoint(folder / "musicnn", tiny_musicnn())
    for part in (tiny_ast(), transformers.ASTFeatureExtractor()):
        part.save_pretrained(folder / "ast")
    for part in (tiny_clap(fusion=False), transformers.ClapFeatureExtractor(truncation="rand_trunc")):
        part.save_pretrained(folder / "clap")
    features = {"pretrained": [str(folder / name) for name in ("whisper", "musicnn", "ast", "clap")], "speech": "off"}
    settings = resolve(task="instrument", overrides={"features": features, "train_encoder": {"pretrain_steps": 2}})
    features = extract_samples(np.concatenate([play(kind, 3, 0) for kind in KINDS]), settings.features)
    corpus = Corpus.of_passage(features, np.ones(len(features.loudness_db), bool), chunk_s=1)
    return corpus, *fit_timbre(corpus, settings)[:2]


def test_each_layer_and_model_is_an_embedding_of_its_own(fitted):
    corpus, embedder, embeddings = fitted
    stored = corpus.features(0).pretrained.astype(np.float32)
    columns = {"00.00": (0, 32), "00.01": (32, 64), "00.02": (64, 96), "01.00": (96, 101), "02.00": (101, 109)}
    columns["03.00"] = 109, 115
    others = {"spectral", "primer", "self_supervised"}
    assert set(embeddings.chunks) == {f"pretrained.{name}" for name in columns} | others
    for name, (start, end) in columns.items():
        expected = embedder.whitenings[f"pretrained.{name}"](stored[:, start:end])
        np.testing.assert_allclose(embeddings.chunks[f"pretrained.{name}"], expected, atol=2e-3)


def test_a_saved_embedder_gives_the_same_embeddings(fitted):
    corpus, embedder, embeddings = fitted
    again = TimbreEmbedder.from_tensors(embedder.tensors(), embedder.settings)(corpus)
    for name, own in embeddings.chunks.items():
        np.testing.assert_allclose(again.chunks[name], own, atol=2e-3)


def test_an_embedder_of_format_2_takes_the_pretrained_columns_whole(fitted):
    corpus, embedder, _ = fitted
    stored = corpus.features(0).pretrained.astype(np.float32)
    whole = whitening(stored, standardise=True)
    found = TimbreEmbedder(embedder.settings, {}, {"pretrained": whole})(corpus).chunks
    np.testing.assert_allclose(found["pretrained"], whole(stored), atol=2e-3)


def test_an_encoder_weighs_the_same_however_many_layers_it_has():
    weights = prior_weights(["pretrained.00.00", "pretrained.01.00", "pretrained.00.01", "spectral"])
    assert weights == pytest.approx(
        {"pretrained.00.00": 1 / 3, "pretrained.00.01": 2 / 3, "pretrained.01.00": 1, "spectral": 1 / 8}
    )
