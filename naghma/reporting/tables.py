"""The one writer of the CSV files that people get."""

from functools import partial
from pathlib import Path

import pandas as pd

from naghma.catalog.cells import guard
from naghma.store import write_text


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Replace `path` with `table_text`, atomically.

    A table that is not all ASCII opens with a byte-order mark, without which Excel garbles it.
    """
    text = table_text(table)
    write_text(path, text if text.isascii() else f"\ufeff{text}")


def table_text(table: pd.DataFrame) -> str:
    """`table` as CSV, without the index.

    Text that a spreadsheet would run as a formula goes behind an apostrophe, which naghma's own reader takes off.
    """
    guarded = table.reset_index(drop=True).set_axis(range(table.shape[1]), axis="columns")
    for place in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[place] = [guard(cell) if isinstance(cell, str) else cell for cell in guarded[place].tolist()]
    as_text = partial(guarded.to_csv, index=False, header=[guard(str(name)) for name in table.columns])
    text = as_text(lineterminator="\n")
    # The csv module quotes a carriage return only where it is part of the line end.
    return as_text(lineterminator="\r\n") if "\r" in text else text
