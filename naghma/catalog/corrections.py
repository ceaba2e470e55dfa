"""The corrections file: one CSV of people's decisions, which is only ever appended to.

A row says that a recording's label was `old_label` and is `new_label`, and later rows build on earlier ones. Equal
labels confirm; an empty old label labels an unlabelled recording; an empty new one takes the label away; and the new
label `(excluded)` leaves the recording out.
"""

import codecs
import csv
import datetime
import getpass
import io
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import pandas as pd

from naghma.catalog.cells import guard, number, tidy
from naghma.catalog.sheets import Sheet, read_sheet, read_text, row_error
from naghma.errors import InputError
from naghma.store import lock

FORMAT = 1
EXCLUDED = "(excluded)"
QUEUES = ("suspect", "next", "sample")
UNDO = "undo"

_COLUMNS = {
    "file": ("filename", "recording", "path"),
    "old_label": ("old", "was"),
    "new_label": ("new",),
    "reason": (),
    "who": (),
    "when": (),
    "key": (),
    "queue": (),
    "guess": (),
    "format": (),
}
_LABELS = ("old_label", "new_label", "guess")


@dataclass(frozen=True)
class Correction:
    """One row. `append_correction` fills in `who` and `when` where they are empty."""

    file: str
    old_label: str
    new_label: str
    reason: str = ""
    who: str = ""
    when: str = ""
    key: str = ""
    """The recording's content key, by which it is found after a move."""
    queue: str = ""
    """The review queue that asked, one of `QUEUES`; or `UNDO`, which takes back the recording's latest decision."""
    guess: str = ""
    """The label that the model proposed when the question was asked."""
    row: int = 0
    """Where it stands in the file, once read."""

    def undoing(self) -> "Correction":
        """The row that takes this one back."""
        return Correction(self.file, self.new_label, self.old_label, key=self.key, queue=UNDO)


CORRECTIONS: dict[str, str | float] = {field.name: "" for field in fields(Correction)} | {"row": 0}
"""The columns of `Catalog.corrections`."""


def spelt_out(label: str) -> str:
    """`EXCLUDED` for each way of typing it, and any other label as it is."""
    return EXCLUDED if label.casefold().strip("()") in ("exclude", "excluded") else label


def read_corrections(path: Path) -> list[Correction]:
    """Every row of the file, in order. A file that is absent or empty has none."""
    sheet = _sheet(path)
    return [_correction(path, row, cells) for row, cells in sheet.rows] if sheet else []


def in_force(corrections: Iterable[Correction]) -> list[Correction]:
    """`corrections` without undo rows and the rows that they took back."""
    kept: dict[int, Correction] = {}
    standing: dict[str, list[int]] = {}
    for place, correction in enumerate(corrections):
        earlier = standing.setdefault(correction.file, [])
        if correction.queue != UNDO:
            kept[place] = correction
            earlier.append(place)
        elif earlier and kept[earlier[-1]].new_label == correction.old_label:
            del kept[earlier.pop()]
        else:
            # What it undid was edited or deleted by hand, so it must match the data like any other row.
            kept[place] = correction
    return list(kept.values())


def sample_answers(corrections: pd.DataFrame) -> pd.DataFrame:
    """`file`, `guess` and `answer` for each recording that was judged in the random sample, from `Catalog.corrections`.

    Only these give an unbiased accuracy. `answer` is the recording's latest label; one that has since been excluded or
    left unlabelled is not counted.
    """
    asked = corrections[corrections["queue"] == "sample"].drop_duplicates("file")[["file", "guess"]]
    latest = corrections.drop_duplicates("file", keep="last")[["file", "new_label"]]
    answers = asked.merge(latest, on="file").rename(columns={"new_label": "answer"})
    return answers[~answers["answer"].isin(["", EXCLUDED])].reset_index(drop=True)


def append_correction(path: Path, correction: Correction) -> None:
    """Add a row in the file's own dialect, creating the file if need be. The row is on disk when this returns."""
    when = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    correction = replace(correction, who=correction.who or _user(), when=correction.when or when)
    cells = {name: tidy(str(value)) for name, value in (asdict(correction) | {"format": FORMAT}).items()}
    cells["file"] = correction.file
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock(path):
        sheet = _sheet(path)
        if sheet and not sheet.delimiter:
            raise InputError(f'{path} is a workbook, which cannot be added to; save it as "CSV UTF-8"')
        # Checked as it will be read, so that no row is written that would then be refused.
        _correction(path, sheet.rows[-1][0] + 1 if sheet and sheet.rows else 2, cells)
        _append(path, _encoded(path, sheet, cells))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return ""


def _sheet(path: Path) -> Sheet | None:
    if not path.exists() or (path.stat().st_size < 64 and not tidy(read_text(path)[0])):
        return None
    return read_sheet(path, _COLUMNS, required=("file", "old_label", "new_label"))


def _correction(path: Path, row: int, cells: dict[str, str]) -> Correction:
    values = {name: tidy(cells[name]) for name in _COLUMNS} | {"file": cells["file"]}
    typed = values.pop("format")
    try:
        version = number(typed or "1")
    except ValueError as error:
        raise row_error(path, row, f"format '{typed}' {error}; leave it empty") from error
    if version > FORMAT:
        raise row_error(path, row, f"it is of format {typed}, and this release reads format {FORMAT}; upgrade naghma")
    values |= {name: spelt_out(values[name]) for name in _LABELS}
    values["queue"] = values["queue"].casefold()
    if values["queue"] not in ("", UNDO, *QUEUES):
        raise row_error(path, row, f"the queue '{values['queue']}' is none of {', '.join(QUEUES)} and {UNDO}")
    if not values["file"]:
        raise row_error(path, row, "it has no file")
    if not values["old_label"] and not values["new_label"]:
        raise row_error(path, row, "it has neither an old label nor a new one")
    return Correction(**values, row=row)


def _encoded(path: Path, sheet: Sheet | None, cells: dict[str, str]) -> bytes:
    """The bytes to add, with whatever must come before the row: a line end, or a header."""
    before, encoding = read_text(path) if path.exists() else ("", "utf-8")
    buffer = io.StringIO()
    ending = "\r\n" if "\r\n" in before else "\n"
    writer = csv.writer(buffer, delimiter=sheet.delimiter if sheet else ",", lineterminator=ending)
    if before and not before.endswith(("\n", "\r")):
        buffer.write(ending)
    header = sheet.header if sheet else []
    if missing := [name for name in _COLUMNS if name not in header]:
        # A file typed by hand may lack columns. A second header adds them and leaves the earlier rows as they are.
        writer.writerow(header := header + missing)
    writer.writerow(guard(cells[name], numerals=name in _LABELS) if name else "" for name in header)
    start = path.read_bytes()[:2] if path.exists() else b""
    if encoding == "utf-16":
        encoding = "utf-16-le" if start == codecs.BOM_UTF16_LE else "utf-16-be"
    # Only a new file gets a byte-order mark, without which Excel garbles names that are not Latin.
    return buffer.getvalue().encode(encoding.removesuffix("-sig") if start else "utf-8-sig")


def _append(path: Path, data: bytes) -> None:
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            # On a full disk, half a row would later be read as a decision.
            file.truncate(size)
            raise
