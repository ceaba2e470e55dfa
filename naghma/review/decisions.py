"""What people have decided about a run's recordings.

The corrections file is the only record, and is read anew whenever it changes, so a restart, a second tab and an edit
by hand all show the same thing.
"""

from pathlib import Path

import pandas as pd

from naghma.catalog.apply import decision_history
from naghma.catalog.corrections import QUEUES, Correction, append_decision, read_corrections
from naghma.catalog.records import Catalog
from naghma.errors import InputError


class Decisions:
    """Call `refresh` before reading the attributes."""

    def __init__(self, catalog: Catalog, path: Path) -> None:
        self.path, self._catalog = path, catalog
        # A decision that the run applied may be undone, which brings back the label from before it.
        known = pd.concat([catalog.recordings, catalog.baseline.recordings])
        self._keys, self._undecided = _by_file(known, "key"), _by_file(known, "label")
        self._stamp: tuple[int, int] | None = None
        self.latest: dict[str, Correction] = {}
        """The last decision in force on each recording that has one."""

    def refresh(self) -> None:
        status = self.path.stat() if self.path.exists() else None
        stamp = (status.st_mtime_ns, status.st_size) if status else None
        if stamp != self._stamp:
            rows = decision_history(self._catalog, read_corrections(self.path), self.path)
            self.latest, self._stamp = {row.file: row for row in rows if not row.undone_at}, stamp

    def label(self, file: str) -> str:
        """The recording's label as things stand: empty if it has none, and `EXCLUDED` if it is left out."""
        return self.latest[file].new_label if file in self.latest else self._undecided[file]

    def last(self) -> Correction | None:
        """The newest decision in force that was made in review."""
        made = (each for each in self.latest.values() if each.queue in QUEUES)
        return max(made, key=lambda each: each.row, default=None)

    def record(self, file: str, *, seen: str, label: str, **details: str) -> None:
        """Put a decision on disk. `seen` is the label that the person was looking at; `details` are other columns."""
        if seen != self.label(file):
            raise InputError(f"{file} was changed elsewhere while you listened; reload the page to see how")
        self.append(Correction(file, seen, label, key=self._keys[file], row=0, **details))

    def append(self, correction: Correction) -> None:
        append_decision(self.path, [correction])
        self.refresh()


def _by_file(table: pd.DataFrame, column: str) -> dict[str, str]:
    return dict(zip(table["file"].tolist(), table[column].tolist(), strict=True))
