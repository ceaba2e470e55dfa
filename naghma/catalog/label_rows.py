"""The rows of a label table as checked values, whether a person typed it or an annotation tool wrote it."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from naghma.catalog.cells import heading_key, hertz, quoted_list, tidy
from naghma.catalog.classes import class_names, is_placeholder
from naghma.catalog.editors import is_annotation_table, is_json, opens_with_times, read_headerless, regions
from naghma.catalog.headings import TASKS, Header, is_header
from naghma.catalog.scan import is_hidden, is_output
from naghma.catalog.sheets import WORKBOOKS, Records, Table, read_tables, row_error
from naghma.catalog.times import passage_fault, passages, time_cells
from naghma.errors import InputError

logger = logging.getLogger(__name__)

TONIC_RANGE_HZ = (20, 2000)

_GUESSED = ("sure", "unsure", "speech", "applause", "none")
_TABLE_ENDING = re.compile(r"([._ -](table\.\d+\.)?(selections|labels))?\.[^./]+$", re.IGNORECASE)
_TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".eaf", *WORKBOOKS)


class LabelRow(NamedTuple):
    """Missing text is empty and a missing number is NaN, as in a listing."""

    table: str
    """The file, and the sheet if there are several."""
    row: int
    file: str
    """As typed."""
    label: str
    start_s: float
    end_s: float
    group: str = ""
    tonic_hz: float = math.nan
    split: str = ""
    fold: float = math.nan
    hint: str = ""
    """What to add to the message if `file` is not found."""

    @property
    def timed(self) -> bool:
        return not math.isnan(self.start_s)

    def error(self, cause: str) -> InputError:
        return row_error(self.table, self.row, cause)

    def seen_from(self, other: "LabelRow") -> str:
        """How to name this row in a message about `other`."""
        return f"row {self.row}" if self.table == other.table else f"row {self.row} of {self.table}"


@dataclass(frozen=True)
class LabelTable:
    """What `--labels` names, read once: a spreadsheet, an annotation tool's table, or a folder of such tables."""

    path: Path
    headers: list[Header]

    @classmethod
    def read(cls, path: Path, *, label_column: str | None = None) -> "LabelTable":
        """`label_column` is the heading of the labels, where the user names it."""
        if any(folder.name == "export" and is_output(folder.parent) for folder in path.resolve().parents):
            logger.warning("%s was exported by naghma: the guesses in it now count as given labels", path)
        files = _annotation_files(path) if path.is_dir() else [path]
        chosen = label_column or ""
        return cls(path, [Header.of(table, chosen) for file in files for table in _tables(file, chosen)])

    @property
    def tasks(self) -> list[str]:
        """The tasks that the headings ask for, in the order of `TASKS`. There are none if the heading is `label`."""
        asked = {task for header in self.headers for task in header.tasks}
        return [task for task in TASKS if task in asked]

    def rows(self, task: str) -> list[LabelRow]:
        """Every row, with its class for `task`. The log says how the columns were read."""
        layouts = [(header, header.positions(task)) for header in self.headers]
        if not any("label" in positions for _, positions in layouts):
            cause = f"has no labels for the task {task}; its headings are {_headings(self.headers[0].table)}"
            raise InputError(f"{self.path} {cause}. Head the labels 'label', or name their column with --label-column")
        rows: list[LabelRow] = []
        readings = defaultdict(list)
        keep_na = True
        for header, positions in layouts:
            table = header.table
            if "label" not in positions and not header.tasks:
                logger.warning("%s has no column of labels; name it with --label-column", table.name)
            readings[header.describe(positions)].append(table.name)
            records = _with_regions(table, _without_guesses(table, positions, table.records(positions)))
            keep_na &= _mark_missing_na(table, records)
            rows += _label_rows(table, positions, records, name=self._recording_name(table))
        for reading, names in readings.items():
            others = f" and {len(set(names)) - 1} more" if len(set(names)) > 1 else ""
            logger.info("%s%s: %s", names[0], others, reading)

        def refuse(typed: str, cause: str) -> InputError:
            return next(row for row in rows if row.label == typed).error(cause)

        typed = [row.label for row in rows]
        classes = class_names(typed, lists=task == "ensemble", keep_na=keep_na, source=str(self.path), refuse=refuse)
        return [row if classes[row.label] == row.label else row._replace(label=classes[row.label]) for row in rows]

    def _recording_name(self, table: Table) -> str:
        """The recording that a table without a file column is named after."""
        name = table.path.name if table.path == self.path else table.path.relative_to(self.path).as_posix()
        return table.sheet or _TABLE_ENDING.sub("", name)


def _annotation_files(folder: Path) -> list[Path]:
    files = []
    for file in sorted(folder.rglob("*")):
        suffix = file.suffix.lower()
        if suffix not in _TABLE_SUFFIXES or not file.is_file() or any(map(is_hidden, file.relative_to(folder).parts)):
            continue
        if suffix in (".txt", ".tsv") and is_annotation_table(file):
            files.append(file)
        elif file.stat().st_size:
            logger.warning("%s is neither an Audacity nor a Raven nor an ELAN text table, and is passed over", file)
    if not files:
        raise InputError(f"{folder} holds no labels in Audacity, Raven or ELAN tables (.txt)")
    return files


def _tables(path: Path, label_column: str) -> list[Table]:
    if path.is_file() and path.suffix.lower() not in WORKBOOKS and opens_with_times(path):
        return [read_headerless(path)]
    wanted = (
        f"'file' and '{label_column}'" if label_column else "'file' and 'label', or the one given as --label-column"
    )
    return read_tables(path, partial(is_header, label_column=label_column), wanted=wanted)


