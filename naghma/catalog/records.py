"""The tables that describe a study's recordings, and how they are kept between stages.

A recording is identified by `file`: its path inside the archive, with forward slashes, in NFC. Missing text is the
empty string and a missing number is NaN.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.store import atomic_folder, write_json

LISTING: dict[str, str | float] = {
    "file": "",
    # Where the bytes are: absolute, or relative to the folder that holds the listing.
    "path": "",
    "source": "",
    "label": "",
    # A label that only evaluation may see. Several are joined by "|".
    "truth": "",
    "group": "",
    "tonic_hz": np.nan,
    # An official split, "train" or "test", and an official fold.
    "split": "",
    "fold": np.nan,
}
"""The columns of a listing, which is what every source yields, and the value of each when it is not known."""

SPANS: dict[str, str | float] = {"file": "", "start_s": np.nan, "end_s": np.nan, "label": "", "tonic_hz": np.nan}
"""Labels and tonics that hold for part of a recording."""

ANNOTATIONS: dict[str, str | float] = {"file": "", "start_s": 0.0, "end_s": np.inf, "label": "", "tonic_hz": np.nan}
"""A label, a tonic or both for a passage. A recording's annotations do not overlap.

A whole recording runs from 0 to infinity, since lengths are not known yet. An annotation that runs to infinity may
start after its recording has ended, and then holds for nothing.
"""

RECORDINGS: dict[str, str | float] = {
    "file": "",
    "path": "",
    "source": "",
    # The content key.
    "key": "",
    # The label after corrections, and before them. Of timed labels, the one that covers most time.
    "label": "",
    "original_label": "",
    # Never empty, and shared by copies.
    "group": "",
    "tonic_hz": np.nan,
    # "train" (its label may be trained on), "test" (labelled and held out) or "unlabelled".
    "split": "",
    # Whether its group is held out, so that a label given to it is not trained on.
    "test": False,
    # Whether it has a label that only evaluation may see.
    "hidden": False,
}
"""The columns of `Catalog.recordings`."""

SKIPPED = {"file": "", "reason": ""}

MATCHES = {"id": "", "written": "", "file": ""}
"""Which recording each row of the corrections is about: its id, the name in the row, and today's name (empty if the
recording has gone)."""

_TABLES = ("recordings", "annotations", "corrections", "skipped")
_BASELINE_TABLES = ("recordings", "annotations", "matches")


def with_columns(table: pd.DataFrame, columns: Mapping[str, str | float]) -> pd.DataFrame:
    """`table` with exactly `columns`, typed, and with absent columns and values filled in."""
    filled = table.reindex(columns=list(columns)).astype(object).fillna(dict(columns))
    types = {name: type(blank) for name, blank in columns.items()}
    return filled.astype(types).reset_index(drop=True)


def save_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write each table into `folder` as Parquet, which keeps labels such as `NA` and `007` as they are."""
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def load_table(folder: Path, name: str) -> pd.DataFrame:
    """Read one table that `save_tables` wrote."""
    return pd.read_parquet(folder / f"{name}.parquet")


def empty_table(columns: Mapping[str, str | float]) -> pd.DataFrame:
    """A table with `columns` and no rows."""
    return with_columns(pd.DataFrame(), columns)


@dataclass(frozen=True)
class Baseline:
    """What is needed to apply other corrections to a catalogue without reading the archive again."""

    recordings: pd.DataFrame = field(default_factory=lambda: empty_table(RECORDINGS))
    annotations: pd.DataFrame = field(default_factory=lambda: empty_table(ANNOTATIONS))
    """The recordings that corrections are about, excluded ones too, and their annotations before any correction."""
    matches: pd.DataFrame = field(default_factory=lambda: empty_table(MATCHES))
    tasks: tuple[str, ...] = ()
    """All the tasks of the run, if there are several."""
    classes: tuple[str, ...] = ()
    """If there are any, every other class is called `Others`."""


@dataclass(frozen=True)
class Catalog:
    """What is known of a study's recordings for one task, before any is decoded. Hidden truth is never part of it."""

    recordings: pd.DataFrame
    """One row a recording (`RECORDINGS`), sorted by `file`."""
    annotations: pd.DataFrame
    """The labels and tonics after corrections (`ANNOTATIONS`), held-out ones too, sorted by `file` and `start_s`."""
    corrections: pd.DataFrame
    """The rows of the corrections file that are in force, with `file` as the recording is named today."""
    skipped: pd.DataFrame
    """Recordings left out (`SKIPPED`): excluded by a correction, or not readable as files."""
    task: str = "instrument"
    baseline: Baseline = field(default_factory=Baseline)

    @property
    def spans(self) -> pd.DataFrame:
        """The labelled annotations of the recordings that are labelled in parts."""
        table = self.annotations
        timed = (table["label"] != "") & ((table["start_s"] > 0) | (table["end_s"] < np.inf))
        return table.loc[timed, ["file", "start_s", "end_s", "label"]].reset_index(drop=True)

    @property
    def classes(self) -> set[str]:
        """Every label that a recording or a passage has, held-out ones too."""
        return set(self.annotations["label"].unique()) - {""}

    def save(self, folder: Path) -> None:
        with atomic_folder(folder) as partial:
            save_tables(partial, {name: getattr(self, name) for name in _TABLES})
            save_tables(partial, {f"baseline-{name}": getattr(self.baseline, name) for name in _BASELINE_TABLES})
            about = {"task": self.task, "tasks": self.baseline.tasks, "classes": self.baseline.classes}
            write_json(partial / "catalog.json", about)

    @classmethod
    def load(cls, folder: Path) -> "Catalog":
        about = json.loads((folder / "catalog.json").read_bytes())
        before = {name: load_table(folder, f"baseline-{name}") for name in _BASELINE_TABLES}
        baseline = Baseline(**before, tasks=tuple(about["tasks"]), classes=tuple(about["classes"]))
        return cls(**{name: load_table(folder, name) for name in _TABLES}, task=about["task"], baseline=baseline)


def with_split(recordings: pd.DataFrame) -> pd.DataFrame:
    """`recordings` with the `split` that follows from their `label` and `test`."""
    split = np.select([recordings["label"] == "", recordings["test"]], ["unlabelled", "test"], "train")
    return recordings.assign(split=pd.array(split, str))


def leading_labels(spans: pd.DataFrame) -> dict[str, str]:
    """The label that covers most time in each recording that has timed labels."""
    spans = spans[spans["label"] != ""]
    covered = (spans["end_s"] - spans["start_s"]).groupby([spans["file"], spans["label"]]).sum()
    return dict(covered.sort_values(kind="stable").index.tolist())
