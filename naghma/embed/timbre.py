"""Embeddings of timbre: spectral statistics, pretrained encoders, the bundled encoder and a self-supervised one.

Each is named by its value in `propagate.views`. A pretrained encoder can give several, such as one for each layer, so
those are named `pretrained.<encoder>.<embedding>`, with both counted from 00.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
import torch
from sklearn.utils import gen_batches

from naghma.classify.combination import fit_combination
from naghma.classify.neighbours import nearest
from naghma.classify.threads import one_blas_thread
from naghma.classify.whitening import DIMENSIONS, Projection, whitening
from naghma.corpus.passages import Corpus
from naghma.corpus.sample import Sample, draw_chunks, each_chunk, read_sample
from naghma.embed.bundled import load_bundled_encoder
from naghma.embed.contrastive import train_without_labels
from naghma.embed.embeddings import Embeddings
from naghma.embed.loop import Trainer
from naghma.embed.networks import Network
from naghma.features.windows import chroma_tonic, spectral_statistics
from naghma.settings.sections import Settings
from naghma.tensors import Tensors, nest, unnest

# The number of neighbours that positives are drawn from is this share of the chunks, clipped to these bounds. A small
# archive gets fewer, since further neighbours would be of other classes.
_POSITIVE_SHARE, _POSITIVES = 0.01, (3, 8)
# The prior weight of each embedding that is not pretrained. It is low because these are weak on produced music.
_OWN_PRIOR = 0.125
_MOST_DIMENSIONS = 1024


@dataclass(frozen=True)
class TimbreEmbedder:
    settings: Settings
    networks: dict[str, Network]
    whitenings: dict[str, Projection]
    """Both by the name of the embedding."""

    @one_blas_thread()
    def __call__(self, corpus: Corpus) -> Embeddings:
        return self.finished(
            each_chunk(corpus, self.settings, lambda batch: self.whiten(_embed(batch, self.networks))), corpus
        )

    def whiten(self, raw: Tensors) -> Tensors:
        parts = _split(raw, {name: len(projection.mean) for name, projection in self.whitenings.items()})
        return {name: projection(parts[name]).astype(np.float16) for name, projection in self.whitenings.items()}

    def finished(self, chunks: Tensors, corpus: Corpus) -> Embeddings:
        """`chunks` as `Embeddings`. For chroma, it adds the tonic that each piece's chromagram was rolled to."""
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


@one_blas_thread()
def fit_timbre(corpus: Corpus, settings: Settings) -> tuple[TimbreEmbedder, Embeddings, pd.DataFrame]:
    """Fit an embedder to a sample of `corpus`. Returns it, the embeddings of the whole corpus, and the losses."""
    torch.manual_seed(settings.seed)
    trainer = Trainer(settings.train_encoder, np.random.default_rng(settings.seed))
    sample = read_sample(corpus, draw_chunks(corpus, settings.train_encoder.sample_s, trainer.rng), settings)
    networks = {"primer": bundled} if (bundled := load_bundled_encoder(settings)) else {}
    raw, ids = _embed(sample, networks), corpus.content_ids[corpus.chunks["recording"]][sample.chunks]
    shapes = corpus.features(sample.recording_of[0]).pretrained_shapes
    embedder = TimbreEmbedder(settings, networks, _fit_whitenings(raw, shapes))
    if settings.train_encoder.pretrain_steps:
        network = networks["self_supervised"] = load_bundled_encoder(settings) or Network(settings, classes=1)

        def update() -> None:
            raw["self_supervised"] = sample.by_chunk(network.infer(sample.windows.frames)[0])
            embedder.whitenings["self_supervised"] = whitening(raw["self_supervised"], standardise=False)

        def similar_chunks(begun: bool) -> np.ndarray:
            if begun:
                update()
            whitened, count = embedder.whiten(raw), int(np.clip(_POSITIVE_SHARE * len(ids), *_POSITIVES))
            # Training gains most on solo instruments, and there the networks find the best positives.
            weights = prior_weights(whitened) | {name: 1.0 for name in networks if name in whitened}
            vectors = fit_combination(whitened, weights, ids, whiten=True)(whitened)
            return nearest(vectors, count, recording_ids=ids, own_edges=0).indices

        train_without_labels(network, sample, similar_chunks, settings, trainer)
        update()
    whole = len(sample.chunks) == len(corpus.chunks)
    return embedder, embedder.finished(embedder.whiten(raw), corpus) if whole else embedder(corpus), trainer.history


def prior_weights(names: Collection[str]) -> dict[str, float]:
    """The weights before any label is seen. Each pretrained encoder has 1, shared as 1:2:3... by its embeddings."""
    weights = dict.fromkeys(names, _OWN_PRIOR)
    pretrained = sorted(name for name in names if name.startswith("pretrained."))
    for _, group in groupby(pretrained, lambda name: name.rpartition(".")[0]):
        ranks = {name: rank for rank, name in enumerate(group, 1)}
        weights |= {name: rank / sum(ranks.values()) for name, rank in ranks.items()}
    return weights


def _fit_whitenings(raw: Tensors, pretrained_shapes: np.ndarray) -> dict[str, Projection]:
    widths = {
        f"pretrained.{encoder:02}.{number:02}": width
        for encoder, (count, width) in enumerate(pretrained_shapes)
        for number in range(count)
    }
    parts = _split(raw, widths)
    # Many layers or encoders share the dimensions, so that memory and time stay bounded.
    most = min(DIMENSIONS, _MOST_DIMENSIONS // len(parts))
    return {name: whitening(own, standardise=name != "primer", most=most) for name, own in parts.items()}


def _split(raw: Tensors, widths: dict[str, int]) -> Tensors:
    """`raw`, with the columns of `pretrained` split into one array for each pretrained embedding in `widths`."""
    names = sorted(name for name in widths if name.startswith("pretrained"))
    parts, start = {name: own for name, own in raw.items() if name != "pretrained"}, 0
    for name in names:
        parts[name], start = raw["pretrained"][:, start : start + widths[name]], start + widths[name]
    return parts


def _embed(sample: Sample, networks: dict[str, Network]) -> Tensors:
    """Each chunk's embeddings before whitening. The pretrained ones are still side by side."""
    frames = sample.windows.frames
    windows = {"spectral": np.concatenate([spectral_statistics(frames[rows]) for rows in gen_batches(len(frames), 64)])}
    if sample.windows.pretrained.shape[1]:
        windows["pretrained"] = sample.windows.pretrained.astype(np.float32)
    windows |= {name: network.infer(frames)[0] for name, network in networks.items()}
    return {name: sample.by_chunk(own) for name, own in windows.items()}
