"""The figures that runs are compared by, each with its sample size and its 95% interval.

The tables are those of `answers`, with `group`, and with `draw` where several label draws are pooled.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from naghma.reporting import metrics
from naghma.reporting.intervals import share_intervals

COLUMNS = ["metric", "value", "low", "high", "recordings", "groups", "draws"]

Row = tuple[str, float, float, float, int, int, int]


def measured(names: Sequence[str], table: pd.DataFrame, statistic: Callable[[np.ndarray], ArrayLike]) -> list[Row]:
    """A row of `COLUMNS` for each figure that `statistic` gives of a mask of `table`, or none for an empty table."""
    if table.empty:
        return []
    draws = table["draw"] if "draw" in table else pd.Series(0, table.index)
    sizes = table["file"].nunique(), table["group"].nunique(), draws.nunique()
    intervals = share_intervals(statistic, table["group"], draws)
    return [(name, *interval, *sizes) for name, interval in zip(names, intervals, strict=True)]


def share(name: str, table: pd.DataFrame, flags: pd.Series) -> list[Row]:
    """The share of `table` for which `flags` is true."""
    values = flags.to_numpy(bool)
    return measured([name], table, lambda keep: values[keep].mean())


def accuracy(name: str, table: pd.DataFrame, against: str = "label") -> list[Row]:
    return share(name, table, table["predicted"] == table[against])


def measures(prefix: str, table: pd.DataFrame, *, lists: bool) -> list[Row]:
    """`metrics.MEASURES`, each named with `prefix` before it."""
    codes, _ = pd.factorize(pd.concat([table["label"], table["predicted"]]))
    truth, predicted = metrics.members(table["label"], table["predicted"]) if lists else codes.reshape(2, -1)
    names = [prefix + name for name in metrics.MEASURES]
    return measured(names, table, lambda keep: list(metrics.overall(truth[keep], predicted[keep]).values()))


def confidence(table: pd.DataFrame, *, bins: int) -> list[Row]:
    """`sure.share`, `sure.accuracy` and `calibration_error`, of a table that also has `confidence` and `status`."""
    sure, answered = table["status"] == "sure", table[table["predicted"] != ""]
    stated, right = answered["confidence"].to_numpy(), (answered["predicted"] == answered["label"]).to_numpy()
    return [
        *share("sure.share", table, sure),
        *accuracy("sure.accuracy", table[sure]),
        *measured(
            ["calibration_error"],
            answered,
            lambda keep: metrics.calibration_error(stated[keep], right[keep], bins=bins),
        ),
    ]


def by_length(name: str, windows: pd.DataFrame) -> list[Row]:
    """Accuracy by window, as the plain mean over the input lengths."""
    right, lengths = windows["predicted"] == windows["label"], windows["length_s"]
    return measured([name], windows, lambda keep: right[keep].groupby(lengths[keep]).mean().mean())
