"""From an answer on the page to rows of the corrections file."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from naghma.auditing.spelling import find_spellings
from naghma.catalog.apply import correction_for
from naghma.catalog.cells import spelling_key, tidy
from naghma.catalog.classes import MAX_LABEL_LENGTH, is_placeholder, joined, split_list
from naghma.catalog.corrections import EXCLUDED, QUEUES, SAMPLE, Correction, with_exclusion_mark
from naghma.errors import InputError
from naghma.review.lists import View
from naghma.review.state import EXCLUDED_STATUS, State

_OFFERS = 4
_Seconds = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]
DecisionId = Annotated[str, Field(pattern=r"^[a-z][\w-]{0,63}$")]


class Labelled(BaseModel):
    """A passage, or without times the whole recording. An empty label takes the label away."""

    start_s: _Seconds = None
    end_s: _Seconds = None
    label: str = Field(max_length=10 * MAX_LABEL_LENGTH)


class Answer(BaseModel):
    id: DecisionId
    """Chosen by the page, so that a request can be repeated without being recorded twice."""
    task: str
    file: str
    view: View
    seen: str
    """`Decisions.stamp` when the question was shown."""
    guess: str = Field("", max_length=10 * MAX_LABEL_LENGTH)
    action: Literal["label", "exclude", "cannot_tell"] = "label"
    passages: list[Labelled] = []
    created: list[str] = []
    """Names that the user has said are new classes, though they are spelt like known ones."""
    note: str = Field("", max_length=2000)


class UnknownClass(Exception):
    """A typed name is no class, and may be a slip for one of `known`."""

    def __init__(self, name: str, known: list[str], label: str) -> None:
        self.name, self.known, self.label = name, known, label


def rows_for(answer: Answer, state: State, *, who: str) -> list[Correction]:
    """The rows that record `answer`; none if it only repeats the recording's latest decision."""
    file, catalog = answer.file, state.catalog
    state.task.path(file)
    if state.recordings.at[file, "status"] == EXCLUDED_STATUS:
        raise InputError(f"{file} is excluded; take that back under Decisions first")
    drawn = answer.view == SAMPLE and state.waiting[:1] == [file]
    if answer.action == "exclude":
        rows = [correction_for(catalog, file, EXCLUDED)]
    elif answer.action == "cannot_tell":
        if not drawn:
            raise InputError(f"{file} is not the next recording of the random sample")
        rows = [correction_for(catalog, file, "")]
    else:
        passages = _checked(answer.passages, state.recordings.at[file, "duration_s"])
        labels = {each.label: _spelt_as_known(each.label, state, answer.created) for each in passages}
        rows = [correction_for(catalog, file, labels[each.label], each.start_s, each.end_s) for each in passages]
        # Taking a label from a passage that had only a guess says nothing.
        rows = [row for row in rows if row.old_label or row.new_label]
    if not rows or _said(rows) == _said(state.decisions.latest(file, answer.task)):
        return []

    # Only an answer in the drawn order is a random one.
    queue = SAMPLE if drawn else answer.view if answer.view in set(QUEUES) - {SAMPLE} else "list"
    reason = tidy(answer.note) or f"{_what_was_done(answer, rows)} in review"
    draw = len(state.sampled) + 1 if drawn else 0
    return [replace(row, reason=reason, who=who, queue=queue, guess=answer.guess, draw=draw) for row in rows]


def similar_classes(name: str, classes: Sequence[str]) -> list[str]:
    """The classes that `name` may be meant for: those that it begins or ends a word of, or is a spelling of."""
    key, known = spelling_key(name.casefold()), {spelling_key(each.casefold()): each for each in classes}
    begun = [each for other, each in known.items() if other.startswith(key) or f" {key}" in other]
    pairs = (find_spellings({name: 0, each: 1}, lambda *_: False) for each in classes)
    spelt = [each for each, found in zip(classes, pairs, strict=True) if len(found)]
    close = [known[other] for other in get_close_matches(key, known, cutoff=0.75)]
    return list(dict.fromkeys([*spelt, *begun, *close]))[:_OFFERS]


def _checked(passages: list[Labelled], duration_s: float) -> list[Labelled]:
    if not passages:
        raise InputError("type the name of a class")
    if any((each.start_s is None) != (each.end_s is None) for each in passages):
        raise InputError("a passage needs both a start and an end")
    times = sorted((each.start_s or 0, each.end_s or duration_s) for each in passages)
    if times[-1][0] >= duration_s or any(before[1] > after[0] for before, after in pairwise(times)):
        raise InputError("the passages must lie inside the recording, and not overlap")
    return passages


def _spelt_as_known(label: str, state: State, created: Sequence[str]) -> str:
    known = {spelling_key(name): name for name in state.classes}
    typed = split_list(label) if state.task.several else list(filter(None, [tidy(label)]))
    if label and not typed:
        raise InputError("type the name of a class")
    for name in typed:
        if spelling_key(name) in known:
            continue
        if len(name) > MAX_LABEL_LENGTH:
            raise InputError(f"a class's name may have at most {MAX_LABEL_LENGTH} characters")
        # `na` is also a stroke of the tabla.
        if with_exclusion_mark(name) == EXCLUDED or (is_placeholder(name) and name.casefold() != "na"):
            raise InputError(f"'{name}' cannot be a class; skip what you cannot tell, or exclude the recording")
        if name not in created and (similar := similar_classes(name, state.classes)):
            raise UnknownClass(name, similar, joined(typed))
    return joined(known.setdefault(spelling_key(name), name) for name in typed)


def _said(rows: Sequence[Correction]) -> list[tuple[float, float, str]]:
    """The times are rounded as the file rounds them."""
    return [(round(row.start_s or 0, 2), round(row.end_s or float("inf"), 2), row.new_label) for row in rows]


def _what_was_done(answer: Answer, rows: Sequence[Correction]) -> str:
    if answer.action != "label":
        return "excluded" if answer.action == "exclude" else "could not tell"
    if all(row.new_label == (row.old_label or answer.guess) for row in rows):
        return "confirmed"
    return "relabelled" if any(row.old_label for row in rows) else "labelled"
