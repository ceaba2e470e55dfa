"""What an audit found in a catalogue, in the form that the report and the review page read. It changes nothing."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from naghma.catalog.records import load_table, save_tables
from naghma.store import write_json

_TABLES = ("suspects", "copies", "spellings", "small_classes")


@dataclass(frozen=True)
class Audit:
    """Every table has its columns even when it has no rows."""

    suspects: pd.DataFrame
    """Every label, most suspect first: `file`, `label`, `suggested`, `score`, `reason`, `start_s`, `end_s`.

    `score` is the probability that the label is wrong. `suggested` is the likeliest true label, which may be `label`.
    The label of a whole recording has no times.
    """
    copies: pd.DataFrame
    """One row a recording that has copies: `set` (from 1, shared by copies of each other), `file`, `label`, `split`.

    `kind` is `identical` where another file has the same bytes, else `re-encoded`. `conflict` (the set has several
    labels) and `leak` (it lies on both sides of the split) are the same for all rows of a set.
    """
    spellings: pd.DataFrame
    """Class names that look like one: `label` (the rarer), `other`, `reason`."""
    small_classes: pd.DataFrame
    """Classes too small to judge: `label`, `recordings`, `groups`."""
    estimate: dict[str, float]
    """`wrong`, `low` and `high`: how many labels are wrong, with a 90% interval, among the `judged` ones.

    Empty when no label could be judged.
    """

    def save(self, folder: Path) -> None:
        """Write into `folder`, which exists."""
        save_tables(folder, {name: getattr(self, name) for name in _TABLES})
        write_json(folder / "estimate.json", self.estimate)

    @classmethod
    def load(cls, folder: Path) -> "Audit":
        tables = {name: load_table(folder, name) for name in _TABLES}
        return cls(**tables, estimate=json.loads((folder / "estimate.json").read_bytes()))
