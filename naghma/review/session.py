"""The three queues of a finished run, and what the page shows of each recording in them.

A recording is known to the page only by its `row` in the labelling, so no request can name a path.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from naghma.auditing.result import Audit
from naghma.catalog.cells import tidy
from naghma.catalog.corrections import EXCLUDED, take_back
from naghma.catalog.records import Catalog
from naghma.catalog.scan import is_pitch_track
from naghma.catalog.splits import shuffled
from naghma.errors import InputError
from naghma.labelling.result import RESULT, Labelling
from naghma.review.decisions import Decisions
from naghma.review.media import EXCERPT_S, band_hz
from naghma.steps.workspace import Workspace

_LISTED = 12
_NEIGHBOURS = 4
_OPTIONS = 9
_SAMPLE_REASON = "drawn at random; your answers here measure the accuracy, so skip only what you cannot tell"


class Session:
    """One run under review. It is not safe to use from two threads at once."""

    def __init__(self, workspace: Workspace, *, who: str) -> None:
        catalog, audit = Catalog.load(workspace.data / "catalog"), Audit.load(workspace.data / "audit")
        self._labelling = labelling = Labelling.load(workspace.data / "propagate")
        self._workspace, self._who, self._estimate = workspace, who, audit.estimate
        self._files: list[str] = labelling.recordings["file"].tolist()
        self._rows = {file: row for row, file in enumerate(self._files)}
        asked = {*audit.suspects["file"].tolist(), *audit.queue["file"].tolist()}
        if not asked <= self._rows.keys() <= set(catalog.recordings["file"].tolist()):
            raise InputError(f"the last run of {workspace.name} stopped part of the way; run it again, then review it")
        known = catalog.recordings.set_index("file").loc[self._files]
        self._paths, self._given = known["path"].tolist(), known["label"].to_numpy(object)
        self._known_classes = {*labelling.classes, *self._given}
        self._chunks = labelling.chunks.groupby("recording").indices

        guessed = labelling.recordings[(self._given == "") & (labelling.recordings["label"] != "")]
        # The order depends on names alone, so a rerun goes on with the same sample.
        sample = pd.DataFrame({"file": shuffled(guessed["file"].tolist(), seed=0), "reason": _SAMPLE_REASON})
        self._queues = {"suspect": audit.suspects, "next": audit.queue, "sample": sample}
        self._order = {name: queue["file"].tolist() for name, queue in self._queues.items()}
        self._places = {name: {file: at for at, file in enumerate(files)} for name, files in self._order.items()}
        self._applied = set(catalog.corrections["file"].tolist())
        self._doubted = set(audit.suspects.loc[audit.suspects["score"] > 0.5, "file"].tolist())
        self.decisions = Decisions(catalog, workspace.corrections)
        self.decisions.refresh()

    def path(self, row: int) -> Path:
        if row >= len(self._paths):
            raise InputError(f"there is no recording number {row}")
        return self._workspace.data / "fetch" / self._paths[row]

    def view(self, queue: str, position: int | None = None, *, after: int = -1) -> dict[str, Any]:
        """All that the page draws, at `position` or else at the first undecided recording `after` that place."""
        self.decisions.refresh()
        files, latest = self._order[queue], self.decisions.latest
        if position is None:
            position = next((at for at in range(after + 1, len(files)) if files[at] not in latest), len(files))
        position = int(np.clip(position, 0, len(files)))
        first = max(min(position - 3, len(files) - _LISTED), 0)
        return {
            "name": self._workspace.name,
            "corrections": str(self.decisions.path),
            "estimate": self._estimate,
            "classes": self._classes(),
            "queues": {
                name: {"total": len(places), "done": sum(file in places for file in latest)}
                for name, places in self._places.items()
            },
            "can_undo": self.decisions.last() is not None,
            "queue": queue,
            "position": position,
            "listed": [self._entry(queue, at) for at in range(first, min(first + _LISTED, len(files)))],
            "item": self._item(queue, position) if position < len(files) else None,
        }

    def decide(self, queue: str, position: int, *, seen: str, label: str | None, note: str) -> dict[str, Any]:
        """Record `label`, or an exclusion for None, and return the view of the next undecided recording."""
        if not 0 <= position < len(self._order[queue]):
            raise InputError(f"the queue has no place {position}")
        self.decisions.refresh()
        label = EXCLUDED if label is None else self._spelt_as_known(tidy(label))
        if not label:
            raise InputError("type the name of a class")
        entry = self._entry(queue, position)
        done = "excluded" if label == EXCLUDED else "confirmed" if label == (seen or entry["guess"]) else "relabelled"
        details = {"reason": tidy(note) or f"{done} in review", "who": self._who, "guess": entry["guess"]}
        self.decisions.record(entry["file"], seen=seen, label=label, queue=queue, **details)
        return self.view(queue, after=position)

    def undo(self, queue: str) -> dict[str, Any]:
        """Take back the last decision, and return the view of its recording if a queue holds it, else of `queue`."""
        self.decisions.refresh()
        last = self.decisions.last()
        if last is None:
            raise InputError("there is nothing to undo")
        take_back(self.decisions.path, last.id, who=self._who)
        self.decisions.refresh()
        queue = next((name for name in (last.queue, *self._places) if last.file in self._places[name]), queue)
        return self.view(queue, self._places[queue].get(last.file)) | {"undone": last.file}

    def _labels(self) -> np.ndarray:
        """(recordings,) labels to compare by, as things stand; empty for the unlabelled, excluded or still doubted."""
        labels = self._given.copy()
        # The nearest "ney" to a mislabelled tar would otherwise be another mislabelled tar.
        labels[[self._rows[file] for file in self._doubted]] = ""
        for file in (self._applied | self.decisions.latest.keys()) & self._rows.keys():
            labels[self._rows[file]] = self.decisions.label(file).removesuffix(EXCLUDED)
        return labels

    def _classes(self) -> list[str]:
        typed = {decision.new_label for decision in self.decisions.latest.values()}
        return sorted({*self._known_classes, *typed} - {"", EXCLUDED}, key=str.casefold)

    def _spelt_as_known(self, label: str) -> str:
        classes = self._classes()
        return label if label in classes else {name.casefold(): name for name in classes}.get(label.casefold(), label)

    def _entry(self, queue: str, position: int) -> dict[str, Any]:
        asked = self._queues[queue].iloc[position]
        file = asked["file"]
        decision = self.decisions.latest.get(file)
        return {
            "position": position,
            "file": file,
            "label": self.decisions.label(file),
            "guess": asked.get("suggested", self._labelling.recordings["label"].iat[self._rows[file]]),
            "score": asked.get("score"),
            "reason": asked["reason"],
            "decided": decision and {"who": decision.who, "old_label": decision.old_label},
        }

    def _item(self, queue: str, position: int) -> dict[str, Any]:
        entry, labels = self._entry(queue, position), self._labels()
        row = self._rows[entry["file"]]
        likeness = self._labelling.vectors @ self._labelling.vectors[row]
        others = np.flatnonzero((labels != "") & (likeness != 0) & (np.arange(len(labels)) != row))
        nearest = others[np.argsort(-likeness[others])]
        by_likeness = pd.unique(labels[nearest]).tolist()

        scores = self._labelling.scores[RESULT][row]
        by_score = [self._labelling.classes[column] for column in np.argsort(-scores) if scores[column] > 0.01]
        ranked = [entry["guess"], *([] if self._given[row] else by_score), *by_likeness, *self._classes()]
        current = entry["label"].removesuffix(EXCLUDED) or entry["guess"]
        options = [name for name in dict.fromkeys(ranked) if name not in ("", current)][:_OPTIONS]

        # Two of the label in question and two of its chief rival, since those are what the ear must choose between.
        compared = [other for name in [current, *options[:1]] for other in nearest[labels[nearest] == name][:2]]
        compared = list(dict.fromkeys([*compared, *nearest[:_NEIGHBOURS]]))[:_NEIGHBOURS]
        return {
            **entry,
            **self._recording(row, entry["guess"]),
            "confidence": float(np.nan_to_num(self._labelling.recordings["confidence"].iat[row])),
            "confirm": current,
            "options": options,
            "neighbours": [self._recording(other, labels[other]) | {"label": labels[other]} for other in compared],
        }

    def _recording(self, row: int, label: str) -> dict[str, Any]:
        """How to play a recording, from the moment at which it sounds most like `label`."""
        labelling, path = self._labelling, self.path(row)
        chunks, moment_s = self._chunks.get(row), 0.0
        if chunks is not None:
            # The result alone would not do: there, every chunk of a labelled recording just carries its label.
            scores = np.sum([each[chunks] for each in labelling.chunk_scores.values()], axis=0, dtype=float)
            best = scores[:, labelling.classes.index(label)].argmax() if label in labelling.classes else 0
            moment_s = float(labelling.chunks["start_s"].iat[chunks[best]])
        tonic_hz = float(labelling.recordings["tonic_hz"].iat[row])
        return {
            "row": int(row),
            "file": self._files[row],
            "duration_s": float(labelling.recordings["duration_s"].iat[row]),
            "moment_s": moment_s,
            "excerpt_s": EXCERPT_S,
            "band_hz": band_hz(path),
            "tonic_hz": tonic_hz if tonic_hz > 0 else None,
            "pitch_track": is_pitch_track(path),
        }
