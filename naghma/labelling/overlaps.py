"""Which rows of one timeline overlap which rows of another."""

import numpy as np
import pandas as pd


def overlaps(parts: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Each row of `table` once for each of `parts` that it overlaps, with that one's index as `part`, and `overlap_s`.

    Both have `file`, `start_s` and `end_s`.
    """
    bounds = parts[["file", "start_s", "end_s"]].reset_index(names="part")
    pairs = bounds.merge(table, on="file", suffixes=("_part", ""))
    overlap_s = np.minimum(pairs["end_s"], pairs["end_s_part"]) - np.maximum(pairs["start_s"], pairs["start_s_part"])
    return pairs.assign(overlap_s=overlap_s)[overlap_s > 0]
