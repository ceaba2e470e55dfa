"""What propagation concluded about an archive, in the form that every later stage reads."""

import json
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from naghma.catalog.classes import joined
from naghma.catalog.records import empty_table, load_table, save_tables
from naghma.classify.presence import best_members
from naghma.classify.scores import best_classes
from naghma.store import write_json

RESULT = "propagation"
"""The method whose scores are the result; the others are there to compare it with."""

SEGMENTS = ["file", "start_s", "end_s", "label", "confidence", "status"]
PIECES = ["file", "piece", "start_s", "end_s", "label", "confidence", "status", "tonic_hz"]
OUT_OF_FOLD = {"file": "", "label": "", "predicted": ""}

PLAYING_S = 10
"""An instrument that plays for less than this is not named for a longer piece."""

_TABLES = ("recordings", "pieces", "segments", "chunks", "out_of_fold", "history")
_ARRAYS = ("scores", "chunk_scores", "profiles")


@dataclass(frozen=True)
class Labelling:
    """Rows of every per-recording array follow `recordings`, and rows of every per-chunk array follow `chunks`."""

    classes: list[str]
    recordings: pd.DataFrame
    """One row a readable recording: `file`, `label`, `confidence`, `status`, `duration_s`, `tonic_hz`, `novel`.

    A recording is `given` only if labels that were trained on cover it; a held-out one carries its prediction. `novel`
    numbers the possible new class that the recording is in; 0 is none.
    """
    pieces: pd.DataFrame
    """One row a piece (`PIECES`). `piece` counts from 1 in each recording."""
    segments: pd.DataFrame
    """The timeline (`SEGMENTS`)."""
    chunks: pd.DataFrame
    """One row a chunk of music: `recording` (a row of `recordings`), `start_s`, `end_s`."""
    scores: dict[str, np.ndarray]
    """(recordings, classes) probabilities by method. A row of zeros means no evidence.

    `propagation` is the result. A study adds `probe` (the head on the given labels alone), `majority_vote`, and
    for timbre `supervised` and `rounds` (the papers' network before and after it trains on pseudo-labels).
    """
    chunk_scores: dict[str, np.ndarray]
    """(chunks, classes) probabilities by method."""
    vectors: np.ndarray
    """(recordings, dimensions) of unit length; zeros for a recording with no music. No network in them saw a label."""
    profiles: dict[str, np.ndarray]
    """For modes, each class's share of time by pitch: equal bins over the octave that starts at the tonic."""
    out_of_fold: pd.DataFrame = field(default_factory=lambda: empty_table(OUT_OF_FOLD))
    """One row for each label of a trained-on recording, and what was `predicted` there without its group's labels."""
    estimate: dict[str, float] = field(default_factory=dict)
    """`accuracy`, `low` and `high`: the accuracy expected on unlabelled recordings. Empty if that cannot be told."""
    no_estimate: str = ""
    """A sentence that says why `estimate` is empty."""
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Training curves: `phase`, `step`, `loss`, `validation_loss` (NaN where there is none). It may be empty."""
    lists: bool = False
    """Whether a label lists all the `classes` that play, as for the task `ensemble`. Then each score is one class's own
    probability, and a row of `segments` names one class and may overlap those of others."""

    def best_labels(self, scores: np.ndarray) -> np.ndarray:
        """The label for each row of (rows, classes) `scores`, which is empty for a row of zeros."""
        if self.lists:
            return best_lists(scores, self.classes)[0]
        return np.array([*self.classes, ""], object)[best_classes(scores)]

    def with_out_of_fold(self, recordings: np.ndarray, labels: list[str], scores: np.ndarray) -> "Labelling":
        """With the (examples, classes) out-of-fold `scores` of what lies under `labels` in the rows `recordings`."""
        files, predicted = self.recordings["file"].to_numpy()[recordings], self.best_labels(scores)
        table = pd.DataFrame({"file": files, "label": labels, "predicted": predicted}, dtype=str)
        return replace(self, out_of_fold=table[predicted != ""])

    def save(self, folder: Path) -> None:
        """Write into `folder`, which exists."""
        save_tables(folder, {name: getattr(self, name) for name in _TABLES})
        for name in _ARRAYS:
            arrays = {key: np.ascontiguousarray(value, np.float32) for key, value in getattr(self, name).items()}
            (folder / f"{name}.safetensors").write_bytes(save(arrays))
        np.save(folder / "vectors.npy", self.vectors)
        about = {name: getattr(self, name) for name in ("classes", "estimate", "no_estimate", "lists")}
        write_json(folder / "labelling.json", about)

    @classmethod
    def load(cls, folder: Path) -> "Labelling":
        parts = json.loads((folder / "labelling.json").read_bytes())
        parts |= {name: load_table(folder, name) for name in _TABLES}
        parts |= {name: dict(sorted(load_file(folder / f"{name}.safetensors").items())) for name in _ARRAYS}
        return cls(**parts, vectors=np.load(folder / "vectors.npy"))


def best_lists(probabilities: np.ndarray, classes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For (rows, classes) chances of playing, each row's likeliest list, and the chance that all of that is right."""
    members, confidence = best_members(probabilities)
    distinct, rows = np.unique(members, axis=0, return_inverse=True)
    return np.array([joined(compress(classes, own)) for own in distinct], object)[rows], confidence