def _without_guesses(table: Table, positions: dict[str, int], records: Records) -> Records:
    """Training on naghma's own guesses would make them look certain, and hide their mistakes from the audit."""
    if "status" not in positions:
        if "confidence" in positions:
            logger.warning("%s has a confidence column, as guesses do, but its labels all count as given", table.name)
        return records
    kept = []
    for row, cells in records:
        if cells.get("status", "").casefold() not in _GUESSED:
            kept.append((row, cells))
        elif is_json(cells.get("label", "")):
            # Label Studio hands the exported guess back beside the regions that a person submitted.
            kept.append((row, cells | {"tonic_hz": ""}))
    if guesses := len(records) - len(kept):
        logger.warning(
            "%s: %d rows are naghma's own guesses and are not used; set status to 'given' on those you have checked",
            table.name,
            guesses,
        )
    return kept


def _with_regions(table: Table, records: Records) -> Records:
    """`records` with one for each region where a label is Label Studio's JSON."""
    expanded = []
    for row, cells in records:
        if not is_json(cells.get("label", "")):
            expanded.append((row, cells))
            continue
        try:
            expanded += [(row, cells | part) for part in regions(cells["label"])]
        except ValueError as error:
            raise row_error(table.name, row, str(error)) from error
    return expanded


def _mark_missing_na(table: Table, records: Records) -> bool:
    """Mark each label `NA` that R wrote for a missing value, and tell whether all the others are known to be text.

    R puts quotes around its headings and all text, and none around a missing value. In naghma's own tables, which
    have a status, an unlabelled recording has an empty cell.
    """
    known = True
    for row, cells in records:
        if cells.get("label") == "NA" and '"NA"' not in table.quoted.get(row, "") and "status" not in cells:
            if table.header_row in table.quoted:
                cells["label"] = "<NA>"
            else:
                known = False
    return known


def _label_rows(table: Table, positions: dict[str, int], records: Records, *, name: str) -> Iterator[LabelRow]:
    """Check each row. `name` is the recording's, where the table has no column for it."""
    tonics = [cells["tonic_hz"] for _, cells in records if "tonic_hz" in cells]
    if note := next((text for text in tonics if text[:1].isalpha() and not is_placeholder(text)), ""):
        message = "%s: tonics such as '%s' are read as notes, from C3 to B3 unless an octave is given"
        logger.info(message, table.name, note)
    mark, hint = table.decimal_mark(time_cells(records) + tonics), ""
    if "file" not in positions:
        hint = f"; the table is taken to be about that recording, since none of {_headings(table)} is a 'file' column"
    keys = {column: heading_key(table.headings[place]) for column, place in positions.items()}
    from_editor = bool(hint) or keys.get("start_s", "").startswith("begintime")
    from_raven = keys.get("file", "").startswith("begin") or "Selection" in table.headings.values()
    instants, odd = [], []
    for (row, cells), (start_s, end_s) in zip(records, passages(table, positions, records, mark=mark), strict=True):
        # Editors let people mark an instant, which holds no sound to learn from.
        if from_editor and start_s == end_s:
            instants.append(row)
            continue
        group, split, fold = tidy(cells.get("group", "")), cells.get("split", "").casefold(), cells.get("fold", "")
        found = LabelRow(
            table.name,
            row,
            file=cells.get("file", name if hint else ""),
            # A line break may part the names of a list, so it stays until the classes are known.
            label="\n".join(map(tidy, cells.get("label", "").split("\n"))),
            start_s=start_s,
            end_s=end_s,
            group="" if is_placeholder(group) else group,
            tonic_hz=_tonic_hz(table, row, cells["tonic_hz"], mark) if "tonic_hz" in cells else math.nan,
            # A catalogue may use these two headings for something else.
            split=split if split in ("train", "test") else "",
            fold=float(fold) if fold.isdecimal() else math.nan,
            hint=hint,
        )
        if (split and not found.split) or (fold and math.isnan(found.fold)):
            odd.append(row)
        if fault := _fault(found):
            raise found.error(fault)
        # Raven's times run on from one recording into the next.
        if from_raven and "offset_s" not in positions and cells.get("file") != records[0][1].get("file"):
            raise found.error("the table covers several recordings, so it needs the column 'File Offset (s)'")
        yield found
    for level, rows, cause in (
        (logging.INFO, odd, "a split that is not train or test, or a fold that is not a number, is not used"),
        (logging.WARNING, instants, "marks of no length are not used"),
    ):
        if rows:
            logger.log(level, "%s: %s (%d, the first in row %d)", table.name, cause, len(rows), rows[0])


def _headings(table: Table) -> str:
    return quoted_list([text for text in table.headings.values() if text])


def _tonic_hz(table: Table, row: int, typed: str, mark: str) -> float:
    try:
        return math.nan if is_placeholder(text := tidy(typed)) else hertz(text, mark=mark)
    except ValueError as error:
        raise row_error(table.name, row, f"tonic_hz '{text}' {error}") from error


def _fault(row: LabelRow) -> str:
    if not row.file:
        return "it has no file"
    if "??" in row.group:
        return f"the group '{row.group}' has lost its letters, as in a save as ANSI; save the original as \"CSV UTF-8\""
    low, high = TONIC_RANGE_HZ
    if row.tonic_hz < low or row.tonic_hz > high:
        return f"tonic_hz {row.tonic_hz:g} is outside {low} to {high} Hz; leave it empty if it is not known"
    return passage_fault(row.start_s, row.end_s)
