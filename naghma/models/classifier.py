"""What the saved model asks of the classifier inside it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from naghma.features.stored import Features
from naghma.settings.sections import Settings


@dataclass(frozen=True)
class Heard:
    """A classifier's opinion of one recording, cut into windows of `Settings.window_s` from its start."""

    windows: np.ndarray
    """(ceil(slices / window_s), models, classes) probabilities; zeros for a window with no music."""
    weights: np.ndarray
    """(windows,) how much each says about the recording."""
    familiarity: float
    """From 0 to 1: the share of the training recordings that lie further from the rest of them than this one does."""
    whole: np.ndarray | None = None
    """(classes,) probabilities, from a classifier that judges a whole recording better than its windows do."""
    tonic_hz: float = np.nan


class Classifier(Protocol):
    def hear(self, features: Features, music: np.ndarray, tonic_hz: float = np.nan) -> Heard:
        """Score one recording. `music` says which slices count; at least one does."""

    def tensors(self) -> dict[str, np.ndarray]:
        """Everything that was fitted."""

    @classmethod
    def from_tensors(cls, tensors: dict[str, np.ndarray], settings: Settings) -> "Classifier":
        """The classifier whose `tensors` these are."""
