"""What a method is given, what it must do, and what it returns. Timbre and melody are the two methods."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from naghma.models.classifier import Classifier
from naghma.settings.sections import Settings
from naghma.training.corpus import Corpus


@dataclass(frozen=True)
class Evidence:
    """A method's findings. The fields that `Labelling` also has mean the same there."""

    scores: dict[str, np.ndarray]
    chunk_scores: dict[str, np.ndarray]
    views: dict[str, np.ndarray]
    out_of_fold: np.ndarray
    """(recordings, classes) scores of labelled recordings, got without their group's labels; zeros for the rest."""
    tonic_hz: np.ndarray | None = None
    profiles: dict[str, np.ndarray] = field(default_factory=dict)
    history: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class Fitted:
    """A classifier of windows, with what SSA learns from."""

    classifier: Classifier
    out_of_fold: dict[int, np.ndarray]
    """By recording (any bounded sample of those with a target): its consecutive windows of music as (windows, models,
    classes) probabilities from heads that were fitted without its group."""


class Method(Protocol):
    """A module with these functions, one for each stage. Folders exist; files in them are the method's own."""

    def train_encoder(self, corpus: Corpus, settings: Settings, folder: Path) -> None:
        """Learn what comes before the graph, into `folder`. It reads only `seed`, `features` and `train_encoder`."""

    def propagate(self, corpus: Corpus, settings: Settings, encoder: Path, folder: Path) -> Evidence:
        """Spread the labels, leaving in `folder` whatever `fit_classifier` needs."""

    def fit_classifier(self, corpus: Corpus, settings: Settings, propagated: Path, targets: np.ndarray) -> Fitted:
        """Fit the saved classifier to `targets`: each recording's given or trusted propagated class, else -1."""
