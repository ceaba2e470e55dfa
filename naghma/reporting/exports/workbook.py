"""The catalogue as an Excel workbook, for people who will sort, filter and print it."""

import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from naghma.errors import InputError
from naghma.reporting.exports.files import Files
from naghma.reporting.pieces import piece_tasks

_TEXT, _DURATION, _DAY_S = "@", "[h]:mm:ss", 24 * 3600
_MOST_ROWS, _WIDEST, _MARGIN = 1_048_575, 70, 4
_NOTES = ("A", "A#", "B", "C", "C#", "D", "D#", "E", "F", "F#", "G", "G#")
# What XML cannot hold, and the underscore of any text that would be read as the format's escape for it.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_EXPLANATIONS = {
    "Piece": "A stretch of music between speech, applause, a long silence or a change of tonic.",
    "Confidence": "The estimated chance that the label is right.",
    "Status: given": "A person gave this label, in a table or as a correction.",
    "Status: sure": "A model's label, with enough confidence to accept without listening.",
    "Status: unsure": "A model's best guess. Listen before relying on it.",
    "Status: none": "No label was found.",
    "To change a label": "Use `naghma review`, then run and export again. Edits to this workbook are not read back.",
}


@dataclass(frozen=True)
class _Column:
    values: pd.Series
    format: str = _TEXT


def workbook(pieces: pd.DataFrame, without_pieces: pd.DataFrame, about: Mapping[str, str]) -> Files:
    """`catalogue.xlsx`: a row a piece; the `file` and `reason` of each recording that has none; and how it was made."""
    if len(pieces) > _MOST_ROWS:
        raise InputError(f"a workbook holds at most {_MOST_ROWS:,} rows, and there are {len(pieces):,} pieces")
    book, notes = Workbook(write_only=True), pd.Series({**about, **_EXPLANATIONS})
    _add_sheet(book, "Catalogue", _catalogue(pieces))
    if len(without_pieces):
        columns = {"File": _Column(without_pieces["file"]), "Reason": _Column(without_pieces["reason"])}
        _add_sheet(book, "Not catalogued", columns)
    _add_sheet(book, "About", {"Item": _Column(notes.index.to_series()), "Note": _Column(notes)}, is_list=False)
    book.save(content := io.BytesIO())
    yield "catalogue.xlsx", content.getvalue()


def _catalogue(pieces: pd.DataFrame) -> dict[str, _Column]:
    columns = {
        "File": _Column(pieces["file"]),
        "Piece": _Column(pieces["piece"], "0"),
        "Start": _Column(pieces["start_s"] / _DAY_S, _DURATION),
        "End": _Column(pieces["end_s"] / _DAY_S, _DURATION),
        "Length": _Column((pieces["end_s"] - pieces["start_s"]) / _DAY_S, _DURATION),
    }
    for task in piece_tasks(pieces):
        heading = task.capitalize()
        columns[heading] = _Column(pieces[task])
        columns[f"{heading} confidence"] = _Column(pieces[f"{task}_confidence"].where(pieces[task] != ""), "0%")
        columns[f"{heading} status"] = _Column(pieces[f"{task}_status"])
    if "tonic_hz" in pieces:
        columns["Tonic (Hz)"] = _Column(pieces["tonic_hz"], "0.0")
        columns["Nearest note"] = _Column(pieces["tonic_hz"].map(_note))
    return columns


def _note(hz: float) -> str:
    return _NOTES[round(12 * math.log2(hz / 440)) % 12] if hz > 0 else ""


def _add_sheet(book: Workbook, title: str, columns: Mapping[str, _Column], *, is_list: bool = True) -> None:
    sheet, rows = book.create_sheet(title), len(next(iter(columns.values())).values)
    for place, (heading, column) in enumerate(columns.items(), 1):
        longest = max(map(len, column.values), default=0) if column.format == _TEXT else len("00:00:00")
        sheet.column_dimensions[get_column_letter(place)].width = min(max(longest, len(heading)) + _MARGIN, _WIDEST)
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    if is_list:
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{rows + 1}"

    header = [_cell(sheet, heading, _TEXT) for heading in columns]
    for cell in header:
        cell.font, cell.fill = Font(bold=True), PatternFill("solid", fgColor="E7E6E6")
    sheet.append(header)
    formats = [column.format for column in columns.values()]
    for row in zip(*(column.values.tolist() for column in columns.values()), strict=True):
        sheet.append([_cell(sheet, value, format) for value, format in zip(row, formats, strict=True)])


def _cell(sheet: Any, value: str | float, format: str) -> Cell:
    cell = WriteOnlyCell(sheet)
    cell.number_format = format
    if isinstance(value, str):
        cell.value = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value) or None
        # openpyxl would take text that starts with = for a formula, and #N/A for an error.
        cell.data_type = "s"
        if len(value) > _WIDEST - _MARGIN:
            cell.alignment = Alignment(wrap_text=True)
    elif not math.isnan(value):
        cell.value = value
    return cell
