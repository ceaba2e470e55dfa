"""The archive at a glance, from its embeddings alone: groups of similar sound, and a map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naghma.reporting.projection import equal_turns, layout
from naghma.review.passages import Passages

GROUPS = 12
TYPICAL = 3
DOTS = 1000


@dataclass(frozen=True)
class Groups:
    numbers: np.ndarray
    """(passages,) each passage's group, from 1; or 0 if it has no vector."""
    typical: list[np.ndarray]
    """For each group, its centre and then the passages nearest to that, each from another recording."""


def group_around(passages: Passages, centres: np.ndarray) -> Groups:
    """Give each passage to the nearest of the passages `centres`."""
    cosines = np.pad(passages.vectors @ passages.vectors[centres].T, ((0, 0), (1, 0)), constant_values=-1)
    # A centre leads its own group, even if it has an exact copy.
    cosines[centres, np.arange(1, len(centres) + 1)] = 2
    table = passages.table.assign(group=cosines.argmax(axis=1) * passages.vectors.any(axis=1))
    nearest = table.iloc[np.argsort(-cosines.max(axis=1), kind="stable")].drop_duplicates(["group", "file"])
    typical = [members.index[:TYPICAL].to_numpy() for number, members in nearest.groupby("group") if number]
    return Groups(table["group"].to_numpy(), typical)


def draw_map(passages: Passages, groups: Groups, rng: np.random.Generator) -> pd.DataFrame:
    """At most `DOTS` rows of the passages' table, with their `group`, and `x` and `y` from 0 to 1."""
    table = passages.table.assign(group=groups.numbers)[groups.numbers > 0]
    table = table.iloc[equal_turns(table[["group"]], DOTS, rng)]
    places = layout(passages.vectors[table.index], rng)
    return table.head(len(places)).assign(x=places[:, 0], y=places[:, 1])
