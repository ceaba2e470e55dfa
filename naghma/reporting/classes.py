"""The report's table of classes, and what can fairly be said from it."""

import numpy as np
import pandas as pd

from naghma.catalog.classes import LIST_SEPARATOR
from naghma.labelling.result import Labelling
from naghma.reporting.evaluation import Evaluation
from naghma.reporting.metrics import wilson_interval
from naghma.reporting.timelines import LONG_S

ENOUGH_RECORDINGS = 20
"""A score from fewer is mostly chance, so only its interval is used."""

_NAMED = 3
_STATUSES = ["given", "sure", "unsure"]


def class_table(
    labels: pd.DataFrame, labelling: Labelling, evaluation: Evaluation, *, held_out: pd.Series, lists: bool
) -> pd.DataFrame:
    """One row a class, largest first, among them any that is known only from the truth or from a passage.

    It has the recordings of each status, their `total`, the class's `duration_s`, and the columns of `scored_classes`.
    A recording counts for each class that is given for a passage of it, and a long one for each in its timeline.
    """
    # The timeline of a held-out recording is a guess, so its given label stands for all of it.
    whole = labels[labels["file"].isin(held_out)].assign(start_s=0.0, end_s=lambda own: own["duration_s"])
    segments = pd.concat([labelling.segments[~labelling.segments["file"].isin(held_out)], whole], ignore_index=True)
    timed = segments[segments["status"].isin(_STATUSES)].assign(duration_s=lambda own: own["end_s"] - own["start_s"])
    long = labels.loc[labels["duration_s"] >= LONG_S, "file"]
    named = pd.concat([labels, timed[(timed["status"] == "given") | timed["file"].isin(long)]], ignore_index=True)
    if lists:
        named, timed = (
            own.assign(label=own["label"].str.split(LIST_SEPARATOR)).explode("label") for own in (named, timed)
        )
    # Where a recording has a class under several statuses, the firmest counts.
    named = named[named["label"] != ""].sort_values("status", key=lambda own: own.map(_STATUSES.index))
    named = named.drop_duplicates(["file", "label"]).reset_index(drop=True)
    table = pd.crosstab(named["label"], named["status"]).reindex(columns=_STATUSES, fill_value=0)
    scored = scored_classes(evaluation.classes, evaluation.confusion).set_index("label")
    table = table.reindex(table.index.union(scored.index).union(labelling.classes), fill_value=0)
    durations = timed.groupby("label")["duration_s"].sum().reindex(table.index, fill_value=0)
    table = table.assign(total=table.sum(axis=1), duration_s=durations).join(scored)
    return table.rename_axis("label").reset_index().sort_values("total", ascending=False, kind="stable")


def scored_classes(classes: pd.DataFrame, confusion: pd.DataFrame) -> pd.DataFrame:
    """`classes` with `right`, `predicted`, and 95% intervals as `recall_low`, `recall_high` and so on."""
    right = (classes["recall"] * classes["count"]).round()
    counted = classes["label"].map(confusion.groupby("predicted")["count"].sum()).fillna(0)
    predicted = (right / classes["precision"]).round().where(right > 0, counted)
    table = classes.assign(right=right, predicted=predicted)
    # F1 is 2J / (1 + J), where J is the share of the recordings in the class or called by its name that are both.
    totals = {"recall": classes["count"], "precision": predicted, "f1": classes["count"] + predicted - right}
    for name, total in totals.items():
        ends = np.reshape(
            [wilson_interval(int(part), int(whole)) for part, whole in zip(right, total, strict=True)], (-1, 2)
        )
        table[[f"{name}_low", f"{name}_high"]] = 2 * ends / (1 + ends) if name == "f1" else ends
    return table


def weak_classes(table: pd.DataFrame) -> list[str]:
    """The classes of `class_table` whose whole interval of F1 lies below the mean F1 of all, worst first.

    A class that was measured on few recordings may have been lucky, so it enters the mean with its interval's low end.
    """
    weak = table[table["f1_high"] < table["f1"].where(table["count"] >= ENOUGH_RECORDINGS, table["f1_low"]).mean()]
    return weak.sort_values("f1_high", kind="stable")["label"].head(_NAMED).tolist()


def most_unsure(table: pd.DataFrame) -> pd.DataFrame:
    """The few rows of `class_table` with the most unsure guesses: at least an even share of them."""
    doubted = table[(table["unsure"] > 0) & (table["unsure"] >= table["unsure"].mean())]
    return doubted.sort_values("unsure", ascending=False, kind="stable").head(_NAMED)
