"""The tables that describe a study's recordings, and how they are kept between stages.

A recording is identified by `file`: its path inside the archive, with forward slashes, in NFC. Missing text is the
empty string and a missing number is NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.store import atomic_folder

LISTING: dict[str, str | float] = {
    "file": "",
    # Where the bytes are: absolute, or relative to the folder that holds the listing.
    "path": "",
    "source": "",
    "label": "",
    # A label that only evaluation may see. Several are joined by "|".
    "truth": "",
    "group": "",
    "tonic_hz": np.nan,
    # An official split, "train" or "test", and an official fold.
    "split": "",
    "fold": np.nan,
}
"""The columns of a listing, which is what every source yields, and the value of each when it is not known."""

SPANS: dict[str, str | float] = {"file": "", "start_s": np.nan, "end_s": np.nan, "label": ""}
"""Labels that hold for part of a recording."""

SKIPPED = {"file": "", "reason": ""}


def with_columns(table: pd.DataFrame, columns: Mapping[str, str | float]) -> pd.DataFrame:
    """`table` with exactly `columns`, typed, and with absent columns and values filled in."""
    filled = table.reindex(columns=list(columns)).astype(object).fillna(dict(columns))
    types = {name: str if isinstance(blank, str) else float for name, blank in columns.items()}
    return filled.astype(types).reset_index(drop=True)


def save_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write each table into `folder` as Parquet, which keeps labels such as `NA` and `007` as they are."""
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def load_table(folder: Path, name: str) -> pd.DataFrame:
    """Read one table that `save_tables` wrote."""
    return pd.read_parquet(folder / f"{name}.parquet")


@dataclass(frozen=True)
class Catalog:
    """What is known of a study's recordings before any is heard. Hidden truth is never part of it."""

    recordings: pd.DataFrame
    """One row a recording, sorted by `file`.

    `file`, `path`, `source`, `tonic_hz`: as in the listing. `key`: the content key. `label`: the label after
    corrections (for timed labels, the one that covers most time). `original_label`: the same before corrections.
    `group`: never empty, and shared by copies. `split`: `train` (its label may be trained on), `test` (labelled and
    held out) or `unlabelled`.
    """
    spans: pd.DataFrame
    """Timed labels (`SPANS`). A recording that has any is labelled only inside them."""
    corrections: pd.DataFrame
    """The rows of the corrections file that are in force, with `file` as the recording is named today."""
    skipped: pd.DataFrame
    """Recordings left out (`SKIPPED`): excluded by a correction, or not readable as files."""

    def save(self, folder: Path) -> None:
        with atomic_folder(folder) as partial:
            save_tables(partial, vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Catalog":
        return cls(**{field.name: load_table(folder, field.name) for field in fields(cls)})


def leading_labels(spans: pd.DataFrame) -> dict[str, str]:
    """The label that covers most time in each recording that has timed labels."""
    covered = (spans["end_s"] - spans["start_s"]).groupby([spans["file"], spans["label"]]).sum()
    return dict(covered.sort_values(kind="stable").index.tolist())
