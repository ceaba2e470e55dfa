"""Whether the difference between two runs is real: they are paired on the same recordings and label draws."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naghma.catalog.classes import LIST_SEPARATOR
from naghma.history.record import NOT_SCORED, Record, right
from naghma.reporting.intervals import Interval, paired_interval
from naghma.reporting.rendering import counted, percent
from naghma.settings.merging import flattened
from naghma.settings.project import spelt

_MOST_CLASSES = 8


@dataclass(frozen=True)
class Comparison:
    """Of run B against run A."""

    settings: dict[str, tuple[object, object]]
    """The settings that differ, with their values in A and in B."""
    pairs: pd.DataFrame
    """What `paired` returns."""
    difference: Interval | None
    """B's accuracy less A's, with its 95% interval. None if no recording is scored in both."""
    classes: pd.DataFrame
    """The classes whose recall moved, the furthest first: `label`, `recordings`, `a`, `b` and `real`."""
    changed: tuple[int, int]
    """How many recordings get another label, and of how many that both runs predict, whether scored or not."""
    notes: list[str]

    @property
    def real(self) -> bool:
        """Whether the interval of the difference excludes zero."""
        return self.difference is not None and _excludes_zero(self.difference)

    def lines(self) -> list[str]:
        """The comparison as text."""
        lines = [f"{key}: {spelt(a)} -> {spelt(b)}" for key, (a, b) in self.settings.items()]
        if self.changed[1]:
            lines.append("{:,} of {:,} predicted labels differ.".format(*self.changed))
        if self.difference is None:
            return [*lines, "No recording with a known label is scored in both runs, so accuracy cannot be compared."]
        accuracies = (percent(self.pairs[run].mean(), 1) for run in ("right_a", "right_b"))
        lines.append("Accuracy on {}: {} in A, {} in B.".format(described(self.pairs), *accuracies))
        return [*lines, *verdict(self.pairs, self.difference), *self._class_lines(), *self.notes]

    def _class_lines(self) -> list[str]:
        if self.classes.empty:
            return []
        lines = [
            f"  {row['label']}: {percent(row['a'])} -> {percent(row['b'])} of {counted(row['recordings'], 'recording')}"
            f" ({'real' if row['real'] else 'within noise'})"
            for row in self.classes.head(_MOST_CLASSES).to_dict("records")
        ]
        rest = len(self.classes) - len(lines)
        return ["Classes that moved, by recall:", *lines, *([f"  and {rest:,} more"] if rest else [])]


def compare(a: Record, b: Record) -> Comparison:
    pairs = paired(a, b)
    before, after = flattened(a.settings), flattened(b.settings)
    both = a.predictions.merge(b.predictions, on="file")
    both = both[(both["draw_1_x"] != NOT_SCORED) & (both["draw_1_y"] != NOT_SCORED)]
    return Comparison(
        settings={key: (before[key], after[key]) for key in before if key in after and before[key] != after[key]},
        pairs=pairs,
        difference=difference(pairs) if len(pairs) else None,
        classes=_moved_classes(pairs),
        changed=(int((both["draw_1_x"] != both["draw_1_y"]).sum()), len(both)),
        notes=_notes(a, b, pairs),
    )


def paired(a: Record, b: Record) -> pd.DataFrame:
    """One row for each recording and draw that both runs score. A recording is found by its bytes, under any name.

    It has B's `file`, `group` and `label`, with `draw`, `label_a`, and `right_a` and `right_b`, both against `label`.
    """
    first, second = a.answers(), b.answers()
    # Copies share a key, so the first in A is paired with the first in B, and so on.
    first, second = (table.assign(copy=table.groupby(["key", "draw"]).cumcount()) for table in (first, second))
    pairs = first.merge(second, on=["key", "copy", "draw"], suffixes=("_a", ""))
    return pairs.assign(
        right_a=right(pairs["label"], pairs["predicted_a"]), right_b=right(pairs["label"], pairs["predicted"])
    )


def difference(pairs: pd.DataFrame, *, level: float = 0.95) -> Interval:
    gains = pairs["right_b"].astype(int) - pairs["right_a"].astype(int)
    return paired_interval(gains, pairs["group"], pairs["draw"], level=level)


def described(pairs: pd.DataFrame) -> str:
    """The sample behind `pairs`, as in `240 recordings (60 groups, 10 label draws)`."""
    details = [counted(pairs["group"].nunique(), "group")]
    details += ["out of fold"] if (pairs["draw"] == 0).all() else [counted(pairs["draw"].nunique(), "label draw")]
    return f"{counted(pairs['file'].nunique(), 'recording')} ({', '.join(details)})"


def verdict(pairs: pd.DataFrame, gain: Interval) -> list[str]:
    """The difference with its interval, and whether it is real."""
    if (pairs["right_a"] == pairs["right_b"]).all():
        return ["No difference: both runs are right on exactly the same recordings."]
    figures = "Difference: {:+.1f} points (95% interval {:+.1f} to {:+.1f}).".format(*(100 * part for part in gain))
    if not _excludes_zero(gain):
        return [figures, "This is within noise: the interval includes zero."]
    return [figures, f"B is {'better' if gain.value > 0 else 'worse'} than A: the interval excludes zero."]


def _excludes_zero(interval: Interval) -> bool:
    return interval.low > 0 or interval.high < 0


def _moved_classes(pairs: pd.DataFrame) -> pd.DataFrame:
    # For the task ensemble a class is one name of a list, and is recalled if the predicted list has it.
    names = pairs.assign(label=[label.split(LIST_SEPARATOR) for label in pairs["label"]]).explode("label")
    for found, predicted in (("right_a", "predicted_a"), ("right_b", "predicted")):
        listed = [name in guess.split(LIST_SEPARATOR) for name, guess in names[["label", predicted]].to_numpy()]
        names[found] = names[found].to_numpy() | np.array(listed, bool)
    classes = names.groupby("label")
    table = classes.agg(recordings=("file", "nunique"), a=("right_a", "mean"), b=("right_b", "mean"))
    moved = table[table["a"] != table["b"]].reset_index()
    # Bonferroni's correction, since some class among many would move by chance.
    level = 1 - 0.05 / max(len(table), 1)
    real = [_excludes_zero(difference(classes.get_group(label), level=level)) for label in moved["label"]]
    moved = moved.assign(real=real, size=(moved["b"] - moved["a"]).abs())
    return moved.sort_values(["real", "size"], ascending=False, kind="stable", ignore_index=True).drop(columns="size")


def _notes(a: Record, b: Record, pairs: pd.DataFrame) -> list[str]:
    notes = []
    if relabelled := pairs.loc[pairs["label_a"] != pairs["label"], "file"].nunique():
        notes.append(f"The known label of {counted(relabelled, 'recording')} differs. Both runs are scored on B's.")
    given = [run.dataset.loc[run.dataset["split"] == "train", ["key", "label", "passages"]] for run in (a, b)]
    if set(given[0].itertuples(index=False)) != set(given[1].itertuples(index=False)):
        notes.append("The runs were given different labels to learn from. `naghma diff` lists them.")
    if pairs["draw"].nunique() == 1:
        notes.append("This holds for one set of given labels and one seed. The interval does not cover others.")
    return notes
