"""Drawing training batches from a sample."""

import numpy as np
import torch

from naghma.classify.head import label_weights
from naghma.corpus.sample import Sample
from naghma.hardware import device


class WeightedSampler:
    """Draws rows with replacement, in proportion to `weights`."""

    def __init__(self, weights: np.ndarray) -> None:
        self._bounds = np.cumsum(weights, dtype=float)

    def __call__(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._bounds, rng.random(count) * self._bounds[-1], side="right")


def across_recordings(sample: Sample) -> WeightedSampler:
    """Longer recordings are drawn more often, but not in proportion."""
    return WeightedSampler(np.bincount(sample.recording_of)[sample.recording_of] ** -0.5)


def across_classes(labels: np.ndarray, sample: Sample) -> WeightedSampler:
    return WeightedSampler(label_weights(labels, sample.recording_of))


def on_device(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(values).to(device())


def twice(values: np.ndarray) -> torch.Tensor:
    """For a batch that holds two changed copies of each window."""
    return on_device(np.tile(values, 2))
