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

from naghma.catalog.cells import heading_key, quoted_list, tidy, unguard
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
Columns = Mapping[str, Sequence[str]]
"""Each column's name, and the other headings that mean it, best first. Case, spaces and punctuation do not count."""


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
    encoding: str = ""
    quoted: dict[int, str] = field(default_factory=dict)
    """The CSV text of each row that has a quotation mark."""
    unsaved: Mapping[tuple[int, int], str] = field(default_factory=dict)
    """The name, such as `B7`, of each (row, position) that holds a formula whose value was never saved."""

    @property
    def name(self) -> str:
        return f"{self.path}, sheet '{self.sheet}'" if self.sheet else str(self.path)

    def column(self, position: int) -> Iterator[str]:
        """The cells under one heading that are not empty."""
        return (cells[position] for cells in self.rows.values() if cells.get(position))

    def records(self, positions: Mapping[str, int]) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's number and its cells at `positions`, by name, for the rows that have any."""
        for (row, position), cell in self.unsaved.items():
            if row in self.rows and position in positions.values():
                cause = f"the formula in {cell} has no saved value; open the workbook in a spreadsheet and save it"
                raise row_error(self.name, row, cause)
        for row, cells in self.rows.items():
            if found := {name: unguard(cells[place]) for name, place in positions.items() if cells.get(place)}:
                yield row, found


@dataclass(frozen=True)
class Sheet:
    """A file's rows under fixed column names. Columns that were not asked for are left out."""

    path: Path
    rows: list[tuple[int, dict[str, str]]]
    """Each row's number and its cells by column, for rows that have any. An absent column gives empty cells."""
    header: list[str]
    """The column at each position of the last header; empty text where it is none of those asked for."""
    delimiter: str
    """Empty for a workbook."""
    encoding: str
    tables: list[Table]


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


def read_sheet(path: Path, columns: Columns, *, required: Sequence[str]) -> Sheet:
    """Read a file whose headings are fixed, from the first row that names the `required` columns."""
    meanings = {heading_key(text): (name, rank) for name in columns for rank, text in enumerate([name, *columns[name]])}

    def is_header(cells: Collection[str]) -> bool:
        return {meanings[key][0] for cell in cells if (key := heading_key(cell)) in meanings} >= set(required)

    tables = read_tables(path, is_header, wanted=" and ".join(f"'{name}'" for name in required))
    if len(titles := dict.fromkeys(table.sheet for table in tables)) > 1:
        raise InputError(f"{path}: the sheets {', '.join(titles)} each hold a table; keep one, or join them")
    rows, blank = [], dict.fromkeys(columns, "")
    for table in tables:
        keys = {place: key for place, text in table.headings.items() if (key := heading_key(text)) in meanings}
        # The best heading for each column comes last, and so wins.
        ranked = sorted(keys, key=lambda place: meanings[keys[place]], reverse=True)
        positions = {meanings[keys[place]][0]: place for place in ranked}
        refuse_repeated_headings(table, positions.values())
        rows += [(row, blank | cells) for row, cells in table.records(positions)]
    names = {place: name for name, place in positions.items()}
    header = [names.get(place, "") for place in range(max(table.headings) + 1)]
    return Sheet(path, rows, header, table.delimiter, table.encoding, tables)


def refuse_repeated_headings(table: Table, positions: Iterable[int]) -> None:
    """Refuse a table in which another column has the same heading as one of those at `positions`."""
    used = {heading_key(table.headings[place]): place for place in positions}
    for place, text in table.headings.items():
        if used.get(heading_key(text), place) != place:
            repeated = tidy(table.headings[max(place, used[heading_key(text)])])
            raise row_error(table.name, table.header_row, f"two columns are headed '{repeated}'; rename one")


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
    text, encoding = read_text(path)
    lines = list(islice(io.StringIO(text, newline=None), HEADER_WITHIN_ROWS))
    readings = [(line, mark, line.split(mark)) for line in lines if line.strip() for mark in _DELIMITERS]
    for line, mark, cells in readings:
        if is_header(cells):
            template = Table(path, delimiter=mark, encoding=encoding)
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
