"""One recording's timeline as the page shows it: the labels given so far, over the guesses of the last fit."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from naghma.catalog.classes import LIST_SEPARATOR, joined
from naghma.corpus.passages import SET_ASIDE

GIVEN = "given"


class Segment(NamedTuple):
    start_s: float
    end_s: float
    label: str
    status: str = ""


def names_in(label: str, *, several: bool) -> list[str]:
    """The classes in a label. With `several`, a label lists all that plays."""
    return [name for name in (label.split(LIST_SEPARATOR) if several else [label]) if name]


def current_segments(
    guessed: pd.DataFrame, annotations: pd.DataFrame, duration_s: float, *, several: bool
) -> list[Segment]:
    """Segments of one class each, sorted by start. They overlap only if `several`.

    `guessed` are the recording's segments from a fit that may be older than its `annotations`.
    """
    guesses = [Segment(*row) for row in guessed[list(Segment._fields)].itertuples(index=False) if row.label]
    given = [
        Segment(start_s, min(end_s, duration_s), name, GIVEN)
        for start_s, end_s, label in annotations[["start_s", "end_s", "label"]].itertuples(index=False)
        for name in names_in(label, several=several)
        if start_s < duration_s
    ]
    found = []
    for start_s, end_s in _cuts(guesses + given):
        over = _over(guesses, start_s)
        # A label that has been taken back since the fit is a guess again.
        stale = [each._replace(status="unsure") if each.status == GIVEN else each for each in over]
        holding = [each for each in over if each.status in SET_ASIDE] or _over(given, start_s) or stale
        found += [each._replace(start_s=start_s, end_s=end_s) for each in holding]
    return sorted(_merged(sorted(found, key=lambda each: (each.label, each.start_s))))


def within(segments: Sequence[Segment], start_s: float, end_s: float) -> list[Segment]:
    """The segments of music, cut to what lies between two times."""
    return [
        each._replace(start_s=max(each.start_s, start_s), end_s=min(each.end_s, end_s))
        for each in segments
        if each.status not in SET_ASIDE and each.start_s < end_s and each.end_s > start_s
    ]


def stretches(segments: Sequence[Segment]) -> list[Segment]:
    """`segments` as passages that do not overlap. Each label lists the segments that lie there."""
    cut = (Segment(*times, joined(each.label for each in _over(segments, times[0]))) for times in _cuts(segments))
    return _merged([each for each in cut if each.label])


def lanes(segments: Sequence[Segment], *, several: bool) -> list[list[Segment]]:
    """Rows of music to draw: one, or with `several` one for each class."""
    music = [each for each in segments if each.status not in SET_ASIDE]
    if not several or not music:
        return [music]
    return [[each for each in music if each.label == name] for name in sorted({each.label for each in music})]


def _cuts(segments: Sequence[Segment]) -> list[tuple[float, float]]:
    return list(pairwise(sorted({float(time) for each in segments for time in each[:2]})))


def _over(segments: Sequence[Segment], time_s: float) -> list[Segment]:
    return [each for each in segments if each.start_s <= time_s < each.end_s]


def _merged(segments: Sequence[Segment]) -> list[Segment]:
    merged: list[Segment] = []
    for each in segments:
        if merged and merged[-1][1:] == (each.start_s, each.label, each.status):
            each = each._replace(start_s=merged.pop().start_s)
        merged.append(each)
    return merged
