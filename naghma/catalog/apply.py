"""Applying corrections to a catalogue in memory. Nothing here reads a file."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from naghma.catalog.annotations import OTHERS, Part, concatenated, parts_of, table_of, with_others
from naghma.catalog.cells import spelling_key
from naghma.catalog.classes import is_placeholder, joined, split_list
from naghma.catalog.corrections import EXCLUDED, Correction, corrections_table, decisions
from naghma.catalog.matching import Identities, Matcher
from naghma.catalog.records import RECORDINGS, SKIPPED, Catalog, leading_labels, with_columns, with_split
from naghma.catalog.replay import replay
from naghma.catalog.sheets import row_error

History = Mapping[str, Sequence[Correction]]
"""The `decisions` that bear on one task, by recording."""


def apply_corrections(catalog: Catalog, rows: Sequence[Correction], path: Path) -> Catalog:
    """`catalog` with `rows`, the whole of a corrections file, in place of the corrections that it was built with.

    `path` is only named in messages. The held-out groups and the hidden labels stay as they were drawn.
    """
    baseline = catalog.baseline
    history = by_recording(decision_history(catalog, rows, path), catalog.task, baseline.tasks, path)
    history = with_table_spellings(history, _uncorrected(catalog)["label"].unique().tolist(), catalog.task)
    return with_classes(
        with_history(catalog, history, path, stand_ins=[OTHERS] * bool(baseline.classes)), baseline.classes
    )


def with_history(catalog: Catalog, history: History, path: Path, *, stand_ins: Sequence[str]) -> Catalog:
    """`catalog` with the corrections of `history` in place of its own. `stand_ins` are as in `replay`."""
    known, recordings, annotations = catalog.baseline.recordings["file"], catalog.recordings, catalog.annotations
    before = concatenated(catalog.baseline.recordings, recordings[recordings["file"].isin(history.keys() - set(known))])
    uncorrected = _uncorrected(catalog)
    given = concatenated(uncorrected[uncorrected["file"].isin(before["file"])])
    after, changed, excluded = _corrected(before, given, history, path, stand_ins)
    standing = sorted((row for rows in history.values() for row in rows if not row.undone_at), key=lambda row: row.row)
    return replace(
        catalog,
        recordings=concatenated(recordings[~recordings["file"].isin(before["file"])], after),
        annotations=concatenated(annotations[~annotations["file"].isin(before["file"])], changed),
        corrections=corrections_table(standing),
        skipped=concatenated(catalog.skipped[~catalog.skipped["file"].isin(known)], reasons_table(excluded)),
        baseline=replace(catalog.baseline, recordings=with_columns(before, RECORDINGS), annotations=given),
    )


def with_classes(catalog: Catalog, classes: tuple[str, ...]) -> Catalog:
    """`catalog` with `OTHERS` for each label that is not among `classes`, if there are any, and with its `split`."""
    recordings, annotations = (
        table.assign(label=with_others(table["label"], classes)) for table in (catalog.recordings, catalog.annotations)
    )
    baseline = replace(catalog.baseline, classes=classes)
    return replace(catalog, recordings=with_split(recordings), annotations=annotations, baseline=baseline)


def decision_history(catalog: Catalog, rows: Sequence[Correction], path: Path) -> list[Correction]:
    """The `decisions` in `rows`, of every task, under the names that their recordings have in `catalog`."""
    known = _by_row(catalog.baseline.matches)
    new = [row for row in rows if (row.id, row.file) not in known]
    names, keys = {row.file for row in new}, {row.key for row in new} - {""}
    tables = (catalog.recordings, catalog.baseline.recordings, catalog.skipped.assign(key="", label=""))
    listed = pd.concat([table[["file", "key", "label"]] for table in tables])
    # The review page writes exact names, and then the rest of a large archive need not be indexed.
    exact = listed[listed["file"].isin(names) | listed["key"].isin(keys)]
    listed = exact if names <= set(exact["file"].tolist()) else listed
    return renamed(rows, Matcher(listed.drop_duplicates("file"), {}, Identities()).matches(path, rows, known))


def correction_for(
    catalog: Catalog, file: str, label: str, start_s: float | None = None, end_s: float | None = None
) -> Correction:
    """The row that gives `label` to a passage, or without times to the whole recording, whatever lies there now.

    An empty label takes the labels away, and `EXCLUDED` leaves the recording out.
    """
    recording = catalog.recordings[catalog.recordings["file"] == file].iloc[0]
    own = catalog.annotations[(catalog.annotations["file"] == file) & (catalog.annotations["label"] != "")]
    first_s, last_s = start_s or 0.0, end_s or math.inf
    inside = own.assign(start_s=own["start_s"].clip(lower=first_s), end_s=own["end_s"].clip(upper=last_s))
    old_label = leading_labels(inside[inside["start_s"] < inside["end_s"]]).get(file, "")
    row = Correction(file, old_label, label, key=recording["key"], task=catalog.task)
    in_parts = ((own["start_s"] > 0) | (own["end_s"] < math.inf)).any()
    if label == EXCLUDED or (start_s is None and end_s is None and not in_parts):
        return row
    return replace(row, start_s=first_s, end_s=last_s)


def renamed(rows: Sequence[Correction], matches: pd.DataFrame) -> list[Correction]:
    """The `decisions` in `rows` under today's names, without those whose recording has gone."""
    today = _by_row(matches)
    files = {row.row: today[row.id, row.file] for row in rows}
    named = (row if files[row.row] in ("", row.file) else replace(row, file=files[row.row]) for row in rows)
    return [row for row in decisions(named) if files[row.row]]


