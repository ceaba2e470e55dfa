"""`pieces.csv`: one row a piece, with the columns of every task."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from naghma.catalog.cells import clock
from naghma.catalog.classes import joined
from naghma.labelling.overlaps import overlaps
from naghma.labelling.result import PLAYING_S, Labelling
from naghma.reporting.results import rounded

_BOUNDS = ["file", "start_s", "end_s"]
_VERDICT = ["label", "confidence", "status"]
# Two tasks' boundaries that lie closer than this are one boundary.
_SHORTEST_PART_S = 5
# A part that is this share of a task's own piece is that piece, and one with labels given for this share is `given`.
_WHOLE = 0.9


def pieces_table(labellings: Mapping[str, Labelling]) -> pd.DataFrame:
    """The pieces of the `labellings`, which are by task. A boundary that any task found parts a piece."""
    tables = {task: labelling.pieces for task, labelling in labellings.items()}
    bounds, *others = (table[_BOUNDS] for table in tables.values())
    for other in others:
        bounds = _parted(bounds, other)
    if others:
        tables = {task: _of_parts(bounds, own, lists=task == "ensemble") for task, own in labellings.items()}
    table = rounded(bounds).assign(piece=bounds.groupby("file").cumcount() + 1)[["file", "piece", "start_s", "end_s"]]
    table = table.assign(start=table["start_s"].map(clock), end=table["end_s"].map(clock))
    for task, own in tables.items():
        table[[task, f"{task}_confidence", f"{task}_status"]] = rounded(own)[_VERDICT]
    return table.assign(tonic_hz=rounded(tables["mode"])["tonic_hz"]) if "mode" in tables else table


def piece_tasks(pieces: pd.DataFrame) -> list[str]:
    """The tasks that a `pieces_table` has columns for."""
    return [name for name in pieces.columns if f"{name}_status" in pieces]


def _parted(pieces: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """`pieces`, cut wherever one of `others` starts or ends. Recordings that only `others` has are added."""
    edges = others.melt("file", value_name="cut_s")[["file", "cut_s"]].sort_values(["file", "cut_s"])
    following_s = edges.groupby("file")["cut_s"].shift(-1)
    cuts = pieces.merge(edges[~(following_s - edges["cut_s"] < _SHORTEST_PART_S)], on="file")
    cuts = cuts[np.minimum(cuts["cut_s"] - cuts["start_s"], cuts["end_s"] - cuts["cut_s"]) >= _SHORTEST_PART_S]
    parts = [pieces, cuts.assign(start_s=cuts["cut_s"]), others[~others["file"].isin(pieces["file"])]]
    table = pd.concat(parts)[_BOUNDS].sort_values(["file", "start_s"], ignore_index=True)
    return table.assign(end_s=np.fmin(table["end_s"], table.groupby("file")["start_s"].shift(-1)))


def _of_parts(parts: pd.DataFrame, labelling: Labelling, *, lists: bool) -> pd.DataFrame:
    """A task's label, confidence, status and tonic for each of `parts`, which its own pieces may span."""
    own = overlaps(parts, labelling.pieces).sort_values("overlap_s").drop_duplicates("part", keep="last")
    table = own.set_index("part").reindex(parts.index).fillna({"label": "", "confidence": 0.0, "status": "none"})
    smaller = parts[table["overlap_s"] < _WHOLE * (table["end_s"] - table["start_s"])]
    segments = labelling.segments[labelling.segments["status"].isin(["given", "sure", "unsure"])]
    for part, rows in overlaps(smaller, segments).groupby("part"):
        label, confidence, status = _verdict(rows, lists=lists)
        if status == "given" or label != table.at[part, "label"] or table.at[part, "status"] == "given":
            table.loc[part, _VERDICT] = label, confidence, status
    return table


def _verdict(segments: pd.DataFrame, *, lists: bool) -> tuple[str, float, str]:
    """The label, confidence and status of one part, from the segments that overlap it.

    No calibration has seen such a part, so it is never `sure`.
    """
    seconds = segments.groupby("label")["overlap_s"].sum()
    names = seconds.index[seconds >= min(PLAYING_S, seconds.max() / 2)] if lists else [seconds.idxmax()]
    if segments.loc[segments["status"] == "given", "overlap_s"].sum() >= _WHOLE * seconds.sum():
        return joined(names), 1.0, "given"
    confident_s = (segments["confidence"] * segments["overlap_s"]).groupby(segments["label"]).sum()[names]
    return joined(names), float((confident_s / (seconds[names] if lists else seconds.sum())).prod()), "unsure"
