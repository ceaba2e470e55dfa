"""What people have decided about a run's recordings.

The corrections file is the only record, and is read anew whenever it changes, so a restart, a second tab and an edit
by hand all show the same thing.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from naghma.catalog.apply import decision_history
from naghma.catalog.corrections import EXCLUDED, Correction
from naghma.catalog.records import Catalog
from naghma.store import value_key


@dataclass(frozen=True)
class Decisions:
    rows: list[Correction]
    """The rows of every decision, taken back or not, oldest first and under today's names."""

    @classmethod
    def of(cls, catalog: Catalog, rows: Sequence[Correction], path: Path) -> "Decisions":
        """From the `rows` of the corrections file at `path`."""
        return cls(decision_history(catalog, rows, path))

    @cached_property
    def by_id(self) -> dict[str, list[Correction]]:
        found = defaultdict(list)
        for row in self.rows:
            found[row.id].append(row)
        return dict(found)

    def about(self, file: str, task: str) -> list[Correction]:
        """The rows that bear on a recording in one task."""
        return [row for row in self.rows if row.file == file and (row.task in ("", task) or row.new_label == EXCLUDED)]

    def stamp(self, file: str, task: str) -> str:
        """Text that changes whenever a decision about the recording is made or taken back."""
        return value_key([(row.id, row.new_label, bool(row.undone_at)) for row in self.about(file, task)])

    def latest(self, file: str, task: str) -> list[Correction]:
        """The rows of the newest decision in force about the recording; none if there is none."""
        standing = [row for row in self.about(file, task) if not row.undone_at]
        return self.by_id[standing[-1].id] if standing else []


def shown(rows: Sequence[Correction]) -> dict[str, Any]:
    """One decision, as the page lists it. It opens at its passage if it has just one."""
    first = rows[0]
    changes = [{"old_label": row.old_label, "new_label": row.new_label, **_times(row)} for row in rows]
    about = {name: getattr(first, name) for name in ("id", "file", "task", "who", "when", "reason")}
    passage = _times(first) if len(rows) == 1 else {"start_s": None, "end_s": None}
    return about | passage | {"changes": changes, "in_force": not first.undone_at}


def _times(row: Correction) -> dict[str, float | None]:
    """JSON has no infinity, so a passage that runs to the recording's end has no `end_s`."""
    to_the_end = row.end_s == math.inf
    return {
        "start_s": None if to_the_end and not row.start_s else row.start_s,
        "end_s": None if to_the_end else row.end_s,
    }
