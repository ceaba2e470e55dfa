"""The table of `pieces.csv`, as the exporters of a catalogue take it."""

from pathlib import Path

import pandas as pd

from naghma.catalog.cells import unguard
from naghma.errors import InputError


def piece_tasks(pieces: pd.DataFrame) -> list[str]:
    """The tasks that the table has columns for."""
    return [name for name in pieces.columns if f"{name}_status" in pieces]


def read_pieces(path: Path) -> pd.DataFrame:
    """The table that a run wrote, with labels such as `NA` and `007` as text."""
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig").map(unguard)
        numbers = ["piece", "start_s", "end_s", *(f"{task}_confidence" for task in piece_tasks(table))]
        numbers += ["tonic_hz"] if "tonic_hz" in table else []
        return table.assign(file=table["file"], **{name: pd.to_numeric(table[name]) for name in numbers})
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is missing or is no longer as naghma wrote it ({error}); run again") from error
