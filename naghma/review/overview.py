"""The archive at a glance, from its embeddings alone: groups of similar sound, and a map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from naghma.reporting.projection import equal_turns, layout
from naghma.review.passages import Passages

GROUPS = 12
TYPICAL = 3
DOTS = 1000
# Centres are fitted to a sample of a larger archive, which bounds the time.
_MOST_FITTED = 10_000


@dataclass(frozen=True)
class Groups:
    numbers: np.ndarray
    """(passages,) each passage's group. They are numbered from 1, the largest first."""
    typical: list[np.ndarray]
    """For each group, the passages nearest to its centre, each from another recording."""


def find_groups(passages: Passages, rng: np.random.Generator) -> Groups:
    """Part the passages into at most `GROUPS` by k-means."""
    vectors = passages.vectors
    if not len(vectors):
        return Groups(np.empty(0, int), [])
    sample = vectors[rng.permutation(len(vectors))[:_MOST_FITTED]]
    count = int(np.clip(len(np.unique(sample[:, 0])) // TYPICAL, 1, GROUPS))
    kmeans = KMeans(count, n_init=1, random_state=int(rng.integers(2**31))).fit(sample)
    distances = kmeans.transform(vectors)
    table = pd.DataFrame({"file": passages.table["file"], "cluster": distances.argmin(axis=1)})
    largest_first = table["cluster"].value_counts().index
    table["group"] = largest_first.get_indexer(table["cluster"]) + 1
    nearest = table.iloc[np.argsort(distances.min(axis=1), kind="stable")].drop_duplicates(["group", "file"])
    typical = [members.index[:TYPICAL].to_numpy() for _, members in nearest.groupby("group")]
    return Groups(table["group"].to_numpy(), typical)


def draw_map(passages: Passages, groups: Groups, rng: np.random.Generator) -> pd.DataFrame:
    """At most `DOTS` rows of the passages' table, with their `group`, and `x` and `y` from 0 to 1."""
    table = passages.table.assign(group=groups.numbers)
    rows = equal_turns(table[["group"]], DOTS, rng)
    places = layout(passages.vectors[rows], rng)
    return table.iloc[rows[: len(places)]].assign(x=places[:, 0], y=places[:, 1])
