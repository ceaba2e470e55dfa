"""One recording's timed rows as spans that lie inside it and do not overlap."""

import logging
import math
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from naghma.catalog.cells import clock
from naghma.catalog.classes import LIST_SEPARATOR, joined
from naghma.catalog.durations import duration_s
from naghma.catalog.label_rows import LabelRow

logger = logging.getLogger(__name__)

# Regions drawn with a mouse overlap a little, and run a little past the end.
_SLACK_S = 1.0
# A time this far out is a mistake in the table, and no rounding.
_FAR_S = 10.0


def inside_recording(file: str, path: Path, rows: list[LabelRow]) -> tuple[list[LabelRow], float]:
    """Timed `rows` cut at the recording's end, and its length; where that is unknown, the last row's end.

    A row that starts well after the end, or ends at more than twice the length, is refused.
    """
    # A row that runs to infinity asks for the recording's end, wherever that is.
    reaches_s = [row.start_s if math.isinf(row.end_s) else row.end_s for row in rows]
    last_s = max(reaches_s)
    length_s = duration_s(path, expected_s=last_s - _SLACK_S)
    if math.isnan(length_s):
        return rows, last_s
    for row, reach_s in zip(rows, reaches_s, strict=True):
        if row.start_s > length_s + _FAR_S or reach_s > 2 * length_s + _FAR_S:
            cause = f"it runs from {clock(row.start_s)} to {clock(reach_s)}, but '{file}' lasts {clock(length_s)}"
            hint = "; a spreadsheet takes a typed 25:10 for 25 hours, so type 0:25:10" if reach_s % 60 == 0 else ""
            raise row.error(f"{cause}{hint}; times must lie inside the recording")
    if last_s > length_s + _SLACK_S:
        cause = f"it ends at {clock(last_s)}, and counts only until '{file}' ends at {clock(length_s)}"
        logger.warning("%s", rows[reaches_s.index(last_s)].error(cause))
    return [
        row._replace(end_s=length_s) if row.end_s > length_s + _SLACK_S else row
        for row in rows
        if row.start_s < length_s
    ], length_s


def without_overlaps(file: str, rows: list[LabelRow], column: str) -> list[LabelRow]:
    """`rows` in order, where each moment has one value of `column`. Equal rows that overlap are joined."""
    spans: list[LabelRow] = []
    for row in sorted(rows, key=lambda row: (row.start_s, -row.end_s)):
        if not spans or row.start_s >= spans[-1].end_s:
            spans.append(row)
            continue
        last = spans[-1]
        value, earlier = getattr(row, column), getattr(last, column)
        if value == earlier:
            spans[-1] = row._replace(start_s=last.start_s) if row.end_s > last.end_s else last
        elif row.start_s >= last.end_s - _SLACK_S and row.end_s > last.end_s:
            spans.append(row._replace(start_s=last.end_s))
        else:
            cause = f"at {row.start_s:g} s '{file}' is '{value}' here and '{earlier}' in {last.seen_from(row)}"
            fix = "keep the leading one, or give --task ensemble" if column == "label" else "keep one tonic"
            raise row.error(f"{cause}; {fix}")
    return spans


def ensemble_spans(rows: list[LabelRow]) -> list[tuple[float, float, str]]:
    """The start, end and label of each stretch over which the same names are given, by one row or by several."""
    changes: dict[float, Counter[str]] = defaultdict(Counter)
    for row in rows:
        names = row.label.split(LIST_SEPARATOR)
        changes[row.start_s].update(names)
        changes[row.end_s].subtract(names)
    spans: list[tuple[float, float, str]] = []
    playing = Counter[str]()
    for start_s, end_s in pairwise(sorted(changes)):
        playing.update(changes[start_s])
        label = joined(+playing)
        if spans and spans[-1][1:] == (start_s, label):
            spans[-1] = (spans[-1][0], end_s, label)
        elif label:
            spans.append((start_s, end_s, label))
    return spans
