"""The corrections file: one CSV of people's decisions, which is only ever appended to.

A row says that a recording's label was `old_label` and is `new_label`, and later rows build on earlier ones. Equal
labels confirm; an empty old label labels an unlabelled recording; an empty new one takes the label away; and the new
label `(excluded)` leaves the recording out. A row with times gives the new label to that passage alone.

A decision is one row, or several that share an `id`. It is taken back by rows that name that id in `undoes`.
"""

import codecs
import csv
import datetime
import getpass
import io
import math
import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from naghma.catalog.cells import guard, number, tidy
from naghma.catalog.classes import is_placeholder
from naghma.catalog.records import with_columns
from naghma.catalog.sheets import Table, Vocabulary, read_tables, read_text, row_error
from naghma.catalog.times import TO_THE_END, passage_fault, passages, time_cells, time_columns
from naghma.errors import InputError
from naghma.store import lock, value_key

FORMAT = 2
EXCLUDED = "(excluded)"
SAMPLE = "sample"
QUEUES = ("suspect", "next", SAMPLE, "groups", "search", "list")
UNDO = "undo"

_COLUMNS = "file old_label new_label reason who when key queue guess format start_s end_s task id undoes draw".split()  # noqa: SIM905
# Times have the headings that they may have in a label table.
_HEADINGS = Vocabulary(
    **{name: [name] for name in _COLUMNS if "_" not in name}
    | {
        "file": ["file", "filename", "recording", "path"],
        "old_label": ["oldlabel", "old", "was"],
        "new_label": ["newlabel", "new"],
    }
)
_REQUIRED = ("file", "old_label", "new_label")
_LABELS = ("old_label", "new_label", "guess")
_TASKS = {"instrument": "instrument", "instruments": "ensemble", "ensemble": "ensemble"} | dict.fromkeys(
    ("mode", "raga", "dastgah", "makam"), "mode"
)


@dataclass(frozen=True)
class Correction:
    """One row. `append_decision` fills in `id`, and `who` and `when` where they are empty."""

    file: str
    old_label: str
    new_label: str
    reason: str = ""
    who: str = ""
    when: str = ""
    key: str = ""
    """The recording's content key, by which it is found after a move."""
    queue: str = ""
    """The part of the review page that asked, one of `QUEUES`; or `UNDO`."""
    guess: str = ""
    """The label that the model proposed when the question was asked."""
    start_s: float | None = None
    end_s: float | None = None
    """The passage; infinity is the recording's end. Without times, the row is about every part with the old label."""
    task: str = ""
    """Empty means the run's only task."""
    id: str = ""
    """Shared by the rows of one decision. A row that was typed without one is given one from its content when read."""
    undoes: str = ""
    """The id of the decision that this row takes back. An undo row without one takes back the recording's latest."""
    draw: int = 0
    """Its number in the random sample, if the recording was the next one in the drawn order when it was answered."""
    row: int = 0
    """Where it stands in the file, once read."""
    undone_at: int = 0
    """The row that took it back, or 0. Only `decisions` sets this."""

    @property
    def is_skip(self) -> bool:
        """Whether it only says that the listener could not tell, which changes no label."""
        return self.queue == SAMPLE and not self.old_label and not self.new_label


CORRECTIONS: dict[str, str | float] = vars(Correction("", "", "")) | {"start_s": math.nan, "end_s": math.nan}
"""The columns of `Catalog.corrections`."""


def corrections_table(rows: Iterable[Correction]) -> pd.DataFrame:
    """`rows` with the columns `CORRECTIONS`."""
    return with_columns(pd.DataFrame(map(vars, rows)), CORRECTIONS)


def with_exclusion_mark(label: str) -> str:
    """`EXCLUDED` for each way of typing it, and any other label as it is."""
    return EXCLUDED if label.casefold().strip("()") in ("exclude", "excluded") else label


def read_corrections(path: Path) -> list[Correction]:
    """Every row of the file, in order. A file that is absent or empty has none."""
    return _corrections(_tables(path))


def decisions(rows: Iterable[Correction]) -> list[Correction]:
    """`rows` without the undo rows, and with `undone_at` set on the rows that those took back."""
    kept: list[Correction] = []
    places: dict[str, list[int]] = {}
    latest: dict[str, list[int]] = {}
    for row in rows:
        if row.queue == UNDO:
            standing = [kept[place] for place in latest.get(row.file, []) if not kept[place].undone_at]
            implied = standing[-1].id if standing and standing[-1].new_label == row.old_label else ""
            # If what it undid was edited or deleted by hand, it must match the data like any other row.
            if undone := places.get(row.undoes or implied):
                for place in undone:
                    kept[place] = replace(kept[place], undone_at=kept[place].undone_at or row.row)
                continue
            if not row.old_label and not row.new_label:
                continue
        places.setdefault(row.id, []).append(len(kept))
        latest.setdefault(row.file, []).append(len(kept))
        kept.append(row)
    return kept


