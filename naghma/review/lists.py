"""The rows of each view's list, a page at a time."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from naghma.catalog.cells import spelling_key
from naghma.catalog.classes import LIST_SEPARATOR, joined
from naghma.review.decisions import shown
from naghma.review.passages import covering_labels
from naghma.review.state import EXCLUDED_STATUS, State
from naghma.review.timeline import GIVEN

View = Literal["groups", "map", "recordings", "next", "suspect", "sample", "decisions", "search"]
Row = dict[str, Any]

_SEARCH_RESULTS = 100
_SHOWN = ["file", "start_s", "end_s", "label", "status", "decided", "score", "suggested"]


class ListQuery(BaseModel):
    view: View
    offset: int = Field(0, ge=0)
    limit: int = Field(100, ge=0, le=1000)
    find: str = ""
    """Words that a recording's name must hold."""
    label: str = ""
    status: str = ""
    group: int | None = None
    like: str = ""
    """The recording to search by, and the passage in it."""
    like_start_s: float | None = Field(None, ge=0)
    like_end_s: float | None = Field(None, ge=0)


def list_page(state: State, query: ListQuery) -> dict[str, Any]:
    """`total`, the length of the whole list, and the `rows` that `query` asks for, each with its `position`."""
    page = slice(query.offset, query.offset + query.limit)
    if query.view == "decisions":
        decisions = list(state.decisions.by_id.values())[::-1]
        total, rows = len(decisions), [shown(decision) for decision in decisions[page]]
    elif query.view == "groups":
        total, rows = len(state.task.groups.typical), _group_rows(state)[page]
    else:
        passages = _PASSAGES[query.view](state, query)
        total, rows = len(passages), passage_rows(state, passages.iloc[page])
    return {"total": total, "rows": [row | {"position": position} for position, row in enumerate(rows, query.offset)]}


def map_dots(state: State) -> list[Row]:
    dots = state.task.map
    places = dots[["x", "y", "group"]].round(4).to_dict("records")
    return [row | place for row, place in zip(passage_rows(state, dots), places, strict=True)]


def passage_rows(state: State, passages: pd.DataFrame) -> list[Row]:
    """Each passage with its label or guess as things stand. A whole recording has no times.

    A `score`, `suggested` or `decided` in `passages` is passed on.
    """
    passages = passages.reset_index(drop=True)
    table = state.recordings.loc[passages["file"].tolist(), ["label", "status"]].reset_index()
    if len(parts := passages[~passages["whole"] & (table["status"] != EXCLUDED_STATUS)]):
        table.loc[parts.index, ["label", "status"]] = _labelled_parts(state, parts)
    times = passages.reindex(columns=["start_s", "end_s"]).mask(passages["whole"], axis=0)
    table = table.join(times).assign(decided=table["status"].isin([GIVEN, EXCLUDED_STATUS]), score=None, suggested="")
    table = table.assign(**{name: passages[name] for name in ("score", "suggested", "decided") if name in passages})
    return table[_SHOWN].astype(object).where(table[_SHOWN].notna(), None).to_dict("records")


def _labelled_parts(state: State, parts: pd.DataFrame) -> pd.DataFrame:
    """`label` and `status`: the label given to most of each passage, or else the guess at its middle."""
    middles = parts[["file"]].assign(at_s=(parts["start_s"] + parts["end_s"]) / 2).reset_index()
    pairs = middles.merge(state.fit.labelling.segments, on="file")
    over = pairs[(pairs["start_s"] <= pairs["at_s"]) & (pairs["at_s"] < pairs["end_s"])]
    guesses = over.groupby("index").agg(label=("label", joined), status=("status", "max")).reindex(parts.index)
    guesses = guesses.astype(object).fillna({"label": "", "status": "none"}).replace({"status": {GIVEN: "unsure"}})
    given = covering_labels(parts, state.annotations)
    return guesses.assign(
        label=guesses["label"].mask(given != "", given), status=guesses["status"].mask(given != "", GIVEN)
    )


def _group_rows(state: State) -> list[Row]:
    """A group opens at its most typical passage, and counts as decided once any of the typical ones is."""
    passages, groups = state.task.passages.table, state.task.groups
    if not groups.typical:
        return []
    sizes = passages["file"].groupby(groups.numbers).nunique()
    described = iter(passage_rows(state, passages.iloc[np.concatenate(groups.typical)]))
    rows = []
    for number, members in enumerate(groups.typical, 1):
        typical = [next(described) for _ in members]
        about = {"group": number, "recordings": int(sizes[number]), "decided": any(row["decided"] for row in typical)}
        rows.append(typical[0] | about | {"typical": typical})
    return rows


def _recordings(state: State, query: ListQuery) -> pd.DataFrame:
    table = state.recordings
    for word in query.find.split():
        # A lone letter would keep its case.
        table = table[table["folded"].str.contains(spelling_key(word.casefold()), regex=False)]
    if query.status:
        table = table[table["status"] == query.status]
    if query.label:
        table = table[table.index.isin(_holding(state, query.label)) & (table["status"] != EXCLUDED_STATUS)]
    if query.group is not None:
        table = table[table.index.isin(state.task.passages.table.loc[state.task.groups.numbers == query.group, "file"])]
    return table[["decided"]].assign(score=table["confidence"], whole=True).reset_index()


def _holding(state: State, name: str) -> pd.Series:
    """The recordings in which any passage has this class."""
    recordings, segments = state.recordings, state.fit.labelling.segments
    guessed = segments[segments["file"].isin(recordings.index[recordings["status"] != GIVEN])]
    table = pd.concat([each[["file", "label"]] for each in (recordings.reset_index(), guessed, state.annotations)])
    labels = table["label"].unique().tolist()
    wanted = [label for label in labels if name in label.split(LIST_SEPARATOR)] if state.task.several else [name]
    return table.loc[table["label"].isin(wanted), "file"]


def _sample(state: State, _: ListQuery) -> pd.DataFrame:
    """The next recording, then the answers so far. Later ones are not listed, so none can be picked out by eye."""
    table = pd.DataFrame({"file": [*state.waiting[:1], *state.sampled[::-1]]}, dtype=str)
    return table.assign(decided=table["file"].isin(state.sampled), whole=True)


def _search(state: State, query: ListQuery) -> pd.DataFrame:
    excluded = state.recordings.index[state.recordings["status"] == EXCLUDED_STATUS].tolist()
    found = state.fit.task.index.like(
        query.like, query.like_start_s, query.like_end_s, top=_SEARCH_RESULTS, without=excluded
    )
    duration_s = state.recordings.loc[found["file"].tolist(), "duration_s"].to_numpy()
    return found.assign(whole=(found["start_s"] < 1) & (found["end_s"] > duration_s - 1))


_PASSAGES: dict[str, Callable[[State, ListQuery], pd.DataFrame]] = {
    "recordings": _recordings,
    "map": lambda state, _: state.task.map,
    "next": lambda state, _: state.fit.queue,
    "suspect": lambda state, _: state.suspects,
    "sample": _sample,
    "search": _search,
}
