"""A folder of recordings joined with its label table."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from naghma.catalog.cells import spelling_key, tidy
from naghma.catalog.classes import LIST_SEPARATOR, class_names, joined, listed_names
from naghma.catalog.label_rows import LabelRow, LabelTable
from naghma.catalog.names import Names, ambiguity
from naghma.catalog.records import LISTING, SPANS, empty_table, leading_labels, with_columns
from naghma.catalog.scan import scan
from naghma.catalog.spans import ensemble_spans, inside_recording, without_overlaps
from naghma.errors import InputError
from naghma.store import atomic_file, store_folder, value_key

logger = logging.getLogger(__name__)

_ROWS_NAMED = 8
# In a row with times, the first two columns are about the passage, and the others still about the recording.
_OF_PASSAGE, _OF_RECORDING = ("label", "tonic_hz"), ("group", "split", "fold")

_Entry = dict[str, str | float]


def list_archive(
    archive: Path, labels: LabelTable | Path | None, *, pitch_tracks: bool, task: str = "instrument"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The listing (`LISTING`, with absolute paths) and the timed labels and tonics (`SPANS`) of a folder, for `task`.

    `labels` is a table, or a folder of Audacity, Raven or ELAN tables. Without it, each folder directly inside the
    archive gives its name to all that it holds. A span has either a label or a tonic, and overlaps none of its kind.
    """
    paths = archive_paths(archive, pitch_tracks=pitch_tracks)
    entries: dict[str, _Entry] = {file: {"file": file, "path": storable_path(path)} for file, path in paths.items()}
    timed: list[_Entry] = []
    if labels is None:
        for file, label in _folder_labels(archive, list(paths), task).items():
            entries[file]["label"] = label
    else:
        rows = (LabelTable.read(labels) if isinstance(labels, Path) else labels).rows(task)
        for file, own in _by_recording(rows, Names(paths, root=archive)).items():
            passages, tonic = _passages(file, paths[file], own, task)
            entries[file] |= tonic | _agreed(file, own, task)
            timed += passages
    spans = with_columns(pd.DataFrame(timed), SPANS).sort_values("file", kind="stable", ignore_index=True)
    for file, label in leading_labels(spans).items():
        entries[file]["label"] = label
    return with_columns(pd.DataFrame(list(entries.values())), LISTING), spans