def append_decision(
    path: Path,
    rows: Sequence[Correction],
    *,
    id: str = "",
    check: Callable[[list[Correction]], object] | None = None,
) -> bool:
    """Add `rows` as one decision, in one write and in the file's own dialect. They are on disk when this returns.

    If a decision with this `id` is in the file already, nothing is written and the result is False, so a request may be
    repeated. `check` is called with all the rows that the file would then hold, while no one else can write to it, and
    may raise to refuse the decision.
    """
    with lock(path):
        tables = _tables(path)
        earlier = _corrections(tables)
        if any(row.id == tidy(id) for row in earlier):
            return False
        cells, added = _prepared(path, earlier, rows, id)
        if check:
            check(earlier + added)
        _append(path, _encoded(path, tables, cells))
    return True


def take_back(path: Path, decision: str, *, who: str = "", reason: str = "") -> bool:
    """Take back every row of the decision with this id. The result is False if that had been done before."""
    with lock(path):
        tables = _tables(path)
        earlier = _corrections(tables)
        rows = [row for row in decisions(earlier) if row.id == decision]
        if not rows:
            raise InputError(f"{path} holds no decision with the id '{decision}'")
        if all(row.undone_at for row in rows):
            return False
        undo = partial(replace, reason=reason, who=who, when="", queue=UNDO, guess="", undoes=decision, draw=0)
        reverse = [undo(row, old_label=row.new_label, new_label=row.old_label) for row in reversed(rows)]
        _append(path, _encoded(path, tables, _prepared(path, earlier, reverse, "")[0]))
    return True


def _prepared(
    path: Path, earlier: list[Correction], rows: Sequence[Correction], id: str
) -> tuple[list[dict[str, str]], list[Correction]]:
    """The cells to write, and the rows as they will be read, so that none is written that would then be refused."""
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    # The letter keeps a spreadsheet from taking the id for a number.
    id = id or f"d{uuid.uuid4().hex[:12]}"
    cells = [_cells(replace(row, who=row.who or _user(), when=row.when or now, id=id)) for row in rows]
    first = earlier[-1].row + 1 if earlier else 2
    times = [
        tuple(math.nan if time_s is None else round(time_s, 2) for time_s in (row.start_s, row.end_s)) for row in rows
    ]
    return cells, [_correction(path, first + place, own, *times[place]) for place, own in enumerate(cells)]


def _cells(row: Correction) -> dict[str, str]:
    cells = {name: tidy(str(value or "")) for name, value in vars(row).items()}
    times = {"start_s": _time_cell(row.start_s), "end_s": _time_cell(row.end_s)}
    return cells | times | {"file": row.file, "format": str(FORMAT)}


def _time_cell(time_s: float | None) -> str:
    """Seconds to two decimals. With three, a spreadsheet of another country would read the point as thousands."""
    if time_s is None:
        return ""
    return TO_THE_END if time_s == math.inf else f"{time_s:.2f}".rstrip("0").rstrip(".")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return ""


def _tables(path: Path) -> list[Table]:
    """One for each header in the file."""
    if not path.exists() or (path.stat().st_size < 64 and not tidy(read_text(path)[0])):
        return []
    wanted = " and ".join(f"'{name}'" for name in _REQUIRED)
    tables = read_tables(path, lambda cells: _HEADINGS.meanings(cells).issuperset(_REQUIRED), wanted=wanted)
    if len(titles := dict.fromkeys(table.sheet for table in tables)) > 1:
        raise InputError(f"{path}: the sheets {', '.join(titles)} each hold a table; keep one, or join them")
    return tables


def _positions(table: Table) -> dict[str, int]:
    found = {name: places[0] for name, places in _HEADINGS.positions(table.headings).items() if places}
    return found | time_columns(table, found.values())


