"""The timelines of long recordings, reduced to a size that does not depend on their length."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

LONG_S = 60
COLUMNS = 300
"""A timeline is drawn in this many steps."""

_LANES = 8


@dataclass(frozen=True)
class Lane:
    """One label's passages, each as its first column and its width."""

    label: str
    duration_s: float
    firm: list[tuple[int, int]]
    unsure: list[tuple[int, int]]


@dataclass(frozen=True)
class Timeline:
    file: str
    duration_s: float
    lanes: list[Lane]
    """One a label, since labels may overlap. The labels that cover most time come first."""
    other_labels: int
    """How many briefer labels have no lane."""
    piece_starts: list[int]
    """The columns at which the pieces after the first begin."""


def timelines(recordings: pd.DataFrame, segments: pd.DataFrame, pieces: pd.DataFrame) -> list[Timeline]:
    """One for each of `recordings` (`file`, `duration_s`), from rows as in `segments.csv` and `pieces.csv`."""
    segments, pieces = (table[table["file"].isin(recordings["file"])] for table in (segments, pieces))
    found = []
    for file, duration_s in zip(recordings["file"].tolist(), recordings["duration_s"].tolist(), strict=True):
        own = segments[(segments["file"] == file) & (segments["label"] != "")]
        lanes = [_lane(str(label), rows, duration_s) for label, rows in own.groupby("label")]
        lanes.sort(key=lambda lane: -lane.duration_s)
        starts = np.sort(pieces.loc[pieces["file"] == file, "start_s"].to_numpy(float))[1:]
        columns = np.unique(np.round(starts / duration_s * COLUMNS)).astype(int).tolist()
        found.append(Timeline(file, duration_s, lanes[:_LANES], len(lanes[_LANES:]), columns))
    return found


def _lane(label: str, rows: pd.DataFrame, duration_s: float) -> Lane:
    unsure = rows["status"] == "unsure" if "status" in rows else rows["confidence"] < 0
    covered_s = float((rows["end_s"] - rows["start_s"]).sum())
    return Lane(label, covered_s, _runs(rows[~unsure], duration_s), _runs(rows[unsure], duration_s))


def _runs(rows: pd.DataFrame, duration_s: float) -> list[tuple[int, int]]:
    """The runs of columns that `rows` cover. The briefest passage gets one column."""
    covered = np.zeros(COLUMNS, bool)
    for start, end in np.round(rows[["start_s", "end_s"]].to_numpy(float) / duration_s * COLUMNS).astype(int):
        covered[min(start, COLUMNS - 1) : max(end, start + 1)] = True
    edges = np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2)
    return [(first, last - first) for first, last in edges.tolist()]
