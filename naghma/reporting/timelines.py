"""The timelines of long recordings, reduced to a size that does not depend on their length."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

LONG_S = 60
COLUMNS = 300
"""A timeline is drawn in this many steps."""

_LANES = 8
_NOT_MUSIC = ("speech", "applause")


@dataclass(frozen=True)
class Lane:
    """One label's passages, each as its first column and its width."""

    label: str
    duration_s: float
    firm: list[tuple[int, int]]
    unsure: list[tuple[int, int]]


@dataclass(frozen=True)
class Lanes:
    """One lane a label, since labels may overlap. The labels that cover most time come first."""

    shown: list[Lane]
    others: int
    """How many briefer labels have no lane."""


@dataclass(frozen=True)
class Timeline:
    file: str
    duration_s: float
    lanes: dict[str, Lanes]
    """By task; and last, under an empty name, speech and applause."""
    piece_starts: list[int]
    """The columns at which the pieces after the first begin."""


def timelines(recordings: pd.DataFrame, segments: Mapping[str, pd.DataFrame], pieces: pd.DataFrame) -> list[Timeline]:
    """One for each of `recordings` (`file`, `duration_s`), from the rows of each task's `segments.csv`."""
    by_task = {task: own[own["file"].isin(recordings["file"]) & (own["label"] != "")] for task, own in segments.items()}
    # Every task finds the same speech and applause.
    first = next(iter(by_task.values()))
    by_task = {task: own[~own["status"].isin(_NOT_MUSIC)] for task, own in by_task.items()}
    by_task[""] = first[first["status"].isin(_NOT_MUSIC)]
    found = []
    for file, duration_s in zip(recordings["file"].tolist(), recordings["duration_s"].tolist(), strict=True):
        lanes = {task: _lanes(own[own["file"] == file], duration_s) for task, own in by_task.items()}
        starts = np.sort(pieces.loc[pieces["file"] == file, "start_s"].to_numpy(float))[1:]
        columns = np.unique(np.round(starts / duration_s * COLUMNS)).astype(int).tolist()
        found.append(Timeline(file, duration_s, lanes, columns))
    return found


def _lanes(segments: pd.DataFrame, duration_s: float) -> Lanes:
    lanes = []
    for label, rows in segments.groupby("label"):
        unsure, covered_s = rows["status"] == "unsure", float((rows["end_s"] - rows["start_s"]).sum())
        lanes.append(Lane(str(label), covered_s, _runs(rows[~unsure], duration_s), _runs(rows[unsure], duration_s)))
    lanes.sort(key=lambda lane: -lane.duration_s)
    return Lanes(lanes[:_LANES], len(lanes[_LANES:]))


def _runs(rows: pd.DataFrame, duration_s: float) -> list[tuple[int, int]]:
    """The runs of columns that `rows` cover. The briefest passage gets one column."""
    covered = np.zeros(COLUMNS, bool)
    for start, end in np.round(rows[["start_s", "end_s"]].to_numpy(float) / duration_s * COLUMNS).astype(int):
        covered[min(start, COLUMNS - 1) : max(end, start + 1)] = True
    edges = np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2)
    return [(first, last - first) for first, last in edges.tolist()]
