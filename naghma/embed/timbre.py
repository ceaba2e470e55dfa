"""Embeddings of timbre: spectral statistics, pretrained encoders, the bundled encoder and a self-supervised one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.utils import gen_batches
from threadpoolctl import ThreadpoolController

from naghma.classify.combination import fit_combination
from naghma.classify.neighbours import nearest
from naghma.classify.whitening import Projection, whitening
from naghma.corpus.passages import Corpus
from naghma.corpus.sample import Sample, draw_chunks, each_chunk, read_sample
from naghma.embed.bundled import load_bundled_encoder
from naghma.embed.contrastive import train_without_labels
from naghma.embed.embeddings import Embeddings
from naghma.embed.loop import Trainer
from naghma.embed.networks import Network
from naghma.features.windows import chroma_tonic, spectral_view
from naghma.settings.sections import Settings
from naghma.tensors import Tensors, nest, unnest

# Positives come from so many neighbours, within bounds: fewer in a small archive, whose classes could not fill more.
_POSITIVE_SHARE, _POSITIVES = 0.01, (3, 8)
_BLAS = ThreadpoolController().select(user_api="blas")


@dataclass(frozen=True)
class TimbreEmbedder:
    settings: Settings
    networks: dict[str, Network]
    whitenings: dict[str, Projection]
    """Both by the name of the embedding."""

    # NumPy and PyTorch take turns here, and the idle threads of each would spin on the cores that the other needs.
    @_BLAS.wrap(limits=1)
    def __call__(self, corpus: Corpus) -> Embeddings:
        return self.finished(
            each_chunk(corpus, self.settings, lambda batch: self.whiten(_embed(batch, self.networks))), corpus
        )

    def whiten(self, raw: Tensors) -> Tensors:
        return {name: projection(raw[name]).astype(np.float16) for name, projection in self.whitenings.items()}

    def finished(self, chunks: Tensors, corpus: Corpus) -> Embeddings:
        """`chunks`, and for chroma the tonic that each piece was turned to."""
        if self.settings.features.kind != "chroma":
            return Embeddings(chunks)
        given = corpus.pieces[["recording", "tonic_hz"]].itertuples(index=False)
        tonics = [chroma_tonic(corpus.features(row), hz, self.settings.features) for row, hz in given]
        return Embeddings(chunks, tonics={"hz": np.array(tonics)})

    def tensors(self) -> Tensors:
        networks = {name: network.tensors() for name, network in self.networks.items()}
        whitenings = {name: vars(projection) for name, projection in self.whitenings.items()}
        return nest({"networks": nest(networks), "whitenings": nest(whitenings)})

    @classmethod
    def from_tensors(cls, tensors: Tensors, settings: Settings) -> "TimbreEmbedder":
        parts = unnest(tensors)
        networks = {
            name: Network.from_tensors(own, settings) for name, own in unnest(parts.get("networks", {})).items()
        }
        return cls(settings, networks, {name: Projection(**own) for name, own in unnest(parts["whitenings"]).items()})


def fit_timbre(corpus: Corpus, settings: Settings) -> tuple[TimbreEmbedder, Embeddings, pd.DataFrame]:
    """Fit an embedder to a sample of `corpus`. Returns it, the embeddings of the whole corpus, and the losses."""
    torch.manual_seed(settings.seed)
    trainer = Trainer(settings.train_encoder, np.random.default_rng(settings.seed))
    sample = read_sample(corpus, draw_chunks(corpus, settings.train_encoder.sample_s, trainer.rng), settings)
    networks = {"primer": bundled} if (bundled := load_bundled_encoder(settings)) else {}
    raw, ids = _embed(sample, networks), corpus.content_ids[corpus.chunks["recording"]][sample.chunks]
    embedder = TimbreEmbedder(settings, networks, {name: fit_whitening(name, own) for name, own in raw.items()})
    if settings.train_encoder.pretrain_steps:
        network = networks["self_supervised"] = load_bundled_encoder(settings) or Network(settings, classes=1)

        def update() -> None:
            raw["self_supervised"] = sample.by_chunk(network.infer(sample.windows.frames)[0])
            embedder.whitenings["self_supervised"] = fit_whitening("self_supervised", raw["self_supervised"])

        def similar_chunks(begun: bool) -> np.ndarray:
            if begun:
                update()
            whitened, count = embedder.whiten(raw), int(np.clip(_POSITIVE_SHARE * len(ids), *_POSITIVES))
            vectors = fit_combination(whitened, ids, np.full(len(ids), -1), ids, whiten=True)(whitened)
            return nearest(vectors, count, recording_ids=ids, own_edges=0).indices

        train_without_labels(network, sample, similar_chunks, settings, trainer)
        update()
    whole = len(sample.chunks) == len(corpus.chunks)
    return embedder, embedder.finished(embedder.whiten(raw), corpus) if whole else embedder(corpus), trainer.history


def fit_whitening(name: str, vectors: np.ndarray) -> Projection:
    """The whitening that suits the embedding `name`."""
    if name == "spectral":
        return whitening(vectors, dimensions=128, power=0.4, standardise=True)
    if name == "pretrained":
        return whitening(vectors, dimensions=256, power=0.6, standardise=True)
    return whitening(vectors, dimensions=128, power=0.3, standardise=False)


def _embed(sample: Sample, networks: dict[str, Network]) -> Tensors:
    """Each chunk's embeddings before whitening."""
    frames = sample.windows.frames
    windows = {"spectral": np.concatenate([spectral_view(frames[rows]) for rows in gen_batches(len(frames), 64)])}
    if sample.windows.pretrained.shape[1]:
        windows["pretrained"] = sample.windows.pretrained.astype(np.float32)
    windows |= {name: network.infer(frames)[0] for name, network in networks.items()}
    return {name: sample.by_chunk(own) for name, own in windows.items()}
