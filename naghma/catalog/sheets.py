"""The one reader of people's tables: CSV in any dialect that a spreadsheet saves, and `.xlsx`.

Rows are numbered as a spreadsheet numbers them: from 1, with titles, the header and empty rows counted.
"""

import csv
import datetime
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from naghma.catalog.cells import tidy, unguard
from naghma.errors import InputError

MAX_BYTES = 300_000_000
MAX_ROWS = 2_000_000
HEADER_WITHIN_ROWS = 100
WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_DELIMITERS = ",;\t|"

Columns = Mapping[str, Sequence[str]]
"""Each column's name, and the other headings that mean it, best first. Case, spaces and punctuation do not count."""


@dataclass(frozen=True)
class Sheet:
    """A table's cells as text. Columns that were not asked for are left out."""

    path: Path
    rows: list[tuple[int, dict[str, str]]]
    """Each row's number and its cells by column, for rows that have any. An absent column gives empty cells."""
    header: list[str]
    """The column at each position of the last header; empty text where it is none of those asked for."""
    delimiter: str
    """Empty for a workbook."""
    encoding: str


def row_error(path: Path, row: int, cause: str) -> InputError:
    return InputError(f"{path}, row {row}: {cause}")


def read_text(path: Path) -> tuple[str, str]:
    """A table's text and its encoding, which is UTF-8, or UTF-16 as in Excel's "Unicode text"."""
    _check_size(path, path.stat().st_size)
    data = path.read_bytes()
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        row = len((error.object[: error.start] + b".").splitlines())
        raise row_error(path, row, 'the text is not UTF-8; save the table as "CSV UTF-8"') from error


def read_sheet(path: Path, columns: Columns, *, required: Sequence[str]) -> Sheet:
    """Read the table under the first row that names the `required` columns."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f'{path}: {path.suffix} files cannot be read; save the table as .xlsx or as "CSV UTF-8"')
    headings = {_heading(other): (name, rank) for name in columns for rank, other in enumerate([name, *columns[name]])}

    def is_header(cells: Sequence[str]) -> bool:
        return {headings[key][0] for cell in cells if (key := _heading(cell)) in headings} >= set(required)

    grids: list[Iterable[list[str]]]
    if path.suffix.lower() in WORKBOOKS:
        sheets = {
            title: grid for title, grid in _workbook(path).items() if any(map(is_header, grid[:HEADER_WITHIN_ROWS]))
        }
        if len(sheets) > 1:
            raise InputError(f"{path}: the sheets {', '.join(sheets)} each hold a table; keep one, or join them")
        grids, delimiter, encoding = list(sheets.values()), "", ""
    else:
        text, encoding = read_text(path)
        _check_rows(path, text.count("\n"))
        top = list(islice(io.StringIO(text, newline=None), HEADER_WITHIN_ROWS))
        fitting = (mark for line in top for mark in _DELIMITERS if is_header(line.split(mark)))
        delimiter = next(fitting, "")
        grids = [_records(path, text, delimiter)] if delimiter else []

    header: list[str] = []
    places: list[tuple[str, int]] = []
    rows, blank = [], dict.fromkeys(columns, "")
    for row, cells in enumerate(grids[0] if grids else (), 1):
        # A header may come again, as where two tables were joined, and holds from there on.
        if is_header(cells):
            header = _header(path, row, cells, headings)
            places = [(name, place) for place, name in enumerate(header) if name]
        elif header:
            if delimiter and "".join(cells[len(header) :]).strip():
                cause = f"it has more cells than the header; put quotes around a cell that holds {delimiter!r}"
                raise row_error(path, row, cause)
            found = {name: unguard(cells[place].strip()) for name, place in places if place < len(cells)}
            if any(found.values()):
                rows.append((row, blank | found))
    if not header:
        wanted = " and ".join(f"'{name}'" for name in required)
        raise InputError(f"{path} lacks a column or its header: one row near the top must hold {wanted}")
    return Sheet(path, rows, header, delimiter, encoding)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES // 10**6} MB, which is the limit for a table")


def _check_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit for a table")


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]+", "", cell.casefold())


def _header(path: Path, row: int, cells: Sequence[str], headings: Mapping[str, tuple[str, int]]) -> list[str]:
    meanings = [headings.get(_heading(cell), ("", 0)) for cell in cells]
    best = dict(sorted(meanings, reverse=True))
    header = [name if best[name] == rank else "" for name, rank in meanings]
    for place, name in enumerate(header):
        if name and name in header[:place]:
            raise row_error(path, row, f"two columns are headed '{tidy(cells[place])}'; rename one")
    return header


def _records(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    # Strict, or a quote that is never closed would swallow the rows below it.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    row = 1
    try:
        for cells in reader:
            yield cells
            row += 1
    except csv.Error as error:
        raise row_error(path, row, f"a quotation mark is unpaired or out of place ({error})") from error


def _workbook(path: Path) -> dict[str, list[list[str]]]:
    """The cells of each visible sheet."""
    from openpyxl import load_workbook

    grids = {}
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            _check_size(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            # They are about styles and validation rules, which are not read.
            warnings.simplefilter("ignore", UserWarning)
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    # Some programs record a wrong extent, which would cut the table short.
                    sheet.reset_dimensions()
                    grids[sheet.title] = [[_shown(cell) for cell in row] for row in islice(sheet.rows, MAX_ROWS)]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{path} cannot be opened as a workbook ({error}); save it again as .xlsx") from error
    return grids


def _shown(cell: Any) -> str:
    """A cell as it was typed, as far as its value and format tell."""
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, rest = divmod(value.total_seconds(), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # Excel takes a typed 1:30 for half past one, and shows it without seconds.
        return f"{clock}:{rest:09.6f}".rstrip("0").rstrip(".") if "s" in cell.number_format.lower() else clock
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return str(value)