def list_unlabelled(paths: Mapping[str, Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What `list_archive` returns, for recordings that have no labels. `paths` are absolute, by name."""
    listing = pd.DataFrame({"file": list(paths), "path": [storable_path(path) for path in paths.values()]})
    return with_columns(listing, LISTING), empty_table(SPANS)


def archive_paths(archive: Path, *, pitch_tracks: bool) -> dict[str, Path]:
    """The absolute path of each recording in `archive`, by name. There is at least one."""
    paths = scan(archive, pitch_tracks=pitch_tracks)
    if not paths:
        raise InputError(f"{archive} holds no recordings")
    return paths


def with_truth(listing: pd.DataFrame, table: Path, *, task: str = "instrument") -> pd.DataFrame:
    """`listing` with `truth` from a label table, in which a recording may have several rows. Only labels are taken."""
    matched = _by_recording(LabelTable.read(table).rows(task), Names(listing["file"].tolist()))
    spellings = {spelling_key(name): name for label in listing["label"].unique() for name in _names(label, task)}
    truth = {}
    for file, rows in matched.items():
        names = {spellings.get(spelling_key(name), name) for row in rows for name in _names(row.label, task)} - {""}
        truth[file] = joined(names) if task == "ensemble" else "|".join(sorted(names))
    return listing.assign(truth=[truth.get(file, "") for file in listing["file"].tolist()])


def _names(label: str, task: str) -> list[str]:
    return label.split(LIST_SEPARATOR) if task == "ensemble" else [label]


def storable_path(path: Path) -> str:
    """`path`, or a link to it in the store if it is not UTF-8 and so cannot be kept in a table."""
    try:
        str(path).encode()
    except UnicodeEncodeError:
        alias = store_folder("aliases") / (value_key(str(path)) + path.suffix.encode(errors="ignore").decode())
        with atomic_file(alias) as partial:
            partial.symlink_to(path)
        return str(alias)
    return str(path)


def _folder_labels(archive: Path, files: list[str], task: str) -> dict[str, str]:
    folders = {file: tidy(file.partition("/")[0]) for file in files if "/" in file}
    classes = class_names(
        list(folders.values()),
        lists=task == "ensemble",
        keep_na=True,
        source=str(archive),
        refuse=lambda folder, cause: InputError(f"{archive / folder}: {cause}"),
    )
    return {file: classes[folder] for file, folder in folders.items()}


def _by_recording(rows: list[LabelRow], names: Names) -> dict[str, list[LabelRow]]:
    matches = names.find_all(row.file for row in rows)
    matched: dict[str, list[LabelRow]] = defaultdict(list)
    lost: list[LabelRow] = []
    for row in rows:
        found = matches[row.file]
        if len(found) > 1:
            raise row.error(ambiguity(row.file, found))
        (matched[found[0]] if found else lost).append(row)
    if labelled := [row for row in lost if row.label]:
        raise labelled[0].error(_not_found(labelled, names))
    if lost:
        logger.warning("%s", lost[0].error(_not_found(lost, names)))
    if loose := [(row.file, file) for file, own in matched.items() for row in own if row.file != file and not row.hint]:
        logger.info("Names that were not exact (%d) were matched, such as '%s' to '%s'", len(loose), *loose[0])
    return matched


def _not_found(rows: list[LabelRow], names: Names) -> str:
    first, others = rows[0], rows[1:]
    cause = f"no recording is named '{tidy(first.file)}' (the nearest is '{names.nearest(first.file)}'){first.hint}"
    if "??" in first.file:
        cause += '; a save as ANSI turns other scripts into question marks, so save the original as "CSV UTF-8"'
    if others:
        cause += "; nor is any found for " + ", ".join(row.seen_from(first) for row in others[:_ROWS_NAMED])
    return cause + (f" and {len(others) - _ROWS_NAMED:,} more" if len(others) > _ROWS_NAMED else "")


def _agreed(file: str, rows: list[LabelRow], task: str) -> _Entry:
    """What the rows say of the whole recording. They may repeat or complete each other, but not disagree."""
    agreed: _Entry = {}
    firsts: dict[str, LabelRow] = {}
    for row in rows:
        for column in _OF_RECORDING if row.timed else _OF_PASSAGE + _OF_RECORDING:
            if not _is_given(value := getattr(row, column)):
                continue
            first, earlier = firsts.setdefault(column, row), agreed.setdefault(column, value)
            if column == "label" and task == "ensemble":
                agreed[column] = joined(listed_names([str(earlier), value]))
            elif value != earlier:
                cause = f"'{file}' has the {column} '{value}' here and '{earlier}' in {first.seen_from(row)}; keep one"
                raise row.error(cause + ", or give each a start_s and end_s" * (column in _OF_PASSAGE))
    return agreed


def _is_given(value: str | float) -> bool:
    # NaN is the one value that differs from itself.
    return value != "" and value == value


def _passages(file: str, path: Path, rows: list[LabelRow], task: str) -> tuple[list[_Entry], _Entry]:
    """The recording's spans, and its own tonic if it has one tonic that is given for most of its length."""
    timed = [row for row in rows if row.timed and (row.label or _is_given(row.tonic_hz))]
    if not timed:
        return [], {}
    whole = next((row for row in rows if row.label and not row.timed), None)
    if whole and (part := next((row for row in timed if row.label), None)):
        raise whole.error(f"'{file}' is labelled as a whole here and in parts in {part.seen_from(whole)}; keep one")
    timed, length_s = inside_recording(file, path, timed)
    labelled = [row for row in timed if row.label]
    if task == "ensemble":
        labels = ensemble_spans(labelled)
    else:
        labels = [(row.start_s, row.end_s, row.label) for row in without_overlaps(file, labelled, "label")]
    tonics = without_overlaps(file, [row for row in timed if _is_given(row.tonic_hz)], "tonic_hz")
    spans: list[_Entry] = [
        {"file": file, "start_s": start, "end_s": end, "label": label} for start, end, label in labels
    ]
    spans += [{"file": file, "start_s": row.start_s, "end_s": row.end_s, "tonic_hz": row.tonic_hz} for row in tonics]
    mostly = sum(row.end_s - row.start_s for row in tonics) > length_s / 2
    return spans, {"tonic_hz": tonics[0].tonic_hz} if mostly and len({row.tonic_hz for row in tonics}) == 1 else {}
