"""Networks trained on the given labels."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np
import torch

from naghma.corpus.labels import Labels
from naghma.corpus.passages import Corpus
from naghma.corpus.sample import Sample, draw_chunks, each_chunk, read_sample
from naghma.embed.augment import Augmenter
from naghma.embed.batches import across_classes, on_device
from naghma.embed.contrastive import contrast
from naghma.embed.loop import Trainer
from naghma.embed.networks import INPUT_FLOOR, INPUT_SCALE, Network
from naghma.hardware import fast_precision
from naghma.papers.roles import STACKING, roles
from naghma.settings.sections import Settings
from naghma.tensors import Tensors, nest, unnest

_FEWEST_EPOCH_STEPS = 20
_VALIDATION_BATCHES = 30


def train_networks(
    corpus: Corpus, labels: Labels, start: Network | None, settings: Settings, trainer: Trainer
) -> list[Network]:
    """One network for each fold, which goes on from the encoder of `start` if there is one."""
    folds = settings.train_encoder.folds
    rows = draw_chunks(corpus, settings.train_encoder.sample_s, trainer.rng, labels=labels.chunks)
    sample = read_sample(corpus, rows, settings)
    given, role = labels.chunks[rows][sample.chunk_of], roles(corpus, labels, settings)[sample.recording_of]
    networks = [Network(settings, len(labels.classes)) for _ in range(folds)]
    for fold, network in enumerate(networks):
        if start is not None:
            network.encoder.load_state_dict(start.encoder.state_dict())
            network.projection.load_state_dict(start.projection.state_dict())
        training = np.where((role == fold) | (role == STACKING), -1, given)
        name = f", fold {fold + 1}" if folds > 1 else ""
        supervise(network, sample, training, np.where(role == fold, given, -1), settings, trainer, name=name)
    return networks


def network_outputs(networks: list[Network], corpus: Corpus, settings: Settings) -> Tensors:
    """For each chunk: `embedding`, the networks' side by side; `scores`, (networks, classes); and `loudness`."""

    def compute(batch: Sample) -> Tensors:
        embeddings, scores = zip(*(network.infer(batch.windows.frames) for network in networks), strict=True)
        return {
            "embedding": batch.by_chunk(np.hstack(embeddings)),
            "scores": np.stack([batch.by_chunk(own) for own in scores], axis=1),
            "loudness": np.bincount(batch.chunk_of, batch.windows.weights),
        }

    return each_chunk(corpus, settings, compute)


def networks_tensors(networks: list[Network]) -> Tensors:
    return nest({str(number): network.tensors() for number, network in enumerate(networks)})


def networks_from_tensors(tensors: Tensors, settings: Settings) -> list[Network]:
    return [Network.from_tensors(own, settings) for own in unnest(tensors).values()]


def supervise(
    network: Network,
    sample: Sample,
    labels: np.ndarray,
    validation: np.ndarray,
    settings: Settings,
    trainer: Trainer,
    *,
    name: str = "",
) -> None:
    """Train on class-balanced batches of the windows that have `labels`: the encoder, then the classifier.

    `labels` and `validation` are (windows,) classes with -1 for windows that are not used that way.
    """
    own, rng = settings.train_encoder, trainer.rng
    augment, balanced = Augmenter(sample.windows.frames, settings), across_classes(labels, sample)
    steps = own.epoch_steps or max(ceil((labels >= 0).sum() / own.batch), _FEWEST_EPOCH_STEPS)
    steps = min(steps, max(own.most_steps // own.epochs, 1)) if own.most_steps else steps

    def classify(inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        with fast_precision():
            logits = network.classify(network.encoder(inputs))
        return torch.nn.functional.cross_entropy(logits.float(), targets)

    checks = []
    if (validation >= 0).any():
        batches = min(ceil((validation >= 0).sum() / own.batch), _VALIDATION_BATCHES)
        checks = np.split(across_classes(validation, sample)(batches * own.batch, rng), batches)

    def run(phase: str, criterion: Callable[..., torch.Tensor], *, copies: int, frozen: bool) -> None:
        def loss() -> torch.Tensor:
            rows = np.tile(balanced(own.batch, rng), copies)
            return criterion(augment(rows, rng), on_device(labels[rows]))

        def watched(training_loss: float) -> float:
            inputs = (on_device(sample.windows.frames[rows]) * INPUT_SCALE + INPUT_FLOOR for rows in checks)
            values = [
                float(criterion(batch, on_device(validation[rows]))) for batch, rows in zip(inputs, checks, strict=True)
            ]
            return float(np.mean(values)) if values else training_loss

        trainer.run(f"{phase}{name}", network, loss, epochs=own.epochs, steps=steps, watched=watched, frozen=frozen)

    if own.loss == "contrastive":
        run("contrastive training", partial(contrast, network, temperature=own.temperature), copies=2, frozen=False)
    run("classifier", classify, copies=1, frozen=own.loss == "contrastive" and not own.fine_tune)
