"""The one reader of people's tables: CSV in any dialect that a spreadsheet saves, and `.xlsx`.

Rows are numbered as a spreadsheet numbers them: from 1, with titles, the header and empty rows counted.
"""

import csv
import io
import json
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from naghma.catalog.cells import decimal_mark, heading_key, quoted_list, tidy, unguard
from naghma.errors import InputError

logger = logging.getLogger(__name__)

MAX_BYTES = 300_000_000
MAX_ROWS = 2_000_000
HEADER_WITHIN_ROWS = 100
WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
_QUOTED_BY_SPREADSHEET = re.compile(r'"((?:[^",]*(?:""|,))+[^",]*)"')

Cells = dict[int, str]
"""The cells of a row by position from 0. Empty cells may be left out."""
Records = list[tuple[int, dict[str, str]]]
"""Each row's number, and its cells that are not empty by the name of their column."""


class Vocabulary:
    """Each column's name, and patterns for the `heading_key` of its headings, from the most certain to the least."""

    def __init__(self, **patterns: Sequence[str]) -> None:
        self._patterns = {name: list(map(re.compile, ranked)) for name, ranked in patterns.items()}
        self._any = re.compile("|".join(pattern for ranked in patterns.values() for pattern in ranked))

    def positions(self, headings: Cells) -> dict[str, list[int]]:
        """For each column, the positions of the `headings` that mean it, the most certain first."""
        keys = {place: heading_key(text) for place, text in headings.items()}
        return {
            name: list(dict.fromkeys(place for pattern in ranked for place in keys if pattern.fullmatch(keys[place])))
            for name, ranked in self._patterns.items()
        }

    def meanings(self, cells: Iterable[str]) -> set[str]:
        """The columns that any of `cells` is a heading of. It is quick, since every row of a table is asked."""
        known = [cell for cell in cells if self._any.fullmatch(heading_key(cell))]
        return {name for name, places in self.positions(dict(enumerate(known))).items() if places} if known else set()


@dataclass(frozen=True)
class Table:
    """One header and the rows under it. A file holds several if it has several sheets, or repeats its header."""

    path: Path
    sheet: str = ""
    """The sheet's title, if the workbook has more than one."""
    header_row: int = 0
    headings: Cells = field(default_factory=dict)
    rows: dict[int, Cells] = field(default_factory=dict)
    above: dict[int, Cells] = field(default_factory=dict)
    """The rows before the first header, which are titles as a rule."""
    delimiter: str = ""
    """Empty for a workbook."""
    quoted: dict[int, str] = field(default_factory=dict)
    """The CSV text of each row that has a quotation mark."""
    unsaved: Mapping[tuple[int, int], str] = field(default_factory=dict)
    """The name, such as `B7`, of each (row, position) that holds a formula whose value was never saved."""

    @property
    def name(self) -> str:
        return f"{self.path}, sheet '{self.sheet}'" if self.sheet else str(self.path)

    def heading(self, position: int) -> str:
        """What to call a column in a message."""
        return self.headings.get(position) or f"column {position + 1}"

    def header_error(self, cause: str) -> InputError:
        return row_error(self.name, self.header_row, cause)

    def column(self, position: int) -> Iterator[str]:
        """The cells under one heading that are not empty."""
        return (cells[position] for cells in self.rows.values() if cells.get(position))

    def unused(self, used: Iterable[int]) -> list[int]:
        """The positions of the other columns that hold anything."""
        return [place for place in sorted(set().union(*self.rows.values()) - set(used)) if any(self.column(place))]

    def records(self, positions: Mapping[str, int]) -> Records:
        """The cells at `positions`, for the rows that have any. Refuses a column that could be misread."""
        used = {heading_key(self.headings[place]): place for place in positions.values()}
        for place, text in self.headings.items():
            if (other := used.get(heading_key(text), place)) != place:
                raise self.header_error(
                    f"two columns are headed '{tidy(self.headings[max(place, other)])}'; rename one"
                )
        for (row, position), cell in self.unsaved.items():
            if row in self.rows and position in positions.values():
                cause = f"the formula in {cell} has no saved value; open the workbook in a spreadsheet and save it"
                raise row_error(self.name, row, cause)
        return [
            (row, found)
            for row, cells in self.rows.items()
            if (found := {name: unguard(cells[place]) for name, place in positions.items() if cells.get(place)})
        ]

    def decimal_mark(self, numbers: Iterable[str]) -> str:
        """That of the table's `numbers`, or empty text if it cannot be told."""
        # Spreadsheets part cells with semicolons exactly where the comma is the decimal mark.
        return decimal_mark(numbers) or "," * (self.delimiter == ";")


def row_error(table: Path | str, row: int, cause: str) -> InputError:
    return InputError(f"{table}, row {row}: {cause}")


