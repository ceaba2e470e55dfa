"""What propagation concluded about an archive, in the form that every later stage reads."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from naghma.catalog.records import load_table, save_tables
from naghma.store import write_json

RESULT = "propagation"
"""The method whose scores are the result; the others are there to compare it with."""

_TABLES = ("recordings", "chunks", "segments", "history")
_ARRAYS = ("scores", "chunk_scores", "views", "profiles")


@dataclass(frozen=True)
class Labelling:
    """Rows of every per-recording array follow `recordings`, and rows of every per-chunk array follow `chunks`."""

    classes: list[str]
    recordings: pd.DataFrame
    """One row a readable recording: `file`, `label`, `confidence`, `status`, `duration_s`, `tonic_hz`, `novel`.

    Only labels that were trained on have the status `given`; a held-out recording carries its prediction. `novel`
    numbers the cluster of unfamiliar recordings, a possible new class, that the recording is in; 0 is none.
    """
    chunks: pd.DataFrame
    """One row a chunk of music: `recording` (a row of `recordings`), `start_s`, `end_s`."""
    segments: pd.DataFrame
    """The timeline: `file`, `start_s`, `end_s`, `label`, `confidence`."""
    history: pd.DataFrame
    """Training curves: `phase`, `step`, `loss`, `validation_loss` (NaN where there is none). It may be empty."""
    scores: dict[str, np.ndarray]
    """(recordings, classes) probabilities by method. A row of zeros means no evidence.

    `propagation` is the result; `supervised` (labels alone, no graph) and `probe` (a linear probe on the views that
    saw no labels) are the baselines. A preset may add more, such as `majority_vote`.
    """
    chunk_scores: dict[str, np.ndarray]
    """(chunks, classes) probabilities by method."""
    views: dict[str, np.ndarray]
    """(recordings, dimensions) unit-length embeddings by name; zeros for a recording with no music.

    `graph` is the space in which labels spread, and may have been trained on them. The others saw no labels, but
    for one weight in `joint`, which joins them.
    """
    profiles: dict[str, np.ndarray]
    """For modes, each class's share of time by pitch: equal bins over the octave that starts at the tonic."""
    out_of_fold: np.ndarray
    """(recordings, classes) scores of trained-on recordings, got without their group's labels; zeros for the rest."""
    estimate: dict[str, float]
    """`accuracy`, `low` and `high`: the accuracy expected on unlabelled recordings. Empty with too few labels."""

    def save(self, folder: Path) -> None:
        """Write into `folder`, which exists."""
        save_tables(folder, {name: getattr(self, name) for name in _TABLES})
        for name in _ARRAYS:
            arrays = {key: np.ascontiguousarray(value, np.float32) for key, value in getattr(self, name).items()}
            (folder / f"{name}.safetensors").write_bytes(save(arrays))
        np.save(folder / "out_of_fold.npy", self.out_of_fold)
        write_json(folder / "labelling.json", {"classes": self.classes, "estimate": self.estimate})

    @classmethod
    def load(cls, folder: Path) -> "Labelling":
        parts = json.loads((folder / "labelling.json").read_bytes())
        parts |= {name: load_table(folder, name) for name in _TABLES}
        parts |= {name: dict(sorted(load_file(folder / f"{name}.safetensors").items())) for name in _ARRAYS}
        return cls(out_of_fold=np.load(folder / "out_of_fold.npy"), **parts)
