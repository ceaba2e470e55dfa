"""All that the page shows of the open passage: the question, the choices, the timeline and what to compare it with."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from naghma.catalog.durations import duration_s as read_duration_s
from naghma.catalog.scan import is_pitch_track
from naghma.corpus.passages import SET_ASIDE
from naghma.errors import InputError
from naghma.labelling.result import RESULT
from naghma.review.decisions import shown
from naghma.review.lists import View
from naghma.review.media import EXCERPT_S, band_hz
from naghma.review.state import EXCLUDED_STATUS, State
from naghma.review.timeline import GIVEN, Segment, current_segments, lanes, names_in, stretches, within

_OPTIONS = 9
_NEIGHBOURS = 4
_SAMPLE_REASON = "drawn at random, so your answer measures the accuracy"


class ItemQuery(BaseModel):
    file: str
    start_s: float | None = Field(None, ge=0, allow_inf_nan=False)
    end_s: float | None = Field(None, ge=0, allow_inf_nan=False)
    """Without times, the whole recording. Without `end_s` alone, up to its end."""
    view: View = "recordings"


def item(states: Mapping[str, State], task: str, query: ItemQuery) -> dict[str, Any]:
    """The passage as a question in `task`. The timeline has a row for each of `states`."""
    state, about = states[task], _playable(states[task], query.file)
    file, duration_s = query.file, about["duration_s"]
    start_s, end_s = query.start_s or 0.0, min(query.end_s or duration_s, duration_s)
    if start_s >= end_s:
        asked = f"from {start_s:g} to {query.end_s or end_s:g} s"
        raise InputError(f"{file} lasts {duration_s:.0f} s, and has no passage {asked}")
    times = {"start_s": None, "end_s": None} if query.start_s is None else {"start_s": start_s, "end_s": end_s}
    timelines = {name: _segments(each, file, duration_s) for name, each in states.items()}
    question = _question(state, query, times, within(timelines[task], start_s, end_s))

    chunks = _chunks_within(state, file, start_s, end_s)
    nearest, guess, labels = _nearest_labelled(state, file, chunks), question["guess"], question["labels"]
    # A class that Enter gives needs no digit too.
    by_enter = labels if question["confirm"] == [times | {"label": label} for label in labels[:1]] else []
    options = _options(state, [guess, *labels], chunks, nearest)
    options = [name for name in options if state.task.several or name not in by_enter][:_OPTIONS]
    neighbours = [
        _playable(state, each.file) | {"label": each.label, "moment_s": each.start_s}
        for each in _compared(nearest, [*labels[:1], *options[:1]])
    ]
    moment_s = _moment_s(state, chunks, nearest, guess) if query.start_s is None else start_s
    choices = {"options": [] if question["excluded"] else options, "neighbours": neighbours, "moment_s": moment_s}
    return about | times | question | choices | _timeline(states, task, file, timelines)


def _question(state: State, query: ItemQuery, times: dict[str, Any], inside: list[Segment]) -> dict[str, Any]:
    """The passage's current label, from its segments of music `inside`, and what confirming it would record."""
    file, task, whole = query.file, state.task.name, query.start_s is None
    recording, music, doubt = state.recordings.loc[file], stretches(inside), _doubt(state, query)
    labels, latest = _longest_first(music), state.decisions.latest(file, task)
    # A recording that is mixed, or labelled in parts, is confirmed passage by passage.
    as_one = whole and len(labels) == 1 and not (state.catalog.spans["file"] == file).any()
    return {
        "task": task,
        "several": state.task.several,
        "seen": state.decisions.stamp(file, task),
        "latest": shown(latest) if latest else None,
        "excluded": recording["status"] == EXCLUDED_STATUS,
        "given": bool(inside) and all(each.status == GIVEN for each in inside),
        "labels": labels,
        "guess": doubt.get("suggested") or next(iter(labels), ""),
        "confidence": _number(recording["confidence"]) if as_one else None,
        "wrong": doubt.get("score"),
        "reason": doubt.get("reason") or _reason(state, query),
        "confirm": [times | {"label": labels[0]}] if as_one else _plain(music),
    }


def _timeline(states: Mapping[str, State], task: str, file: str, segments: dict[str, list[Segment]]) -> dict[str, Any]:
    pieces = states[task].fit.labelling.pieces
    pieces = pieces.loc[pieces["file"] == file, ["piece", "start_s", "end_s", "tonic_hz"]].fillna({"tonic_hz": 0})
    rows = {name: lanes(own, several=states[name].task.several) for name, own in segments.items()}
    return {
        "pieces": pieces.to_dict("records"),
        "set_aside": [each._asdict() for each in segments[task] if each.status in SET_ASIDE],
        "stretches": _plain(stretches(within(segments[task], 0, math.inf))),
        "timeline": [
            {"task": name, "lanes": [[each._asdict() for each in lane] for lane in own]} for name, own in rows.items()
        ],
    }


