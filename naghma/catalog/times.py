"""A table's columns of times: which they are, their units, and the passage that each row gives.

Headings are compared by `heading_key`, so `Start (mm:ss)` is `startmmss` in the patterns here.
"""

import logging
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, pairwise

from naghma.catalog.cells import heading_key, quoted_list, seconds, tidy
from naghma.catalog.classes import is_placeholder
from naghma.catalog.sheets import Records, Table, row_error

logger = logging.getLogger(__name__)

TO_THE_END = "end"
"""What a cell says for the end of the recording, which is read as infinity."""

# Each column's words, from the most certain to the least. `offset_s` is Raven's start within one of several files.
_WORDS = {
    "start_s": "start begin beginning from onset in tmin xmin",
    "end_s": "end stop ending finish until till to out tmax xmax offset",
    "duration_s": "duration dur length",
    "offset_s": "fileoffset",
}
_COLUMN_OF = {word: (name, rank) for name, words in _WORDS.items() for rank, word in enumerate(words.split())}
_CERTAIN_WORDS = 2
_UNITS = {
    "s": "s|secs?|seconds?|ssmsec|h?hmmss(?:ms|s*)|hms",
    "ms": "ms|msecs?|millis|milliseconds?",
    "min": "mins?|minutes?",
    "mm:ss": "m?mss+|minsec",
    "hh:mm": "h?hmm",
    "samples": "samples?|frames?",
}
_HEADING = re.compile(
    f"(?:t|time|seg|segment|clip|region|passage|cue)?(?P<word>{'|'.join(_COLUMN_OF)})"
    f"(?:time|timestamp|timecode|s?at|pos|point)?(?:in)?(?P<unit>{'|'.join(_UNITS.values())})?"
)
_SECONDS_IN = {"ms": 0.001, "min": 60}

_TIME_WORD = re.compile(r"(?!.*(?:year|date)).*(?:time|start|begin|sec)|t\d$")
_TIME_LIKE = re.compile(r"[\d.,]+(?:(?:[:;']|h|m|min) ?\d[\d.,]*)* ?(?:s|sec|\"|'')?")
_WORD_OR_DATE = re.compile(r"[^\W\d]|\d{4}-\d\d|\d+[/-]\w+[/-]\d|\d+\.\d+\.\d{4}")
_CLOCK_RANGE = re.compile(r"\d+:\d\d[\d:.,]*\s*(?:[-\u2013\u2014]+>?|to)\s*\d+:\d\d[\d:.,]*")
_ROWS_JUDGED = 1000


def time_headings(headings: Mapping[int, str]) -> dict[int, re.Match[str]]:
    """The headings that name a time, by position, the most certain first."""
    found = {place: match for place, text in headings.items() if (match := _HEADING.fullmatch(heading_key(text)))}
    # `pieces.csv` has both `start_s` and a rounded `start`.
    return dict(sorted(found.items(), key=lambda pair: (_COLUMN_OF[pair[1]["word"]][1], pair[1]["unit"] != "s")))


def names_passages(headings: Mapping[int, str]) -> bool:
    """Whether there are headings for a start, and for an end or a duration."""
    names = {_COLUMN_OF[match["word"]][0] for match in time_headings(headings).values()}
    return "start_s" in names and not names.isdisjoint(("end_s", "duration_s"))


def time_columns(table: Table, taken: Collection[int]) -> dict[str, int]:
    """The positions of the columns of times, by name, among those that are not `taken`.

    Refuses a table that seems to give times under headings that are not known.
    """
    found: dict[str, int] = {}
    headings = time_headings({place: text for place, text in table.headings.items() if place not in taken})
    for place, match in headings.items():
        name, rank = _COLUMN_OF[match["word"]]
        # `From` may give a town or a date.
        if rank < _CERTAIN_WORDS or not (cells := _typed(table, place)) or not all(map(_WORD_OR_DATE.match, cells)):
            found.setdefault(name, place)
    offset = "end_s" in found and headings[found["end_s"]]["word"] == "offset"
    if offset and "duration_s" in found and "start_s" not in found:
        # With an onset, the offset is the end. With a duration, it is the start.
        found["start_s"] = found.pop("end_s")
    if "start_s" not in found or "end_s" in found:
        found.pop("duration_s", None)
    if "start_s" not in found:
        _check_unread(table, table.unused([*taken, *found.values()]))
    return found


def holds_times(table: Table, place: int) -> bool:
    return all(map(_TIME_LIKE.fullmatch, _typed(table, place)))


def time_cells(records: Records) -> list[str]:
    return [cells[name] for _, cells in records for name in _WORDS if name in cells]


