"""A folder of recordings joined with its label table."""

import logging
import math
from collections import defaultdict
from pathlib import Path

import pandas as pd

from naghma.catalog.cells import tidy
from naghma.catalog.label_rows import LabelRow, read_label_rows
from naghma.catalog.names import Names, ambiguity
from naghma.catalog.records import LISTING, SPANS, leading_labels, with_columns
from naghma.catalog.scan import scan
from naghma.errors import InputError
from naghma.store import atomic_file, store_folder, value_key

logger = logging.getLogger(__name__)

# Regions drawn with a mouse overlap a little.
_OVERLAP_S = 1.0
_ROWS_NAMED = 8


def list_archive(archive: Path, labels: Path | None, *, pitch_tracks: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The listing (`LISTING`, with absolute paths) and the timed labels (`SPANS`) of a folder.

    `labels` is a table, or a folder of Audacity or Raven tables. Without it, each folder directly inside the archive
    gives its name to all that it holds.
    """
    found = scan(archive, pitch_tracks=pitch_tracks)
    if not found:
        raise InputError(f"{archive} holds no recordings")
    entries: dict[str, dict[str, str | float]] = {
        one.file: {"file": one.file, "path": _text(one.path)} for one in found
    }
    timed = []
    if labels is None:
        for file, entry in entries.items():
            entry["label"] = tidy(file.partition("/")[0]) if "/" in file else ""
    else:
        for file, rows in _by_recording(read_label_rows(labels), Names(entries)).items():
            entries[file] |= _agreed(file, rows)
            timed += _spans(file, rows)
    spans = with_columns(pd.DataFrame(sorted(timed), columns=list(SPANS)), SPANS)
    for file, label in leading_labels(spans).items():
        entries[file]["label"] = label
    return with_columns(pd.DataFrame(list(entries.values())), LISTING), spans


def with_truth(listing: pd.DataFrame, table: Path) -> pd.DataFrame:
    """`listing` with `truth` from a label table, in which a recording may have several rows. Only labels are taken."""
    matched = _by_recording(read_label_rows(table), Names(listing["file"].tolist()))
    truth = {file: "|".join(sorted({row.label for row in rows} - {""})) for file, rows in matched.items()}
    return listing.assign(truth=[truth.get(file, "") for file in listing["file"].tolist()])


def _text(path: Path) -> str:
    """`path`, or a link to it in the store if it is not UTF-8 and so cannot be kept in a table."""
    try:
        str(path).encode()
    except UnicodeEncodeError:
        alias = store_folder("aliases") / (value_key(str(path)) + path.suffix.encode(errors="ignore").decode())
        with atomic_file(alias) as partial:
            partial.symlink_to(path)
        return str(alias)
    return str(path)


def _by_recording(rows: list[LabelRow], names: Names) -> dict[str, list[LabelRow]]:
    matched: dict[str, list[LabelRow]] = defaultdict(list)
    lost: list[LabelRow] = []
    for row in rows:
        found = names.find(row.file)
        if len(found) > 1:
            raise row.error(ambiguity(row.file, found))
        (matched[found[0]] if found else lost).append(row)
    if labelled := [row for row in lost if row.label]:
        raise labelled[0].error(_not_found(labelled, names))
    if lost:
        logger.warning("%s", lost[0].error(_not_found(lost, names)))
    return matched


def _not_found(rows: list[LabelRow], names: Names) -> str:
    first, others = rows[0], rows[1:]
    cause = f"no recording is named '{tidy(first.file)}' (the nearest is '{names.nearest(first.file)}')"
    if others:
        cause += "; nor is any found for " + ", ".join(row.seen_from(first) for row in others[:_ROWS_NAMED])
    return cause + (f" and {len(others) - _ROWS_NAMED:,} more" if len(others) > _ROWS_NAMED else "")


def _agreed(file: str, rows: list[LabelRow]) -> dict[str, str | float]:
    """What the rows say of the whole recording. They may repeat or complete each other, but not disagree."""
    agreed: dict[str, str | float] = {}
    for column in ("label", "group", "tonic_hz", "split", "fold"):
        first = None
        for row in rows:
            value = getattr(row, column)
            if value == "" or (column == "label" and row.timed) or (isinstance(value, float) and math.isnan(value)):
                continue
            first = first or row
            if agreed.setdefault(column, value) != value:
                earlier = f"'{agreed[column]}' in {first.seen_from(row)}"
                fix = "keep one, or give each a start_s and end_s" if column == "label" else "keep one"
                raise row.error(f"'{file}' has the {column} '{value}' here and {earlier}; {fix}")
    return agreed


def _spans(file: str, rows: list[LabelRow]) -> list[tuple[str, float, float, str]]:
    """The recording's timed labels, in order and not overlapping."""
    timed = sorted((row for row in rows if row.timed and row.label), key=lambda row: (row.start_s, -row.end_s))
    if not timed:
        return []
    if whole := next((row for row in rows if row.label and not row.timed), None):
        raise whole.error(f"'{file}' is labelled as a whole here and in parts in {timed[0].seen_from(whole)}; keep one")
    last = timed[0]
    spans = [(file, last.start_s, last.end_s, last.label)]
    for row in timed[1:]:
        if row.start_s < last.end_s and row.label == last.label:
            spans[-1] = (file, spans[-1][1], max(row.end_s, last.end_s), row.label)
        elif row.start_s < last.end_s - _OVERLAP_S or row.end_s <= last.end_s:
            earlier = f"'{last.label}' in {last.seen_from(row)}"
            raise row.error(f"at {row.start_s:g} s '{file}' is '{row.label}' here and {earlier}; keep the leading one")
        else:
            spans.append((file, max(row.start_s, last.end_s), row.end_s, row.label))
        last = max(last, row, key=lambda row: row.end_s)
    return spans
