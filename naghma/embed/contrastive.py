"""The contrastive loss, and training with it where there are no labels."""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from torch.nn.functional import normalize

from naghma.corpus.sample import Sample
from naghma.embed.augment import Augmenter
from naghma.embed.batches import across_recordings, twice
from naghma.embed.loop import Trainer
from naghma.embed.networks import Network
from naghma.hardware import fast_precision
from naghma.settings.sections import Settings

_MOST_PRETRAINING_EPOCHS = 50
_NEARBY_S = 15
_NEIGHBOUR_SHARE = 0.5
_SEARCHES = 3


def contrastive(projections: torch.Tensor, labels: torch.Tensor, *, temperature: float) -> torch.Tensor:
    """The supervised contrastive loss (Khosla et al., 2020) of (windows, dimensions) `projections`.

    No window is its own positive, and one that has no positive is no anchor.
    """
    vectors = normalize(projections.float())
    itself = torch.eye(len(vectors), dtype=torch.bool, device=vectors.device)
    log_shares = (vectors @ vectors.T / temperature).masked_fill(itself, -1e9).log_softmax(1)
    positives = (labels[:, None] == labels) & ~itself
    counts = positives.sum(1)
    return -((log_shares * positives).sum(1) / counts.clamp(min=1)).sum() / (counts > 0).sum().clamp(min=1)


def contrast(network: Network, inputs: torch.Tensor, targets: torch.Tensor, *, temperature: float) -> torch.Tensor:
    """The contrastive loss of a batch, through the network's projection head."""
    with fast_precision():
        projections = network.projection(network.encoder(inputs))
    return contrastive(projections, targets, temperature=temperature)


def train_without_labels(
    network: Network, sample: Sample, search: Callable[[bool], np.ndarray], settings: Settings, trainer: Trainer
) -> None:
    """Contrastive training with no labels. A window's positive lies close to it in time, or in a similar chunk.

    `search` returns (chunks, k) similar chunks, as indices into `sample.chunks` or -1. It is called with False before
    training, and with True at intervals during it, since better embeddings find better positives.
    """
    own, rng = settings.train_encoder, trainer.rng
    augment, anchors = Augmenter(sample.windows.frames, settings), across_recordings(sample)
    clock = sample.recording_of * 1e6 + sample.windows.starts_s
    earliest, latest = np.searchsorted(clock, clock - _NEARBY_S), np.searchsorted(clock, clock + _NEARBY_S, "right")
    bounds = np.searchsorted(sample.chunk_of, np.arange(len(sample.chunks) + 1))
    steps = min(own.pretrain_steps, ceil(_MOST_PRETRAINING_EPOCHS * len(clock) / own.batch))
    epochs, neighbours = ceil(steps / 100), search(False)

    def before(epoch: int) -> None:
        if epoch and epoch % ceil(epochs / _SEARCHES) == 0:
            neighbours[:] = search(True)

    def loss() -> torch.Tensor:
        first = anchors(own.batch, rng)
        similar = neighbours[sample.chunk_of[first], rng.integers(neighbours.shape[1], size=own.batch)]
        second = rng.integers(earliest[first], latest[first])
        swapped = (similar >= 0) & (rng.random(own.batch) < _NEIGHBOUR_SHARE)
        second[swapped] = rng.integers(bounds[similar[swapped]], bounds[similar[swapped] + 1])
        inputs = augment(np.concatenate([first, second]), rng)
        return contrast(network, inputs, twice(sample.chunk_of[first]), temperature=own.temperature)

    trainer.run("training without labels", network, loss, epochs=epochs, steps=steps // epochs, before=before)
