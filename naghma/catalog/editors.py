"""What annotation tools write beyond a plain table: Audacity's and ELAN's lines, and Label Studio's JSON cells."""

import ast
import io
import json
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from naghma.catalog.cells import seconds
from naghma.catalog.classes import LIST_SEPARATOR
from naghma.catalog.sheets import Table, read_text

_TIME = r"\d[\d.,:]*"
# Two times, which ELAN may put behind the names of a tier and a participant.
_TIMED_LINE = re.compile(rf"(?:[^\t]*\t){{0,3}}? *{_TIME} *\t *{_TIME} *(?:\t|$)")
# Audacity's frequencies, and ELAN's note of the media file.
_REMARK = ("\\", "#", '"#')


def opens_with_times(path: Path) -> bool:
    """Whether a text file starts with a timed label and no header."""
    lines = _first_lines(path)
    return bool(lines and _TIMED_LINE.match(lines[0]))


def is_annotation_table(path: Path) -> bool:
    """Whether a text file was written by Audacity, ELAN or Raven."""
    return opens_with_times(path) or any("begin time" in line.lower() for line in _first_lines(path))


def read_headerless(path: Path) -> Table:
    """Audacity's or ELAN's export, with the header that it lacks.

    A line has, between tabs: optionally a tier and other names; the start, the end and optionally the duration, each
    in one or more formats; and the label. Where there are several tiers, each becomes a column under its own name.
    """
    text, _ = read_text(path)
    numbered = enumerate(io.StringIO(text, newline=None), 1)
    lines = {row: list(map(str.strip, line.split("\t"))) for row, line in numbered if _is_entry(line)}
    first = next(iter(lines.values()))
    names = next(place for place, cell in enumerate(first) if re.fullmatch(_TIME, cell))
    formats, times = next(
        (
            layout
            for layout in product((3, 2, 1), (3, 2))
            if all(_fits(line[names:], *layout) for line in lines.values())
        ),
        (1, 2),
    )
    label = names + formats * times
    tiers = list(dict.fromkeys(line[0] for line in lines.values())) if names else []
    positions = {tier: place for place, tier in enumerate(tiers, 2)}
    rows = {}
    for row, line in lines.items():
        cells = dict(enumerate(line))
        rows[row] = {0: cells.get(names, ""), 1: cells.get(names + formats, "")}
        rows[row][positions.get(line[0], 2)] = cells.get(label, "")
        rows[row] |= dict(enumerate(line[label + 1 :], 3 + len(tiers)))
    # ELAN writes seconds with a decimal point, so where all its times are whole and large they are milliseconds.
    times_typed = [cells[place] for cells in rows.values() for place in (0, 1)]
    unit = " (ms)" if names and all(map(str.isdecimal, times_typed)) and max(map(int, times_typed)) >= 1000 else ""
    headings = [f"start{unit}", f"end{unit}", *(tiers or ["label"])]
    return Table(path, header_row=1, headings=dict(enumerate(headings)), rows=rows, delimiter="\t")


def is_json(cell: str) -> bool:
    return cell.startswith(("[{", '{"', '["', "['", "[]"))


def regions(cell: str) -> Iterator[dict[str, str]]:
    """The cells of one row for each region or choice in a cell of Label Studio's CSV. Raises `ValueError`."""
    try:
        # pandas writes a list as Python does.
        value = ast.literal_eval(cell) if cell.startswith("['") else json.loads(cell)
        parts = value if isinstance(value, list) else [value]
        if all(isinstance(part, str) for part in parts):
            parts = [{"choices": parts}]
        for part in parts:
            # naghma's export writes a wide dollar sign, since Label Studio takes `$name` for a field.
            label = LIST_SEPARATOR.join(part["choices"] if "choices" in part else part["labels"])
            times = {f"{name}_s": f"{max(part[name], 0):.6f}" for name in ("start", "end") if name in part}
            yield {"label": label.replace("\N{FULLWIDTH DOLLAR SIGN}", "$"), **times}
    except (ValueError, KeyError, TypeError, SyntaxError, RecursionError) as error:
        raise ValueError("the label is JSON, but not Label Studio's regions or choices") from error


def _first_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        start = file.read(4096)
    # This only tells the formats apart. A wrong encoding is refused when the table is read.
    text = start.decode(json.detect_encoding(start), errors="replace")
    return [line for line in text.splitlines() if _is_entry(line)]


def _is_entry(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(_REMARK)


def _fits(cells: list[str], formats: int, times: int) -> bool:
    """Whether `cells` open with a start and an end, and a duration if `times` is 3, each in `formats` formats."""
    if len(cells) <= formats * times:
        return False
    try:
        values = [seconds(cell, mark="," if "," in cell else ".") for cell in cells[: formats * times]]
    except ValueError:
        return False
    groups = [values[first : first + formats] for first in range(0, len(values), formats)]
    repeated = all(_same(value, group[0]) or _same(value / 1000, group[0]) for group in groups for value in group)
    return repeated and (times == 2 or _same(groups[1][0] - groups[0][0], groups[2][0]))


def _same(first_s: float, second_s: float) -> bool:
    """Equal, but for rounding to hundredths."""
    return abs(first_s - second_s) < 0.02
