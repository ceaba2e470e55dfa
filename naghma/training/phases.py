"""What a network is trained on in each phase: no labels, the given labels, and pseudo-labels."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np
import torch

from naghma.classify.probe import label_weights
from naghma.hardware import device, fast_precision
from naghma.models.networks import INPUT_FLOOR, INPUT_SCALE, Network
from naghma.settings.sections import Settings
from naghma.training import losses
from naghma.training.augment import Augmenter
from naghma.training.loop import Trainer
from naghma.training.sample import Sample

_MOST_PRETRAINING_EPOCHS = 120
_NEARBY_S = 15
_NEIGHBOUR_SHARE = 0.5
_SEARCHES = 3
_FEWEST_EPOCH_STEPS = 20
_VALIDATION_BATCHES = 30
_GIVEN_SHARE = 0.25


class Lottery:
    """Draws rows with replacement, in proportion to `weights`."""

    def __init__(self, weights: np.ndarray) -> None:
        self._bounds = np.cumsum(weights, dtype=float)

    def __call__(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._bounds, rng.random(count) * self._bounds[-1], side="right")


def pretrain(
    network: Network, sample: Sample, search: Callable[[bool], np.ndarray], settings: Settings, trainer: Trainer
) -> None:
    """Contrastive training with no labels. A window's positive lies close to it in time, or in a similar chunk.

    `search` finds (chunks, k) similar ones: places in `sample.chunks`, or -1. It is told whether the network has begun
    to learn, and is asked again as that goes on, since better embeddings find better positives.
    """
    own, rng = settings.train_encoder, trainer.rng
    augment, anchors = Augmenter(sample.windows.frames, settings), _across_recordings(sample)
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
        return contrast(network, inputs, _twice(sample.chunk_of[first]), temperature=own.temperature)

    trainer.run("training without labels", network, loss, epochs=epochs, steps=steps // epochs, before=before)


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
    augment, balanced = Augmenter(sample.windows.frames, settings), _across_classes(labels, sample)
    steps = own.epoch_steps or max(ceil((labels >= 0).sum() / own.batch), _FEWEST_EPOCH_STEPS)
    steps = min(steps, max(own.most_steps // own.epochs, 1)) if own.most_steps else steps

    def classify(inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        with fast_precision():
            logits = network.classify(network.encoder(inputs))
        return torch.nn.functional.cross_entropy(logits.float(), targets)

    checks = []
    if (validation >= 0).any():
        batches = min(ceil((validation >= 0).sum() / own.batch), _VALIDATION_BATCHES)
        checks = np.split(_across_classes(validation, sample)(batches * own.batch, rng), batches)

    def run(phase: str, criterion: Callable[..., torch.Tensor], *, copies: int, frozen: bool) -> None:
        def loss() -> torch.Tensor:
            rows = np.tile(balanced(own.batch, rng), copies)
            return criterion(augment(rows, rng), _placed(labels[rows]))

        def watched(training_loss: float) -> float:
            inputs = (_placed(sample.windows.frames[rows]) * INPUT_SCALE + INPUT_FLOOR for rows in checks)
            values = [
                float(criterion(batch, _placed(validation[rows]))) for batch, rows in zip(inputs, checks, strict=True)
            ]
            return float(np.mean(values)) if values else training_loss

        trainer.run(f"{phase}{name}", network, loss, epochs=own.epochs, steps=steps, watched=watched, frozen=frozen)

    if own.loss == "contrastive":
        run("contrastive training", partial(contrast, network, temperature=own.temperature), copies=2, frozen=False)
    run("classifier", classify, copies=1, frozen=own.loss == "contrastive" and not own.fine_tune)


def train_round(
    network: Network,
    sample: Sample,
    given: np.ndarray,
    pseudo: np.ndarray,
    weights: np.ndarray,
    settings: Settings,
    trainer: Trainer,
) -> None:
    """One round on pseudo-labels, by the propagation paper's three losses and, if it is in use, the contrastive one.

    `given` and `pseudo` are (chunks,) classes or -1, and `weights` says how much each pseudo-label counts.
    """
    own, rng = settings.train_encoder, trainer.rng
    given, pseudo, weights = given[sample.chunk_of], pseudo[sample.chunk_of], weights[sample.chunk_of]
    augment = Augmenter(sample.windows.frames, settings)
    labelled, anywhere = _across_classes(given, sample), _across_recordings(sample)
    fixed = ceil(_GIVEN_SHARE * own.batch)
    # Without a pseudo-label, a window's only positives are those of its own chunk.
    identities = np.where(pseudo >= 0, pseudo, -1 - sample.chunk_of)

    def loss() -> torch.Tensor:
        rows = np.concatenate([labelled(fixed, rng), anywhere(own.batch - fixed, rng)])
        inputs = augment(np.tile(rows, 2), rng)
        with fast_precision():
            embeddings = network.encoder(inputs)
            logits, projections = network.classify(embeddings), network.projection(embeddings)
        # Labelled windows are drawn class by class, so they need no class weight.
        counts = np.concatenate([np.ones(fixed, np.float32), weights[rows[fixed:]]])
        total = losses.weighted_cross_entropy(logits, _twice(pseudo[rows]), _twice(counts))
        total = total + settings.propagate.consistency * losses.consistency(*embeddings.chunk(2))
        if own.loss == "contrastive":
            total = total + losses.contrastive(projections, _twice(identities[rows]), temperature=own.temperature)
        return total

    one_pass = ceil(len(given) / (own.batch - fixed))
    steps = min(settings.propagate.round_steps, 10 * one_pass) or one_pass
    trainer.run("pseudo-label rounds", network, loss, epochs=1, steps=steps)


def contrast(network: Network, inputs: torch.Tensor, targets: torch.Tensor, *, temperature: float) -> torch.Tensor:
    """The contrastive loss of a batch, through the network's projection head."""
    with fast_precision():
        projections = network.projection(network.encoder(inputs))
    return losses.contrastive(projections, targets, temperature=temperature)


def _across_recordings(sample: Sample) -> Lottery:
    """Longer recordings are drawn more often, but not in proportion."""
    return Lottery(np.bincount(sample.recording_of)[sample.recording_of] ** -0.5)


def _across_classes(labels: np.ndarray, sample: Sample) -> Lottery:
    return Lottery(label_weights(labels, sample.recording_of, by_class=1))


def _placed(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(values).to(device())


def _twice(values: np.ndarray) -> torch.Tensor:
    return _placed(np.tile(values, 2))
