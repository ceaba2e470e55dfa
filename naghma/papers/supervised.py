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
from naghma.embed.batches import WeightedSampler, across_classes, on_device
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
    corpus: Corpus,
    labels: Labels,
    start: Network | None,
    settings: Settings,
    trainer: Trainer,
    *,
    baseline: bool = False,
) -> list[Network]:
    """One network for each fold, which goes on from the encoder of `start` if there is one.

    A `baseline` trains for `train_encoder.baseline_epochs` in place of `epochs`.
    """
    own = settings.train_encoder
    rows = draw_chunks(corpus, own.sample_s, trainer.rng, labels=labels.chunks)
    sample = read_sample(corpus, rows, settings)
    given, role = labels.chunks[rows][sample.chunk_of], roles(corpus, labels, settings)[sample.recording_of]
    networks = [Network(settings, len(labels.classes)) for _ in range(own.folds)]
    epochs = own.baseline_epochs if baseline else own.epochs
    for fold, network in enumerate(networks):
        if start is not None:
            network.encoder.load_state_dict(start.encoder.state_dict())
            network.projection.load_state_dict(start.projection.state_dict())
        training, validation = (
            np.where((role == fold) | (role == STACKING), -1, given),
            np.where(role == fold, given, -1),
        )
        name = ", baseline" * baseline + f", fold {fold + 1}" * (own.folds > 1)
        _supervise(network, sample, training, validation, settings, trainer, epochs=epochs, name=name)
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


def _supervise(
    network: Network,
    sample: Sample,
    labels: np.ndarray,
    validation: np.ndarray,
    settings: Settings,
    trainer: Trainer,
    *,
    epochs: int,
    name: str,
) -> None:
    """Run each phase of training that the settings ask for. `name` follows the phase's name in the history.

    `labels` and `validation` are (windows,) classes with -1 for windows that are not used that way.
    """
    own, rng = settings.train_encoder, trainer.rng
    augment = Augmenter(sample.windows.frames, settings)
    draw = WeightedSampler(labels >= 0) if own.plain_batches else across_classes(labels, sample)
    steps = own.epoch_steps or max(ceil((labels >= 0).sum() / own.batch), _FEWEST_EPOCH_STEPS)
    steps = min(steps, max(own.most_steps // epochs, 1)) if own.most_steps else steps

    def unchanged(rows: np.ndarray) -> torch.Tensor:
        return on_device(sample.windows.frames[rows]) * INPUT_SCALE + INPUT_FLOOR

    def classify(inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        with fast_precision():
            logits = network.classify(network.encoder(inputs))
        return torch.nn.functional.cross_entropy(logits.float(), targets)

    checks = []
    if (validation >= 0).any():
        batches = min(ceil((validation >= 0).sum() / own.batch), _VALIDATION_BATCHES)
        checks = np.split(across_classes(validation, sample)(batches * own.batch, rng), batches)

    def run(phase: str, criterion: Callable[..., torch.Tensor], *, copies: int = 1, frozen: bool = False) -> None:
        def loss() -> torch.Tensor:
            rows = np.tile(draw(own.batch, rng), copies)
            return criterion(unchanged(rows) if own.plain_batches else augment(rows, rng), on_device(labels[rows]))

        def watched(training_loss: float) -> float:
            values = [float(criterion(unchanged(rows), on_device(validation[rows]))) for rows in checks]
            return float(np.mean(values)) if values else training_loss

        trainer.run(phase + name, network, loss, epochs=epochs, steps=steps, watched=watched, frozen=frozen)

    if own.loss == "cross_entropy":
        run("classifier", classify)
        return
    run("contrastive training", partial(contrast, network, temperature=own.temperature), copies=2)
    run("classifier", classify, frozen=True)
    if own.fine_tune:
        run("fine-tuning", classify)
