"""How one task stands at one moment: the decisions so far, and the last fit, which may lack the newest of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from naghma.catalog.corrections import SAMPLE
from naghma.catalog.records import Catalog
from naghma.corpus.passages import SET_ASIDE
from naghma.review.decisions import Decisions
from naghma.review.fit import Fit
from naghma.review.passages import covering_labels
from naghma.review.run import Task
from naghma.review.timeline import GIVEN, names_in

EXCLUDED_STATUS = "excluded"


@dataclass(frozen=True)
class State:
    """It never changes, so any thread may read it."""

    task: Task
    decisions: Decisions
    catalog: Catalog
    """The run's catalogue with every decision applied."""
    fit: Fit

    @property
    def fitted(self) -> bool:
        """Whether the fit has seen every decision."""
        return self.fit.catalog.corrections.equals(self.catalog.corrections)

    @cached_property
    def annotations(self) -> pd.DataFrame:
        """The catalogue's annotations that have a label."""
        return self.catalog.annotations[self.catalog.annotations["label"] != ""]

    @cached_property
    def classes(self) -> list[str]:
        labels = self.annotations["label"].unique().tolist()
        names = {name for label in labels for name in names_in(label, several=self.task.several)}
        return sorted(names.union(self.fit.labelling.classes), key=str.casefold)

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """`Task.recordings` with `label`, `status`, `confidence` and `duration_s` from the fit, overruled by the
        newer decisions; `given`, the label in the catalogue; and `decided`, whether a decision is in force."""
        table = self.task.recordings.join(self.fit.labelling.recordings.set_index("file"))
        given = self.catalog.recordings.set_index("file")["label"].reindex(table.index)
        whole = self.annotations[(self.annotations["start_s"] == 0) & (self.annotations["end_s"] == np.inf)]
        settled, excluded = table.index.isin(whole["file"]), given.isna()
        taken_back = (table["status"] == GIVEN) & (given == "")
        status = table["status"].fillna("none").mask(taken_back, "unsure").mask(settled, GIVEN)
        mixed = self._mixed_labels().reindex(table.index)
        unknown = taken_back | (status == GIVEN) | excluded | (table["label"] == "") | mixed.notna()
        return table.assign(
            label=mixed.fillna(table["label"]).fillna("").mask(settled, given).mask(excluded, ""),
            status=status.mask(excluded, EXCLUDED_STATUS),
            confidence=table["confidence"].mask(unknown),
            given=given.fillna(""),
            decided=table.index.isin(self.catalog.corrections["file"]),
        )

    def _mixed_labels(self) -> pd.Series:
        """By `file`, the classes of each recording that has one after another. One label would misdescribe it."""
        segments = self.fit.labelling.segments
        music = segments[~segments["status"].isin(SET_ASIDE)].drop_duplicates(["file", "label"])
        mixed = music[music["file"].duplicated(keep=False) & (not self.task.several)]
        return mixed.groupby("file")["label"].agg(", ".join)

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """`Fit.suspects` as a table of passages. One that has been `decided` has no suggestion."""
        table, rows = self.fit.suspects, self.catalog.corrections
        whole = table["start_s"].isna()
        decided = table["file"].isin(rows["file"])
        corrected = rows[["file", "start_s", "end_s"]].fillna({"start_s": 0, "end_s": np.inf}).assign(label="decided")
        decided[~whole] = covering_labels(table[~whole], corrected) != ""
        return table.assign(whole=whole, decided=decided, suggested=table["suggested"].mask(decided, ""))

    @cached_property
    def chunk_labels(self) -> np.ndarray:
        """(chunks,) the label that was given to each of `Task.chunks`, or ""."""
        return covering_labels(self.task.chunks, self.annotations)

    @cached_property
    def sampled(self) -> list[str]:
        """The recordings that have been answered in the random sample, in order."""
        rows = self.catalog.corrections
        return rows.loc[rows["queue"] == SAMPLE, "file"].unique().tolist()

    @cached_property
    def waiting(self) -> list[str]:
        """The recordings whose guesses the random sample has yet to ask about, in the drawn order."""
        table = self.recordings
        guessed = table[(table["label"] != "") & (table["given"] == "") & ~table.index.isin(self.sampled)]
        return guessed.sort_values("draw").index.tolist()
