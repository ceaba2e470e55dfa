"""The sheets of an `.xlsx` workbook as text, the way a person sees them."""

import datetime
import logging
import warnings
import zipfile
import zlib
from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell

# The public readers make a cell for every position up to a row's last, which may be the 16,384th. This parser
# yields only the cells that the file holds, and also gives the merged ranges.
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from naghma.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worksheet:
    """Rows count from 1 and columns from 0. Empty cells are left out."""

    title: str
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    unsaved: dict[tuple[int, int], str] = field(default_factory=dict)
    """The name, such as `B7`, of each (row, column) that holds a formula whose value was never saved."""


def read_workbook(path: Path, *, max_bytes: int) -> list[Worksheet]:
    """The visible sheets. A cell that is merged downwards counts for each row that it covers."""
    sheets = []
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > max_bytes:
                raise InputError(f"{path} holds more than {max_bytes // 10**6} MB, which is the limit for a table")
            # They are about styles and validation rules, which are not read.
            warnings.simplefilter("ignore", UserWarning)
            for sheet in load_workbook(file, read_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheets.append(_read_sheet(sheet))
                else:
                    logger.warning("%s: the sheet '%s' is hidden, and is not read", path, sheet.title)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{path} cannot be opened as a workbook ({error}); save it again as .xlsx") from error
    return sheets


class _Parser(WorkSheetParser):
    """Reads saved values, and tells a formula that has none from an empty cell."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        # A formula that gave empty text has the type `str`.
        if cell["value"] is None and cell["data_type"] != "str" and element.find(FORMULA_TAG) is not None:
            cell |= {"value": "=", "data_type": "f"}
        return cell


def _read_sheet(sheet: Any) -> Worksheet:
    book, found = sheet.parent, Worksheet(sheet.title)
    formats = {"epoch": book.epoch, "date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
    with sheet._get_source() as source:
        parser = _Parser(source, sheet._shared_strings, data_only=True, **formats)
        for row, parsed in parser.parse():
            for cell in (ReadOnlyCell(sheet, **cell) for cell in parsed if cell["value"] is not None):
                if text := _shown(cell).strip():
                    found.rows.setdefault(row, {})[cell.column - 1] = text
                if cell.data_type == "f":
                    found.unsaved[row, cell.column - 1] = cell.coordinate
    numbers = sorted(found.rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        column = merged.min_col - 1
        if text := found.rows.get(merged.min_row, {}).get(column, ""):
            for row in numbers[bisect_right(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)]:
                found.rows[row][column] = text
    return found


def _shown(cell: Any) -> str:
    """A cell as it was typed, as far as its value and format tell."""
    value = cell.value
    if isinstance(value, str):
        return value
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
