"""A corpus folder, and a run of `naghma.label` on it scored against its truth.

A corpus holds `audio/`, `truth.csv` with every recording's label, and `few-0.csv`, `few-1.csv`... with five a class.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import naghma
from naghma.labelling.result import Labelling
from naghma.reporting.metrics import calibration_error
from naghma.steps.workspace import Workspace


def read_labels(path: Path) -> pd.Series:
    """A table's labels by file."""
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig").set_index("file")["label"]


@dataclass(frozen=True)
class Corpus:
    name: str
    audio: Path
    truth: pd.Series
    draws: list[pd.Series]

    @classmethod
    def of(cls, folder: Path) -> "Corpus":
        draws = [read_labels(path) for path in sorted(folder.glob("few-*.csv"))]
        return cls(
            folder.name, folder / "audio", read_labels(folder / "truth.csv"), [draw[draw != ""] for draw in draws]
        )


@dataclass(frozen=True)
class Run:
    out: Path
    labelling: Labelling
    seconds: float
    cpu_seconds: float

    def scored(self, truth: pd.Series) -> pd.DataFrame:
        """The recordings that had no label, with `truth` and `right`. One that got no label is wrong."""
        table = self.labelling.recordings.assign(truth=lambda own: own["file"].map(truth))
        table = table[(table["status"] != "given") & table["truth"].notna()]
        return table.assign(right=table["label"] == table["truth"])

    def accuracy_of(self, method: str, truth: pd.Series) -> float:
        table, scores = self.scored(truth), self.labelling.scores[method]
        guesses = np.where(scores.any(axis=1), np.array(self.labelling.classes)[scores.argmax(axis=1)], "")
        return float((guesses[table.index] == table["truth"]).mean())

    def figures(self, truth: pd.Series) -> dict[str, float]:
        table = self.scored(truth)
        sure = table["status"] == "sure"
        return {
            "accuracy": table["right"].mean(),
            "probe on its views": self.accuracy_of("probe", truth),
            "network on the labels alone": self.accuracy_of("supervised", truth),
            "estimated accuracy": self.labelling.estimate.get("accuracy", np.nan),
            "sure: share": sure.mean(),
            "sure: right": table.loc[sure, "right"].mean(),
            "calibration error": calibration_error(table["confidence"].to_numpy(), table["right"].to_numpy(), bins=10),
        }


def run(audio: Path, labels: pd.Series, out: Path, settings: Mapping[str, Any]) -> Run:
    """Label `audio` as a user would."""
    table = out.with_name(f"{out.name}.csv")
    table.parent.mkdir(parents=True, exist_ok=True)
    labels.rename("label").rename_axis("file").to_csv(table)
    started, cpu_started = time.perf_counter(), time.process_time()
    naghma.label(audio, table, out=out, settings=settings)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    return Run(out, Labelling.load(Workspace.find(out).data / "propagate"), seconds, cpu_seconds)