def _playable(state: State, file: str) -> dict[str, Any]:
    path, recording = state.task.path(file), state.recordings.loc[file]
    # The run has not decoded a recording that it left out.
    duration_s = _number(recording["duration_s"]) or _number(read_duration_s(path, expected_s=0.001)) or EXCERPT_S
    return {
        "file": file,
        "duration_s": duration_s,
        "excerpt_s": EXCERPT_S,
        "band_hz": band_hz(path),
        "pitch_track": is_pitch_track(path),
    }


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _segments(state: State, file: str, duration_s: float) -> list[Segment]:
    if file not in state.recordings.index or state.recordings.at[file, "status"] == EXCLUDED_STATUS:
        return []
    guessed, given = (table[table["file"] == file] for table in (state.fit.labelling.segments, state.annotations))
    return current_segments(guessed, given, duration_s, several=state.task.several)


def _plain(passages: list[Segment]) -> list[dict[str, Any]]:
    return [{"start_s": each.start_s, "end_s": each.end_s, "label": each.label} for each in passages]


def _longest_first(passages: list[Segment]) -> list[str]:
    seconds: dict[str, float] = {}
    for each in passages:
        seconds[each.label] = seconds.get(each.label, 0) + each.end_s - each.start_s
    return sorted(seconds, key=seconds.__getitem__, reverse=True)


def _doubt(state: State, query: ItemQuery) -> dict[str, Any]:
    """The passage's row among the suspects, if it has one that has not been decided."""
    own = state.suspects[(state.suspects["file"] == query.file) & ~state.suspects["decided"]]
    own = own[own["whole"] if query.start_s is None else own["start_s"] == query.start_s]
    return next(iter(own.to_dict("records")), {})


def _reason(state: State, query: ItemQuery) -> str:
    if query.view == "sample" and state.waiting[:1] == [query.file]:
        return _SAMPLE_REASON
    queue = state.fit.queue[state.fit.queue["file"] == query.file]
    asked = queue[queue["whole"] if query.start_s is None else queue["start_s"] == query.start_s]
    return next(iter(asked["reason"]), "") if query.view == "next" else ""


def _chunks_within(state: State, file: str, start_s: float, end_s: float) -> np.ndarray:
    chunks = state.task.chunks
    return np.flatnonzero((chunks["file"] == file) & (chunks["start_s"] < end_s) & (chunks["end_s"] > start_s))


def _nearest_labelled(state: State, file: str, chunks: np.ndarray) -> pd.DataFrame:
    """For each label, the chunks of two other recordings that are most like `chunks`; the nearest first."""
    vectors, table, suspects = state.fit.task.labeller.vectors.chunks, state.task.chunks, state.fit.suspects
    # The nearest "ney" to a mislabelled tar would otherwise be another mislabelled tar.
    barred = [file, *suspects.loc[suspects["score"] > 0.5, "file"]]
    known = np.flatnonzero((state.chunk_labels != "") & ~table["file"].isin(barred) & bool(len(chunks)))
    order = known[np.argsort(-(vectors @ vectors[chunks].sum(axis=0))[known], kind="stable")]
    ranked = table.iloc[order].assign(label=state.chunk_labels[order], chunk=order)
    return ranked.drop_duplicates(["file", "label"]).groupby("label").head(2)


def _options(state: State, first: list[str], chunks: np.ndarray, nearest: pd.DataFrame) -> list[str]:
    """Every class, the likeliest first."""
    scores, classes = state.fit.labelling.chunk_scores[RESULT][chunks].sum(axis=0), state.fit.labelling.classes
    by_score = [classes[column] for column in np.argsort(-scores) if scores[column] > 0.01 * len(chunks)]
    labels = [*first, *by_score, *nearest["label"]]
    names = [name for label in labels for name in names_in(label, several=state.task.several)]
    return list(dict.fromkeys([*names, *state.classes]))


def _compared(nearest: pd.DataFrame, rivals: list[str]) -> list[Any]:
    """Two of the label in question and two of its chief rival, since those are what the ear must choose between."""
    chosen = pd.concat([*(nearest[nearest["label"] == label] for label in rivals), nearest])
    return list(chosen.drop_duplicates("chunk").head(_NEIGHBOURS).itertuples())


def _moment_s(state: State, chunks: np.ndarray, nearest: pd.DataFrame, guess: str) -> float:
    """Where the recording sounds most like the examples of `guess`, or else where its music starts."""
    if not len(chunks):
        return 0.0
    vectors = state.fit.task.labeller.vectors.chunks
    examples = vectors[nearest.loc[nearest["label"] == guess, "chunk"].to_numpy()].sum(axis=0)
    return float(state.task.chunks["start_s"].iat[chunks[(vectors[chunks] @ examples).argmax()]])