def _corrections(tables: list[Table]) -> list[Correction]:
    rows, repeats = [], Counter[str]()
    for table in tables:
        positions = _positions(table)
        records = table.records(positions)
        times = passages(table, positions, records, mark=table.decimal_mark(time_cells(records)))
        for (place, cells), (start_s, end_s) in zip(records, times, strict=True):
            row = _correction(table.path, place, cells, start_s, end_s)
            if not row.id:
                # Not from the row number, which changes when a row above is deleted.
                content = value_key(row.file, row.old_label, row.new_label, row.start_s, row.end_s)
                repeats[content] += 1
                row = replace(row, id=f"t{content[:12]}-{repeats[content]}")
            rows.append(row)
    return rows


def _correction(path: Path, row: int, cells: dict[str, str], start_s: float, end_s: float) -> Correction:
    text = {name: tidy(cells.get(name, "")) for name in _COLUMNS}

    def whole_number(name: str) -> int:
        try:
            return 0 if is_placeholder(text[name]) else int(number(text[name]))
        except ValueError as error:
            raise row_error(path, row, f"{name} '{text[name]}' {error}") from error

    if whole_number("format") > FORMAT:
        cause = f"it is of format {text['format']}, and this release reads up to format {FORMAT}; upgrade naghma"
        raise row_error(path, row, cause)
    found = Correction(
        file=cells.get("file", ""),
        old_label=with_exclusion_mark(text["old_label"]),
        new_label=with_exclusion_mark(text["new_label"]),
        reason=text["reason"],
        who=text["who"],
        when=text["when"],
        key=text["key"],
        queue=UNDO if text["undoes"] else text["queue"].casefold(),
        guess=with_exclusion_mark(text["guess"]),
        start_s=None if math.isnan(start_s) else start_s,
        end_s=None if math.isnan(end_s) else end_s,
        task=_TASKS.get(text["task"].casefold(), text["task"]),
        id=text["id"],
        undoes=text["undoes"],
        draw=whole_number("draw"),
        row=row,
    )
    if fault := passage_fault(start_s, end_s) or _fault(found):
        raise row_error(path, row, fault)
    return found


def _fault(row: Correction) -> str:
    if row.queue not in ("", UNDO, *QUEUES):
        return f"the queue '{row.queue}' is none of {', '.join(QUEUES)} and {UNDO}"
    if row.task not in ("", *_TASKS):
        return f"the task '{row.task}' is none of instrument, ensemble and mode"
    if "??" in row.new_label or "\N{REPLACEMENT CHARACTER}" in row.new_label:
        return f"the label '{row.new_label}' has lost its letters; type it again, and save the file as \"CSV UTF-8\""
    if not row.file:
        return "it has no file"
    if not (row.old_label or row.new_label or row.is_skip or row.undoes):
        return "it has neither an old label nor a new one"
    if row.start_s is not None and EXCLUDED in (row.old_label, row.new_label):
        return "only a whole recording can be excluded; remove the times, or empty new_label to unlabel the passage"
    return ""


def _encoded(path: Path, tables: list[Table], rows: list[dict[str, str]]) -> bytes:
    """The bytes to add, with whatever must come before the rows: a line end, or a header."""
    table = tables[-1] if tables else Table(path, delimiter=",")
    if not table.delimiter:
        raise InputError(f'{path} is a workbook, which cannot be added to; save it as "CSV UTF-8"')
    before, encoding = read_text(path) if path.exists() else ("", "utf-8")
    buffer = io.StringIO()
    ending = "\r\n" if "\r\n" in before else "\n"
    writer = csv.writer(buffer, delimiter=table.delimiter, lineterminator=ending)
    if before and not before.endswith(("\n", "\r")):
        buffer.write(ending)
    names = {place: name for name, place in _positions(table).items() if name in _COLUMNS}
    # Times are written in seconds, so a column of times under any other heading is left empty.
    names = {place: name for place, name in names.items() if not name.endswith("_s") or name == table.headings[place]}
    header = [names.get(place, "") for place in table.headings]
    if missing := [name for name in _COLUMNS if name not in header]:
        # A file typed by hand may lack columns. A second header adds them and leaves the earlier rows as they are.
        writer.writerow(header := header + missing)
    for cells in rows:
        writer.writerow(
            guard(cells[name], numerals=name in (*_LABELS, "id", "undoes")) if name else "" for name in header
        )
    start = path.read_bytes()[:2] if path.exists() else b""
    if encoding == "utf-16":
        encoding = "utf-16-le" if start == codecs.BOM_UTF16_LE else "utf-16-be"
    # Only a new file gets a byte-order mark, without which Excel garbles names that are not Latin.
    return buffer.getvalue().encode(encoding.removesuffix("-sig") if start else "utf-8-sig")


def _append(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            # On a full disk, part of a decision would later be read as the whole of it.
            file.truncate(size)
            raise
