"""The tables that users open, and the few lines that sum a run up."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from naghma.catalog.records import SKIPPED, Catalog, with_columns
from naghma.classify.scores import temperature_scaled
from naghma.labelling.result import RESULT, SEGMENTS, Labelling
from naghma.reporting.answers import with_held_out_labels
from naghma.reporting.rendering import counted, percent

STATUSES = ("given", "sure", "unsure", "speech", "applause", "none")


@dataclass(frozen=True)
class Summary:
    """What a command says when it ends."""

    counts: dict[str, int]
    """Recordings by status, for each of `STATUSES`."""
    skipped: int
    estimate: dict[str, float] | None
    """As in `Labelling`: the accuracy expected on the recordings that had no label. `predict` makes none."""
    wrong_labels: dict[str, float]
    """`Audit.estimate`: how many of the given labels are wrong."""
    no_estimate: str = ""
    """Why `estimate` is empty."""
    tasks: dict[str, "Summary"] = field(default_factory=dict)
    """Each task's own summary, if there are several. The fields above are then the first one's."""

    @classmethod
    def of_tasks(cls, summaries: Mapping[str, "Summary"]) -> "Summary":
        first, *others = summaries.values()
        return replace(first, tasks=dict(summaries)) if others else first

    @property
    def proposed(self) -> int:
        """How many recordings got their label from the model."""
        return self.counts["sure"] + self.counts["unsure"]

    def lines(self) -> list[str]:
        """The summary as sentences."""
        if self.tasks:
            return [f"{task}: {line}" for task, own in self.tasks.items() for line in own.lines()]
        statuses = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        total = sum(self.counts.values())
        lines = [f"{counted(total, 'recording')}: {statuses if self.counts['none'] < total else 'none has a label'}."]
        if self.skipped:
            lines.append(f"{self.skipped:,} skipped: skipped.csv says why.")
        if self.proposed and self.estimate:
            accuracy, low, high = (percent(self.estimate[name]) for name in ("accuracy", "low", "high"))
            lines.append(f"Estimated accuracy of the new labels: {accuracy} ({low} to {high}).")
        elif self.proposed and self.estimate is not None:
            lines.append(f"The accuracy of the new labels cannot be estimated. {self.no_estimate}".strip())
        if self.wrong_labels:
            wrong, low, high, judged = (
                f"{self.wrong_labels[name]:,.0f}" for name in ("wrong", "low", "high", "judged")
            )
            lines.append(f"Wrong among the {judged} given labels judged: about {wrong} ({low} to {high}).")
        return lines


def status_counts(labels: pd.DataFrame) -> dict[str, int]:
    """`Summary.counts`, from the rows of `labels.csv`."""
    return {status: int((labels["status"] == status).sum()) for status in STATUSES}


def labels_table(catalog: Catalog, labelling: Labelling, *, task: str) -> pd.DataFrame:
    """`labels.csv`."""
    columns = ["file", "label", "confidence", "status", "duration_s", *(["tonic_hz"] if task == "mode" else [])]
    return rounded(with_held_out_labels(catalog, labelling)[columns])


def clusters_table(catalog: Catalog, labelling: Labelling) -> pd.DataFrame:
    """`clusters.csv`: the members of each possible new class, with their guesses."""
    members = with_held_out_labels(catalog, labelling).query("novel > 0").rename(columns={"novel": "cluster"})
    return rounded(members.sort_values("cluster", kind="stable")[["cluster", "file", "label", "confidence"]])


def scores_table(labelling: Labelling) -> pd.DataFrame:
    """`scores.csv`. No score is surer than its recording's confidence, unless that is of a whole list."""
    scores = labelling.scores[RESULT]
    if not labelling.lists:
        scores = temperature_scaled(scores, labelling.recordings["confidence"].to_numpy())
    return scores_by_class(labelling.recordings, scores, labelling.classes)


def scores_by_class(recordings: pd.DataFrame, scores: np.ndarray, classes: list[str]) -> pd.DataFrame:
    """`file`, then a column of the (recordings, classes) `scores` for each class."""
    return pd.concat([recordings[["file"]], pd.DataFrame(scores.round(4), columns=classes)], axis=1)


def segments_table(labelling: Labelling) -> pd.DataFrame:
    """`segments.csv`."""
    return rounded(labelling.segments[SEGMENTS])


def suspects_table(suspects: pd.DataFrame) -> pd.DataFrame:
    """`suspects.csv`. Scores keep enough digits for those near 0 and 1 to stay in order.

    It has `start_s` and `end_s` only if some labels are timed.
    """
    times = ["start_s", "end_s"] if suspects["start_s"].isna().all() else []
    return suspects.drop(columns=times).round({"score": 6, "start_s": 3, "end_s": 3})


def skipped_table(*tables: pd.DataFrame) -> pd.DataFrame:
    """`skipped.csv`, from the lists of several stages."""
    return pd.concat([with_columns(table, SKIPPED) for table in tables]).sort_values("file", ignore_index=True)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with no more digits than its figures deserve."""
    digits = {"confidence": 4, "duration_s": 3, "start_s": 3, "end_s": 3, "tonic_hz": 2}
    # A float32 keeps its long tail of digits however it is rounded.
    return table.astype({name: float for name in digits if name in table}).round(digits)
