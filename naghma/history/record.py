"""A run's record: its resolved labels and split, the corrections in force, and what it predicted.

The tables are CSV with one row a recording, so that Git versions them and a person can read them.
"""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from naghma.catalog.cells import unguard
from naghma.catalog.records import Catalog
from naghma.reporting.tables import write_table

FOLDER = "record"
RUN = "run.json"
"""Beside `FOLDER` in a study's reports: the run's `settings`, and the content keys of the record's tables."""
NOT_SCORED = "(not scored)"
TABLES = ("dataset", "corrections", "predictions")

_CORRECTIONS = ["file", "old_label", "new_label", "start_s", "end_s", "who", "when", "reason"]


@dataclass(frozen=True)
class Record:
    """Every cell is text."""

    dataset: pd.DataFrame
    """`file`, `key`, `source`, `group` (empty for a recording that is its own), `split` (`train`, `test`, `hidden` or
    `unlabelled`), `label`, `table_label` (before corrections), `passages` (timed labels) and `tonic_hz`."""
    corrections: pd.DataFrame
    """The corrections in force, in the order in which they were made."""
    predictions: pd.DataFrame
    """`file`, `out_of_fold`, then `draw_1` (the run's own labels), `draw_2` and so on. Empty is no prediction."""
    settings: dict[str, Any] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        """Write the tables into `folder`."""
        for name in TABLES:
            write_table(getattr(self, name), folder / f"{name}.csv")

    @classmethod
    def read(cls, content: Callable[[str], bytes | None]) -> "Record | None":
        """The record whose files `content` gives, by their path from the folder that holds `FOLDER`, if it has them."""
        tables = {name: data for name in TABLES if (data := content(f"{FOLDER}/{name}.csv"))}
        if len(tables) < len(TABLES):
            return None
        settings = json.loads(content(RUN) or b"{}").get("settings", {})
        return cls(**{name: parse_table(data) for name, data in tables.items()}, settings=settings)

    def answers(self) -> pd.DataFrame:
        """`file`, `key`, `group`, `label`, `draw` and `predicted`, for each recording and draw that can be scored.

        These are the held-out and hidden recordings. A run with none has its out-of-fold predictions, as draw 0.
        """
        labelled = self.dataset.loc[self.dataset["label"] != "", ["file", "key", "group", "label"]]
        labelled["group"] = labelled["group"].mask(labelled["group"] == "", labelled["key"])
        table = self.predictions.melt("file", var_name="draw", value_name="predicted").merge(labelled, on="file")
        folds = table["draw"] == "out_of_fold"
        scored = table[~folds & (table["predicted"] != NOT_SCORED)]
        if scored.empty:
            return table[folds & (table["predicted"] != "")].assign(draw=0)
        return scored.assign(draw=scored["draw"].str.removeprefix("draw_").astype(int))


def parse_table(data: bytes) -> pd.DataFrame:
    """One of the record's tables, from the bytes of its file."""
    table = pd.read_csv(io.BytesIO(data), dtype=str, na_filter=False, encoding="utf-8-sig")
    return table.map(unguard).astype(str)


def right(labels: pd.Series, predicted: pd.Series) -> np.ndarray:
    """Whether each prediction is its label, or one of several that the label joins with "|"."""
    pairs = zip(labels.tolist(), predicted.tolist(), strict=True)
    return np.array([guess == label or guess in label.split("|") for label, guess in pairs], bool)


def make_record(
    catalog: Catalog, truth: pd.DataFrame, spans: pd.DataFrame, predictions: Mapping[str, pd.DataFrame]
) -> Record:
    """The record of a run. `spans` are all its timed labels, the hidden ones too.

    `predictions` holds, for each column of `Record.predictions`, a table with `file` and `predicted`.
    """
    recordings = catalog.recordings.set_index("file")
    hidden = truth[truth["part"] == "hidden"].set_index("file")
    recordings.update(hidden.assign(split="hidden")[["split", "label", "original_label"]])
    passages = [f"{row.start_s:.10g}-{row.end_s:.10g} s {row.label}" for row in spans.itertuples()]
    dataset = recordings.assign(
        group=recordings["group"].mask(recordings["group"] == recordings["key"], ""),
        table_label=recordings["original_label"],
        passages=pd.Series(passages, spans["file"], dtype=str).groupby(level=0).agg(", ".join),
        tonic_hz=_text(recordings["tonic_hz"]),
    )[["key", "source", "group", "split", "label", "table_label", "passages", "tonic_hz"]].fillna("")
    columns = {
        name: table.set_index("file")["predicted"].reindex(dataset.index).fillna(NOT_SCORED * (name != "out_of_fold"))
        for name, table in predictions.items()
    }
    corrections = catalog.corrections.reindex(columns=_CORRECTIONS)
    corrections = corrections.assign(start_s=_text(corrections["start_s"]), end_s=_text(corrections["end_s"]))
    return Record(dataset.reset_index(), corrections, pd.DataFrame(columns).reset_index())


def _text(numbers: pd.Series) -> list[str]:
    return ["" if np.isnan(number) else f"{number:.10g}" for number in numbers.astype(float).round(2).tolist()]
