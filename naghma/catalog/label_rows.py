"""The rows of a label table, whether it is a spreadsheet or the work of Audacity or Raven, as checked values."""

import logging
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from naghma.catalog.cells import decimal_mark, number, seconds, tidy
from naghma.catalog.scan import is_output
from naghma.catalog.sheets import WORKBOOKS, Sheet, read_sheet, read_text, row_error
from naghma.errors import InputError

logger = logging.getLogger(__name__)

MAX_LABEL_LENGTH = 200
TONIC_RANGE_HZ = (20, 2000)

_COLUMNS = {
    "file": ("filepath", "filename", "files", "path", "recording", "audio"),
    "label": ("labels", "class"),
    "start_s": ("start", "start_time", "start_time_s", "start_sec", "start_seconds", "begin"),
    "end_s": ("end", "end_time", "end_time_s", "end_sec", "end_seconds", "stop"),
    "group": ("groups",),
    "tonic_hz": ("tonic",),
    "split": (),
    "fold": (),
    "status": (),
    "confidence": (),
}
_RAVEN_COLUMNS = dict.fromkeys(_COLUMNS, ()) | {
    "file": ("Begin Path", "Begin File"),
    "label": ("Annotation", "Class", "Species", "Type"),
    "start_s": ("Begin Time (s)",),
    "end_s": ("End Time (s)",),
    "offset_s": ("File Offset (s)",),
}
_GUESSED = ("sure", "unsure", "speech", "none")
_NO_NUMBER = ("", "-", "?", "na", "n/a", "nan", "null", "none")
_SPREADSHEET_ERRORS = ("#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NULL!", "#NUM!", "#SPILL!")
_TABLE_ENDING = re.compile(r"([._ -](table\.\d+\.)?(selections|labels))?\.[^./]+$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class LabelRow:
    """Missing text is empty and a missing number is NaN, as in a listing."""

    path: Path
    row: int
    file: str
    """As typed."""
    label: str
    start_s: float
    end_s: float
    group: str
    tonic_hz: float
    split: str
    fold: float

    @property
    def timed(self) -> bool:
        return not math.isnan(self.start_s)

    def error(self, cause: str) -> InputError:
        return row_error(self.path, self.row, cause)

    def seen_from(self, other: "LabelRow") -> str:
        """How to name this row in a message about `other`."""
        return f"row {self.row}" if self.path == other.path else f"row {self.row} of {self.path}"


def read_label_rows(path: Path) -> list[LabelRow]:
    """The rows of a spreadsheet, of one Audacity or Raven table, or of every such table under a folder."""
    reader = _annotation_reader(path)
    if not reader and not path.is_dir():
        return list(_rows(_without_guesses(read_sheet(path, _COLUMNS, required=("file", "label")))))
    if any(folder.name == "export" and is_output(folder.parent) for folder in path.resolve().parents):
        logger.warning("%s was exported by naghma: the guesses in it now count as given labels", path)
    return reader(path, path.name) if reader else _folder(path)


def _folder(path: Path) -> list[LabelRow]:
    rows = []
    for table in sorted(path.rglob("*.[tT][xX][tT]")):
        name = table.relative_to(path).as_posix()
        if "/." in f"/{name}":
            continue
        if reader := _annotation_reader(table):
            rows += reader(table, name)
        elif table.stat().st_size:
            logger.warning("%s is neither an Audacity nor a Raven table, and is passed over", table)
    if not rows:
        raise InputError(f"{path} holds no labels in Audacity or Raven tables (.txt)")
    return rows


def _annotation_reader(path: Path) -> Callable[[Path, str], list[LabelRow]] | None:
    if not path.is_file() or path.suffix.lower() in WORKBOOKS:
        return None
    with path.open("rb") as file:
        # Both formats open in ASCII, which UTF-16 only pads.
        start = file.read(4096).replace(b"\0", b"")
    if b"begin time (s)" in start.lower():
        return _raven
    return _audacity if re.match(rb"[^\w]*[\d.,:]+ *\t *[\d.,:]+ *(\t|\r|\n|$)", start) else None


def _audacity(path: Path, name: str) -> list[LabelRow]:
    """Audacity's export: start, end and text between tabs. A line that opens with a backslash holds frequencies."""
    text, encoding = read_text(path)
    cells = dict.fromkeys(_COLUMNS, "") | {"file": _TABLE_ENDING.sub("", name)}
    rows = []
    for row, line in enumerate(re.split("\r\n|\r|\n", text), 1):
        if line.strip() and not line.startswith("\\"):
            start, end, label = (cell.strip() for cell in f"{line}\t\t".split("\t")[:3])
            rows.append((row, cells | {"start_s": start, "end_s": end, "label": label}))
    return list(_rows(_without_points(Sheet(path, rows, [], "\t", encoding))))


def _raven(path: Path, name: str) -> list[LabelRow]:
    """Raven's selection table. Over several recordings its times run on, and `File Offset (s)` gives the true start."""
    sheet = _without_points(read_sheet(path, _RAVEN_COLUMNS, required=("start_s", "end_s")))
    if "label" not in sheet.header:
        raise InputError(f"{path} has no column of labels; head it Annotation or Label")
    rows: list[LabelRow] = []
    for found, (row, cells) in zip(_rows(sheet, file=_TABLE_ENDING.sub("", name)), sheet.rows, strict=True):
        offset_s = _value(path, row, cells, "offset_s", partial(seconds, mark="," if "," in cells["offset_s"] else "."))
        if not math.isnan(offset_s):
            found = replace(found, start_s=offset_s, end_s=round(offset_s + found.end_s - found.start_s, 6))
        elif rows and found.file != rows[0].file:
            raise found.error("the table covers several recordings, so it needs the column 'File Offset (s)'")
        rows.append(found)
    return rows


def _without_points(sheet: Sheet) -> Sheet:
    """Editors let people mark an instant, which holds no sound to learn from."""
    points = {row for row, cells in sheet.rows if cells["start_s"] and cells["start_s"] == cells["end_s"]}
    if points:
        logger.warning(
            "%s: marks of no length are not used (%d, the first in row %d)", sheet.path, len(points), min(points)
        )
    return replace(sheet, rows=[(row, cells) for row, cells in sheet.rows if row not in points])


def _without_guesses(sheet: Sheet) -> Sheet:
    """Training on naghma's own guesses would make them look certain, and hide their mistakes from the audit."""
    if "confidence" not in sheet.header:
        return sheet
    if "status" not in sheet.header:
        logger.warning("%s has a confidence column, as guesses do, but its labels all count as given", sheet.path)
        return sheet
    rows = [(row, cells) for row, cells in sheet.rows if cells["status"].casefold() not in _GUESSED]
    if guesses := len(sheet.rows) - len(rows):
        logger.warning(
            "%s: %d rows are naghma's own guesses and are not used; set status to 'given' on those you have checked",
            sheet.path,
            guesses,
        )
    return replace(sheet, rows=rows)


def _rows(sheet: Sheet, *, file: str = "") -> Iterator[LabelRow]:
    """Check each row. `file` names the recording where the table does not."""
    path = sheet.path
    times = [text for _, cells in sheet.rows for text in (cells["start_s"], cells["end_s"]) if text]
    # LibreOffice saves a typed 1:30 as 01:30:00.
    if times and all(re.fullmatch(r"\d+:\d\d:00", text) for text in times):
        logger.warning("%s: times such as %s are read as hours:minutes:seconds", path, times[-1])
    # Spreadsheets part cells with semicolons exactly where the comma is the decimal mark.
    mark = decimal_mark(times + [cells["tonic_hz"] for _, cells in sheet.rows]) or "," * (sheet.delimiter == ";")
    time, hertz = partial(seconds, mark=mark), partial(number, unit="hz", mark=mark)
    for row, cells in sheet.rows:
        split, fold = cells["split"].casefold(), cells["fold"]
        found = LabelRow(
            path,
            row,
            file=cells["file"] or file,
            label=tidy(cells["label"]),
            start_s=_value(path, row, cells, "start_s", time),
            end_s=_value(path, row, cells, "end_s", time),
            group=tidy(cells["group"]),
            tonic_hz=_value(path, row, cells, "tonic_hz", hertz),
            # A catalogue may use these two headings for something else.
            split=split if split in ("train", "test") else "",
            fold=float(fold) if fold.isdecimal() else math.nan,
        )
        if fault := _fault(found):
            raise found.error(fault)
        yield found


def _value(path: Path, row: int, cells: dict[str, str], column: str, parse: Callable[[str], float]) -> float:
    if cells[column].casefold() in _NO_NUMBER:
        return math.nan
    try:
        return parse(tidy(cells[column]))
    except ValueError as error:
        raise row_error(path, row, f"{column} '{tidy(cells[column])}' {error}") from error


def _fault(row: LabelRow) -> str:
    if not row.file:
        return "it has no file"
    if len(row.label) > MAX_LABEL_LENGTH:
        return f"the label is longer than {MAX_LABEL_LENGTH} characters, which is the limit"
    if row.label in _SPREADSHEET_ERRORS:
        return f"the label {row.label} is a spreadsheet's error; type the label, or empty the cell"
    if math.isnan(row.start_s) != math.isnan(row.end_s):
        return "it has only one of start_s and end_s; give both, or neither to label the whole recording"
    if row.end_s <= row.start_s:
        return f"it ends at {row.end_s:g} s, which is not after its start at {row.start_s:g} s"
    low, high = TONIC_RANGE_HZ
    if row.tonic_hz < low or row.tonic_hz > high:
        return f"tonic_hz {row.tonic_hz:g} is outside {low} to {high} Hz; leave it empty if it is not known"
    return ""