def passages(
    table: Table, positions: Mapping[str, int], records: Records, *, mark: str
) -> Iterator[tuple[float, float]]:
    """The start and end in seconds of each of `records`, or NaN for one that it lacks. `mark` is the decimal mark."""
    units = {name: _unit(table, positions[name]) if name in positions else "s" for name in _WORDS}
    typed = time_cells(records)
    # LibreOffice saves a typed 1:30 as 01:30:00.
    if typed and units["start_s"] == "s" and all(re.fullmatch(r"\d+:\d\d:00", text) for text in typed):
        logger.warning("%s: times such as %s are read as hours:minutes:seconds", table.name, typed[-1])
    for row, cells in records:
        times = {}
        for name in units if typed else ():
            if not is_placeholder(text := tidy(cells.get(name, ""))):
                try:
                    to_the_end = (name, text.casefold()) == ("end_s", TO_THE_END)
                    times[name] = math.inf if to_the_end else _seconds(text, units[name], mark)
                except ValueError as error:
                    raise row_error(table.name, row, f"{name} '{text}' {error}") from error
        start_s, end_s = times.get("start_s", math.nan), times.get("end_s", math.nan)
        if "duration_s" in times:
            end_s = round(start_s + times["duration_s"], 6)
        if "offset_s" in times:
            start_s, end_s = times["offset_s"], round(times["offset_s"] + end_s - start_s, 6)
        yield start_s, end_s


def passage_fault(start_s: float, end_s: float) -> str:
    """Why a row's times cannot be used, or empty text if they can."""
    if math.isnan(start_s) != math.isnan(end_s):
        return "it has only one of start_s and end_s; give both, or neither if it is about the whole recording"
    return f"it ends at {end_s:g} s, which is not after its start at {start_s:g} s" if end_s <= start_s else ""


def _unit(table: Table, place: int) -> str:
    """The key of `_UNITS` that the heading of a time column states."""
    stated = time_headings(table.headings)[place]["unit"] or "s"
    unit = next(unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, stated))
    if unit == "samples":
        raise table.header_error(f"'{table.headings[place]}' does not count time; give the times in seconds")
    return unit


def _seconds(text: str, unit: str, mark: str) -> float:
    """The time in a cell whose heading states `unit`. Raises `ValueError` with the cause."""
    if unit == "mm:ss" and text.count(":") == 2:
        # A spreadsheet took the typed minutes and seconds for hours and minutes.
        text = text.removesuffix(":00")
    elif unit == "hh:mm" and text.count(":") == 1:
        text += ":00"
    time = seconds(text, mark=mark)
    if ":" in text:
        return time
    if ":" in unit and time:
        raise ValueError(f"is not a time in {unit}, as its heading says")
    return round(time * _SECONDS_IN[unit], 6) if unit in _SECONDS_IN else time


def _typed(table: Table, place: int) -> list[str]:
    return [text for text in table.column(place) if not is_placeholder(text)]


def _check_unread(table: Table, unused: list[int]) -> None:
    """Times that were left unread would give each passage's label to its whole recording."""
    fix = "give the times in two columns headed 'start' and 'end'"

    def refusal(*places: int) -> Exception:
        headings = quoted_list([table.heading(place) for place in places])
        cause = f"the cells under {headings} look like times, but the heading is not known"
        return table.header_error(f"{cause}; {fix}, or remove them")

    for place in unused:
        if any(map(_CLOCK_RANGE.fullmatch, table.column(place))):
            raise refusal(place)
    for first, second in pairwise(unused):
        rising = _rising((cells.get(first, ""), cells.get(second, "")) for cells in table.rows.values())
        if any(len(start) > 1 and len(end) > 1 for start, end in rising):
            raise refusal(first, second)
        # Plain numbers may be a track and a year, a track and its length, or a disc and a track.
        if not rising or second != first + 1 or not (key := heading_key(table.headings.get(first, ""))):
            continue
        starts = [] if second in time_headings(table.headings) else [start for start, end in rising if end < [1000]]
        if _TIME_WORD.match(key) or [0] in starts:
            raise refusal(first, second)
        if starts:
            headings = quoted_list([table.heading(first), table.heading(second)])
            logger.warning("%s: %s are not used. If they are the times of passages, %s", table.name, headings, fix)


def _rising(pairs: Iterable[tuple[str, str]]) -> list[tuple[list[float], list[float]]]:
    """The numbers in each of `pairs` that is a time and a later one, provided that most are."""
    typed = list(islice((pair for pair in pairs if not all(map(is_placeholder, pair))), _ROWS_JUDGED))
    times = [(_numbers(start), _numbers(end)) for start, end in typed if all(map(_TIME_LIKE.fullmatch, (start, end)))]
    rising = [(start, end) for start, end in times if start < end]
    return rising if len(rising) > len(typed) / 2 else []


def _numbers(time: str) -> list[float]:
    """The numbers in a time of any notation, such as the hours, minutes and seconds."""
    return [float(part) for part in re.findall(r"\d+(?:\.\d+)?", time.replace(",", "."))]
