"""What each column of a label table means, judged by its heading.

Headings are compared by `heading_key`, so `Start (mm:ss)` is `startmmss` in the patterns here.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from naghma.catalog.cells import heading_key, quoted_list
from naghma.catalog.classes import is_placeholder
from naghma.catalog.scan import MEDIA
from naghma.catalog.sheets import Table, refuse_repeated_headings, row_error

TASKS = ("instrument", "ensemble", "mode")
TIME_COLUMNS = ("start_s", "end_s", "duration_s", "offset_s")

_UNITS = {
    "s": "s|secs?|seconds?|ssmsec|h?hmmss(?:ms|s*)|hms",
    "ms": "ms|msecs?|millis|milliseconds?",
    "min": "mins?|minutes?",
    "mm:ss": "m?mss+|minsec",
    "hh:mm": "h?hmm",
    "samples": "samples?|frames?",
}
_UNIT = "(?:in)?(?P<unit>{})?".format("|".join(_UNITS.values()))


def _time(words: str) -> str:
    return f"(?:t|time|seg|segment|clip|region|passage|cue)?(?:{words})(?:time|timestamp|timecode|at|pos)?{_UNIT}"


def _named(words: str) -> str:
    return f"(?:main|lead|leading|primary)?(?:{words})(?:name|names|label|class)?"


# For each meaning, patterns from the most certain to the least. The most certain heading of a table wins.
_PATTERNS = {
    "file": [
        *("file", "filepath", "filename", "files", "path", "recording", "audio"),
        "(?:audio|sound|wav|mp3|media|recording|clip|slice|source|full|rel|relative|begin)(?:file)?(?:path|url)",
        "(?:audio|sound|wav|mp3|media|recording|clip|slice|source|begin)?(?:file(?:names?|id)?|fname)",
        "(?:audio|recording|clip|track|tape|wav|sound)(?:s|name|id)?",
        "name",
    ],
    "label": ["label", "labels", "class", "(?:class|label)name|classlabel"],
    "category": ["annotations?", "species", "category", "type", "tags?"],
    "instrument": [_named("instrument")],
    "ensemble": [_named("ensemble|instruments|instrumentation")],
    "mode": [_named("modes?|ra+g(?:as?|am|s)?|dastgahs?|ma[kq]am(?:s|at)?")],
    "start_s": ["starts", _time("start|begin"), _time("beginning|from|onset|in") + "|tmin"],
    "end_s": ["ends", _time("end|stop"), _time("ending|finish|until|to|out") + "|tmax", _time("offset")],
    "duration_s": [_time("duration|dur|length")],
    "offset_s": [_time("fileoffset")],
    "group": ["group", "groups", "group(?:id|name)"],
    "tonic_hz": ["tonichz", "tonic", "tonic(?:inhz|freq|frequency|pitch|note)(?:hz)?"],
    "split": ["split"],
    "fold": ["fold"],
    "status": ["status"],
    "confidence": ["confidence"],
}
_COMPILED = {meaning: [re.compile(pattern) for pattern in patterns] for meaning, patterns in _PATTERNS.items()}
_ANY = {
    meaning: re.compile("|".join(patterns).replace("?P<unit>", "?:")).fullmatch
    for meaning, patterns in _PATTERNS.items()
}
_LABELS = ("label", "category", *TASKS)
_TIME_WORD = re.compile(r"(?!.*(?:year|date)).*(?:time|start|begin|sec)|t\d$")
_TIME_LIKE = re.compile(r"[\d.,]+(?:(?:[:;']|h|m|min) ?\d[\d.,]*)* ?(?:s|sec|\"|'')?")
_WORD_OR_DATE = re.compile(r"[^\W\d]|\d{4}-\d\d|\d+[/-]\w+[/-]\d|\d+\.\d+\.\d{4}")
_ROWS_JUDGED = 1000
_CLOCK_RANGE = re.compile(r"\d+:\d\d[\d:.,]*\s*(?:[-\u2013\u2014]+>?|to)\s*\d+:\d\d[\d:.,]*")


@dataclass(frozen=True)
class Header:
    """The meanings of one table's headings."""

    table: Table
    chosen: str
    """The heading that the user named as the label column, or empty text."""
    candidates: dict[str, list[int]]
    """For each meaning, the positions of the headings that have it, the most certain first."""

    @classmethod
    def of(cls, table: Table, label_column: str) -> "Header":
        keys = {place: heading_key(text) for place, text in table.headings.items()}
        candidates = {
            meaning: [place for pattern in patterns for place, key in keys.items() if pattern.fullmatch(key)]
            for meaning, patterns in _COMPILED.items()
        }
        candidates = {meaning: list(dict.fromkeys(places)) for meaning, places in candidates.items()}
        for row, cells in table.above.items() if candidates["file"] else ():
            if _names_recording(cells.get(candidates["file"][0], "")):
                cause = (
                    f"it names a recording but stands above the header in row {table.header_row}; move the header up"
                )
                raise row_error(table.name, row, cause)
        if label_column:
            chosen = [place for place, key in keys.items() if key == heading_key(label_column)]
            task = next((task for task in TASKS if set(chosen) & set(candidates[task])), "")
            candidates = {
                meaning: [] if meaning in _LABELS else [place for place in places if place not in chosen]
                for meaning, places in candidates.items()
            }
            candidates |= {"label": chosen} | ({task: chosen} if task else {})
        return cls(table, label_column, candidates)

    @property
    def tasks(self) -> list[str]:
        """The tasks that the headings ask for. A plain `label` column serves whichever is run, and asks for none."""
        if self._filled("label") and not self.chosen:
            return []
        return [task for task in TASKS if self._filled(task)]

    def label_position(self, task: str) -> int | None:
        """The column with the labels for `task`, if the table has one. Empty columns give way to filled ones."""
        rivals = list(dict.fromkeys(self._filled("label")[:1] + self._filled(task)))
        if len(rivals) > 1:
            first, second = (self.table.headings[place] for place in sorted(rivals[:2]))
            cause = f"both '{first}' and '{second}' could hold the labels, which is ambiguous"
            raise row_error(self.table.name, self.table.header_row, f"{cause}; choose one with --label-column")
        if rivals or self.tasks:
            return next(iter(rivals), None)
        empty = self.candidates["label"] + self.candidates[task] + self.candidates["category"]
        return next(iter(self._filled("category") + empty + self._only_text_column()), None)

    def positions(self, task: str) -> dict[str, int]:
        """Where each column that is read for `task` stands. `label` is absent if the table has none for it."""
        found = {name: places[0] for name, places in self.candidates.items() if places and name not in _LABELS}
        if (label := self.label_position(task)) is not None:
            found["label"] = label
            # naghma's table of pieces has a status and a confidence for each task.
            keys = {heading_key(text): place for place, text in self.table.headings.items()}
            found |= {name: keys[task + name] for name in ("status", "confidence") if task + name in keys}
        for name in ("start_s", "end_s"):
            # A less certain heading may be about something else: `From` may give a town or a date.
            if name in found and not any(one.fullmatch(self._key(found[name])) for one in _COMPILED[name][:2]):
                cells = self._typed(found[name])
                if cells and all(map(_WORD_OR_DATE.match, cells)):
                    del found[name]
        if "start_s" not in found and "duration_s" in found and "offset" in self._key(found.get("end_s")):
            # With an onset, the offset is the end. With a duration, it is the start.
            found["start_s"] = found.pop("end_s")
        if "start_s" not in found or "end_s" in found:
            found.pop("duration_s", None)
        if "confidence" not in found:
            found.pop("status", None)
        refuse_repeated_headings(self.table, found.values())
        if "start_s" not in found:
            self._refuse_unread_times(found.values())
        return found

    def unit(self, name: str, position: int) -> str:
        """The unit that the heading of a time column states: a key of `_UNITS`."""
        key = self._key(position)
        matches = (pattern.fullmatch(key) for meaning in (name, "end_s") for pattern in _COMPILED[meaning])
        stated = next(filter(None, matches)).groupdict().get("unit") or "s"
        unit = next(unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, stated))
        if unit == "samples":
            cause = f"'{self.table.headings[position]}' does not count time; give the times in seconds"
            raise row_error(self.table.name, self.table.header_row, cause)
        return unit

    def describe(self, positions: dict[str, int]) -> str:
        """Which heading was taken for what, and which were left, for the log."""
        headings = self.table.headings
        taken = ", ".join(
            f"'{headings[positions[name]]}' as {name}" for name in sorted(positions, key=positions.__getitem__)
        )
        left = [headings.get(place) or f"column {place + 1}" for place in self._unused(positions.values())]
        return f"read {taken}" + (f"; not used: {quoted_list(left)}" if left else "")

    def _key(self, position: int | None) -> str:
        return "" if position is None else heading_key(self.table.headings.get(position, ""))

    def _typed(self, position: int) -> list[str]:
        return [text for text in self.table.column(position) if not is_placeholder(text)]

    def _filled(self, meaning: str) -> list[int]:
        return [place for place in self.candidates[meaning] if any(self.table.column(place))]

    def _unused(self, used: Collection[int]) -> list[int]:
        filled = {place for cells in self.table.rows.values() for place, text in cells.items() if text}
        return sorted(filled - set(used))

    def _only_text_column(self) -> list[int]:
        """In a table about one recording, such as ELAN's, the one column of text holds the labels under any name."""
        if self.candidates["file"] or self.chosen:
            return []
        unused = self._unused([place for places in self.candidates.values() for place in places])
        text = [place for place in unused if self._key(place) not in ("", "view") and not self._holds_times(place)]
        return text if len(text) == 1 else []

    def _holds_times(self, position: int) -> bool:
        return all(map(_TIME_LIKE.fullmatch, self._typed(position)))

    def _refuse_unread_times(self, used: Collection[int]) -> None:
        """Times that were left unread would give each passage's label to its whole recording."""
        unused = [place for place in self._unused(used) if self._key(place)]
        suspects = [[place] for place in unused if any(map(_CLOCK_RANGE.fullmatch, self.table.column(place)))]
        suspects += [[place, place + 1] for place in unused if place + 1 in unused and self._looks_like_start(place)]
        if suspects:
            headings = quoted_list([self.table.headings[place] for place in suspects[0]])
            cause = f"the cells under {headings} look like times, but the heading is not known"
            fix = "give the times in two columns headed 'start' and 'end', or remove them"
            raise row_error(self.table.name, self.table.header_row, f"{cause}; {fix}")

    def _looks_like_start(self, position: int) -> bool:
        """Whether a column and the next hold, in most rows, a time and a later one."""
        pairs = [(cells.get(position, ""), cells.get(position + 1, "")) for cells in self.table.rows.values()]
        pairs = list(islice((pair for pair in pairs if not all(map(is_placeholder, pair))), _ROWS_JUDGED))
        rising = [pair for pair in pairs if all(map(_TIME_LIKE.fullmatch, pair)) and _parts(pair[0]) < _parts(pair[1])]
        if len(rising) <= len(pairs) / 2:
            return False
        # Plain numbers may be a track and a year, so they need a heading that speaks of time, or to start from zero.
        return bool(_TIME_WORD.match(self._key(position))) or any(
            len(_parts(end)) > 1 or (_parts(start) == [0] and _parts(end) < [1000]) for start, end in rising
        )


def is_header(cells: Collection[str], *, label_column: str) -> bool:
    """Whether a row names the files and their labels, or else the start and end of passages."""
    if any(map(_names_recording, cells)):
        return False
    keys = [heading_key(cell) for cell in cells]

    def has(*meanings: str) -> bool:
        return any(_ANY[meaning](key) for meaning in meanings for key in keys)

    if label_column:
        return heading_key(label_column) in keys and has("file", "start_s")
    return (has("file") and has(*_LABELS)) or (has("start_s") and has("end_s", "duration_s"))


def _names_recording(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in MEDIA


def _parts(time: str) -> list[float]:
    """The numbers in a time of any notation, such as the hours, minutes and seconds."""
    return [float(part) for part in re.findall(r"\d+(?:\.\d+)?", time.replace(",", "."))]