def by_recording(
    history: Sequence[Correction], task: str, tasks: Sequence[str], path: Path
) -> dict[str, list[Correction]]:
    """The rows of `history` that bear on `task`, one of the run's `tasks`. Exclusions bear on every task."""
    found: dict[str, list[Correction]] = defaultdict(list)
    for row in history:
        if row.task == task or (not row.task and len(tasks) < 2):
            found[row.file].append(row)
        elif row.new_label == EXCLUDED:
            # Its old label is another task's.
            found[row.file].append(replace(row, old_label=""))
        elif not row.task and not row.undone_at and (row.new_label or row.old_label not in ("", EXCLUDED)):
            cause = f"it names no task, and could be meant for another; add a column 'task', with {' or '.join(tasks)}"
            raise row_error(path, row.row, cause)
        elif row.old_label == EXCLUDED and not row.undone_at:
            own = found[row.file]
            own[:] = [replace(one, undone_at=one.undone_at or row.row) if _excludes(one) else one for one in own]
    return dict(found)


def with_table_spellings(history: History, labels: Iterable[str], task: str) -> dict[str, list[Correction]]:
    """`history` with its labels read as a label table's are, and spelt as the table's `labels` spell them.

    A class that the table lacks is spelt as the first row in force spells it.
    """

    def names(label: str) -> list[str]:
        return split_list(label) if task == "ensemble" and not is_placeholder(label) else [label]

    rows = sorted((row for own in history.values() for row in own), key=lambda row: (row.undone_at > 0, row.row))
    spellings = {spelling_key(name): name for label in labels for name in names(label)}
    classes = {"": "", EXCLUDED: EXCLUDED}
    for label in (label for row in rows for label in (row.new_label, row.old_label, row.guess) if label not in classes):
        # `NA` is a drum stroke here, since a correction has no reason to say that a value is missing.
        kept = (name for name in names(label) if spelling_key(name) in (*spellings, "na") or not is_placeholder(name))
        classes[label] = joined(spellings.setdefault(spelling_key(name), name) for name in kept)

    def spelt(row: Correction) -> Correction:
        old, new, guess = (classes[label] for label in (row.old_label, row.new_label, row.guess))
        same = (old, new, guess) == (row.old_label, row.new_label, row.guess)
        return row if same else replace(row, old_label=old, new_label=new, guess=guess)

    return {file: [spelt(row) for row in own] for file, own in history.items()}


def _corrected(
    recordings: pd.DataFrame,
    annotations: pd.DataFrame,
    history: History,
    path: Path,
    stand_ins: Sequence[str],
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """`recordings` and their `annotations` after the corrections, without the excluded; and why those were excluded."""
    parts, after, excluded = parts_of(annotations), {}, {}
    for file, hidden in zip(recordings["file"].tolist(), recordings["hidden"].tolist(), strict=True):
        rows = history.get(file, [])
        about_hidden = about_hidden_label(rows) if hidden else []
        own = replay(path, parts.get(file, [Part()]), rows[len(about_hidden) :], stand_ins=stand_ins)
        standing = [row for row in rows if not row.undone_at]
        hidden_excluded = standing and standing[-1] in about_hidden and _excludes(standing[-1])
        if hidden_excluded or any(part.label == EXCLUDED for part in own):
            excluded[file] = _why_excluded(standing)
        else:
            after[file] = own
    table = table_of(after)
    leading = leading_labels(table[table["label"] != ""])
    kept = recordings[~recordings["file"].isin(excluded)]
    return kept.assign(label=pd.array([leading.get(file, "") for file in after], str)), table, excluded


def about_hidden_label(rows: Sequence[Correction]) -> Sequence[Correction]:
    """The rows that correct a recording's hidden label: those before one finds it unlabelled, as a reviewer does."""
    for place, row in enumerate(rows):
        built_on = any(later.row < row.undone_at for later in rows[place + 1 :])
        if not row.old_label and (not row.undone_at or built_on):
            return rows[:place]
    return rows


def reasons_table(reasons: Mapping[str, str]) -> pd.DataFrame:
    return with_columns(pd.DataFrame(sorted(reasons.items()), columns=list(SKIPPED)), SKIPPED)


def _uncorrected(catalog: Catalog) -> pd.DataFrame:
    """The annotations before any correction."""
    untouched = ~catalog.annotations["file"].isin(catalog.baseline.recordings["file"])
    return pd.concat([catalog.annotations[untouched], catalog.baseline.annotations])


def _by_row(matches: pd.DataFrame) -> dict[tuple[str, str], str]:
    written = zip(matches["id"].tolist(), matches["written"].tolist(), strict=True)
    return dict(zip(written, matches["file"].tolist(), strict=True))


def _excludes(row: Correction) -> bool:
    return row.new_label == EXCLUDED


def _why_excluded(standing: Sequence[Correction]) -> str:
    for row in filter(_excludes, reversed(standing)):
        return f"excluded by row {row.row} of the corrections: {row.reason}".removesuffix(": ")
    return "its label marks it as excluded"
