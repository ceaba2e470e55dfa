"""What each column of a label table means, judged by its heading."""

from collections.abc import Collection
from dataclasses import dataclass

from naghma.catalog.cells import heading_key, quoted_list
from naghma.catalog.scan import MEDIA
from naghma.catalog.sheets import Table, Vocabulary, row_error
from naghma.catalog.times import holds_times, names_passages, time_columns, time_headings

TASKS = ("instrument", "ensemble", "mode")

_TASK_HEADING = "(?:main|lead|leading|primary)?(?:{})(?:name|names|label|class|played)?"
_HEADINGS = Vocabulary(
    file=[
        *("file", "filepath", "filename", "files", "path", "recording", "audio"),
        "(?:audio|sound|wav|mp3|media|recording|clip|slice|source|full|rel|relative|begin)(?:file)?(?:path|url)",
        "(?:audio|sound|wav|mp3|media|recording|clip|slice|source|begin|pathto)?(?:file(?:names?|id)?|fname)",
        "(?:audio|recording|clip|track|tape|wav|sound)(?:s|name|id)?",
        "name",
    ],
    label=["label", "labels", "class", "(?:class|label)name|classlabel"],
    category=["annotations?", "species", "category", "type", "tags?", "target"],
    instrument=[_TASK_HEADING.format("instrument")],
    ensemble=[_TASK_HEADING.format("ensemble|instruments|instrumentation")],
    mode=[_TASK_HEADING.format("modes?|ra+g(?:as?|am|s)?|dastgahs?|ma[kq]am(?:s|at)?")],
    group=["group", "groups", "group(?:id|name)"],
    tonic_hz=["tonichz", "tonic", "tonic(?:inhz|freq|frequency|pitch|note)(?:hz)?"],
    split=["split"],
    fold=["fold"],
    status=["status"],
    confidence=["confidence"],
)
_LABELS = ("label", "category", *TASKS)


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
        candidates = _HEADINGS.positions(table.headings)
        for row, cells in table.above.items() if candidates["file"] else ():
            if _names_recording(cells.get(candidates["file"][0], "")):
                cause = f"it names a recording but stands above the header in row {table.header_row}"
                raise row_error(table.name, row, f"{cause}; move the header up")
        if label_column:
            chosen = [place for place, text in table.headings.items() if heading_key(text) == heading_key(label_column)]
            candidates = {
                meaning: [place for place in places if (place in chosen) == (meaning in _LABELS)]
                for meaning, places in candidates.items()
            } | {"label": chosen}
        return cls(table, label_column, candidates)

    @property
    def tasks(self) -> list[str]:
        """The tasks that the headings ask for. A plain `label` column serves whichever is run, and asks for none."""
        if self._filled("label") and not self.chosen:
            return []
        return [task for task in TASKS if self._filled(task)]

    def positions(self, task: str) -> dict[str, int]:
        """Where each column that is read for `task` stands. `label` is absent if the table has none for it."""
        found = {name: places[0] for name, places in self.candidates.items() if places and name not in _LABELS}
        for label in self._label_positions(task)[:1]:
            found["label"] = label
            # naghma's table of pieces has a status and a confidence for each task.
            keys = {heading_key(text): place for place, text in self.table.headings.items()}
            found |= {name: keys[task + name] for name in ("status", "confidence") if task + name in keys}
        if "confidence" not in found:
            found.pop("status", None)
        return found | time_columns(self.table, found.values())

    def describe(self, positions: dict[str, int]) -> str:
        """Which heading was taken for what, and which were left, for the log."""
        names = sorted(positions, key=positions.__getitem__)
        taken = ", ".join(f"'{self.table.heading(positions[name])}' as {name}" for name in names)
        # Another task's column is told of when that task is run.
        of_tasks = [place for task in self.tasks for place in self._filled(task)[:1]] if len(self.tasks) > 1 else []
        left = [self.table.heading(place) for place in self.table.unused([*positions.values(), *of_tasks])]
        return f"read {taken}" + (f"; not used: {quoted_list(left)}" if left else "")

    def _label_positions(self, task: str) -> list[int]:
        """The columns that may hold the labels for `task`, best first. Empty columns give way to filled ones."""
        rivals = list(dict.fromkeys(self._filled("label")[:1] + self._filled(task)))
        if len(rivals) > 1:
            first, second = map(self.table.heading, sorted(rivals[:2]))
            cause = f"both '{first}' and '{second}' could hold the labels, which is ambiguous"
            raise self.table.header_error(f"{cause}; choose one with --label-column")
        if rivals or self.tasks:
            return rivals
        empty = self.candidates["label"] + self.candidates[task] + self.candidates["category"]
        return self._filled("category") + empty + self._only_text_column()

    def _filled(self, meaning: str) -> list[int]:
        return [place for place in self.candidates[meaning] if any(self.table.column(place))]

    def _only_text_column(self) -> list[int]:
        """In a table about one recording, such as ELAN's, the one column of text holds the labels under any name."""
        if self.candidates["file"] or self.chosen:
            return []
        table, known = self.table, [place for places in self.candidates.values() for place in places]
        unused = table.unused([*known, *time_headings(table.headings)])
        named = [place for place in unused if heading_key(table.headings.get(place, "")) not in ("", "view")]
        text = [place for place in named if not holds_times(table, place)]
        return text if len(text) == 1 else []


def is_header(cells: Collection[str], *, label_column: str) -> bool:
    """Whether a row names the files and their labels, or else the start and end of passages."""
    if any(map(_names_recording, cells)):
        return False
    meanings, timed = _HEADINGS.meanings(cells), names_passages(dict(enumerate(cells)))
    if label_column:
        return heading_key(label_column) in map(heading_key, cells) and ("file" in meanings or timed)
    return timed or ("file" in meanings and not meanings.isdisjoint(_LABELS))


def _names_recording(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in MEDIA