def read_text(path: Path) -> tuple[str, str]:
    """A table's text and its encoding, which is UTF-8, or UTF-16 as in Excel's "Unicode text"."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES // 10**6} MB, which is the limit for a table")
    data = path.read_bytes()
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        row = len((error.object[: error.start] + b".").splitlines())
        raise row_error(path, row, 'the text is not UTF-8; save the table as "CSV UTF-8"') from error
    if text.count("\n") > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit for a table")
    return text, encoding


def read_tables(path: Path, is_header: Callable[[Collection[str]], bool], *, wanted: str) -> list[Table]:
    """Every table in a file; there is at least one. `wanted` says, for a refusal, what a header must hold."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f'{path}: {path.suffix} files cannot be read; save the table as .xlsx or as "CSV UTF-8"')
    read = _workbook_tables if path.suffix.lower() in WORKBOOKS else _text_tables
    tables, top = read(path, is_header)
    if not tables:
        seen = f"its headings seem to be {quoted_list(top)}" if top else "it is empty"
        raise InputError(f"{path} lacks a column or its header: {seen}, and one row near the top must hold {wanted}")
    return tables


def _workbook_tables(path: Path, is_header: Callable[[Collection[str]], bool]) -> tuple[list[Table], list[str]]:
    """The tables of all sheets, and the row that looks most like a header."""
    # Imported only now, since openpyxl takes longer to load than most tables take to read.
    from naghma.catalog.workbook import read_workbook

    sheets = [sheet for sheet in read_workbook(path, max_bytes=MAX_BYTES) if sheet.rows]
    tables, unread, top = [], [], []
    for sheet in sheets:
        first_rows = [list(cells.values()) for cells in islice(sheet.rows.values(), HEADER_WITHIN_ROWS)]
        if any(map(is_header, first_rows)):
            template = Table(path, sheet.title if len(sheets) > 1 else "", unsaved=sheet.unsaved)
            tables += _split_at_headers(template, sheet.rows.items(), is_header)
        else:
            unread.append((sheet.title, max(first_rows, key=len)))
            top += first_rows
    for title, headings in unread if tables else ():
        logger.warning("%s: the sheet '%s' is not read, as its headings are %s", path, title, quoted_list(headings))
    return tables, max(top, key=len, default=[])


def _text_tables(path: Path, is_header: Callable[[Collection[str]], bool]) -> tuple[list[Table], list[str]]:
    """The tables of a text file, and the row that looks most like a header. The header shows the delimiter."""
    text, _ = read_text(path)
    lines = list(islice(io.StringIO(text, newline=None), HEADER_WITHIN_ROWS))
    readings = [(line, mark, line.split(mark)) for line in lines if line.strip() for mark in _DELIMITERS]
    for line, mark, cells in readings:
        if is_header(cells):
            template = Table(path, delimiter=mark)
            # Raven and ELAN put no quotes around cells, so in their tables a quotation mark is text.
            plain = mark == "\t" and "begin time" in line.lower() and '"' not in line
            rows = _unquoted_rows(text) if plain else _csv_rows(template, text)
            tables = _split_at_headers(template, rows, is_header)
            for table in tables:
                _refuse_long_rows(table)
            return tables, []
    widest = max((cells for _, _, cells in readings), key=len, default=[])
    return [], [text for cell in widest if (text := cell.strip().strip('"'))]


def _split_at_headers(
    template: Table, rows: Iterable[tuple[int, Cells]], is_header: Callable[[Collection[str]], bool]
) -> list[Table]:
    """A header may come again, as where two tables were joined, and holds from there on."""
    tables: list[Table] = []
    above: dict[int, Cells] = {}
    for row, cells in rows:
        if is_header(cells.values()):
            tables.append(replace(template, header_row=row, headings=cells, rows={}, above={} if tables else above))
        else:
            (tables[-1].rows if tables else above)[row] = cells
    return tables


def _refuse_long_rows(table: Table) -> None:
    last = max(table.headings)
    for row, cells in table.rows.items():
        if len(cells) > last + 1 and any(text for place, text in cells.items() if place > last):
            cause = f"it has more cells than the header; put quotes around a cell that holds {table.delimiter!r}"
            raise row_error(table.name, row, cause)


def _csv_rows(table: Table, text: str) -> Iterator[tuple[int, Cells]]:
    """The rows of CSV `text`. Those with quotation marks are also kept in `table.quoted`."""
    lines = io.StringIO(text, newline="")
    # One cell of a Label Studio export holds all the regions of a recording.
    csv.field_size_limit(MAX_BYTES)
    # Strict, or a quote that is never closed would swallow the rows below it.
    reader = csv.reader(lines, delimiter=table.delimiter, skipinitialspace=True, strict=True)
    row, start = 1, 0
    try:
        for texts in reader:
            if '"' in (typed := text[start : lines.tell()]):
                table.quoted[row] = typed
            yield row, dict(enumerate(map(str.strip, texts)))
            row, start = row + 1, lines.tell()
    except csv.Error as error:
        raise row_error(table.path, row, f"a quotation mark is unpaired or out of place ({error})") from error


def _unquoted_rows(text: str) -> Iterator[tuple[int, Cells]]:
    """The rows of tab-separated `text`. Only quotes that a spreadsheet would have added on saving are taken off."""
    for row, line in enumerate(io.StringIO(text, newline=None), 1):
        cells = dict(enumerate(map(str.strip, line.split("\t"))))
        for place, typed in cells.items():
            if quoted := _QUOTED_BY_SPREADSHEET.fullmatch(typed):
                cells[place] = quoted[1].replace('""', '"')
        yield row, cells
