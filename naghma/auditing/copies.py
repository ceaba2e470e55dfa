"""Sets of recordings that hold the same audio."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from naghma.auditing.near_duplicates import FINGERPRINT_DISTANCE, PADDING_S, fingerprint, same_audio
from naghma.features.stored import Features
from naghma.progress import track

_CANDIDATES = 3


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """A number for each of `count` items, shared by those that (pairs, 2) links join, however indirectly."""
    links = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return connected_components(links, directed=False)[1]


def re_encoded(keys: Sequence[str], load: Callable[[str], Features]) -> list[tuple[str, str]]:
    """Pairs among the distinct content `keys` that hold the same audio: enough of them to join each set of copies."""
    load = lru_cache(maxsize=64)(load)
    # A study may hold both spectrograms and audio, whose fingerprints differ in kind and in size.
    kinds: dict[int, dict[str, np.ndarray]] = {}
    for key in track(keys, "Looking for copies"):
        # Length is one more coordinate, as copies are equally long.
        point = np.append(fingerprint(load(key)), load(key).duration_s / (4 * PADDING_S))
        kinds.setdefault(len(point), {})[key] = point
    pairs = [pair for points in kinds.values() if len(points) > 1 for pair in _near(points)]
    return [pair for pair in track(pairs, "Comparing likely copies") if same_audio(*map(load, pair))]


def _near(points: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    keys, search = list(points), NearestNeighbors(n_neighbors=min(_CANDIDATES, len(points) - 1))
    distances, nearest = search.fit(np.stack(list(points.values()))).kneighbors()
    rows, ranks = np.nonzero(distances <= FINGERPRINT_DISTANCE)
    return [(keys[a], keys[b]) for a, b in np.unique(np.sort(np.c_[rows, nearest[rows, ranks]]), axis=0)]


def copy_sets(keys: pd.Series, pairs: list[tuple[str, str]]) -> np.ndarray:
    """For each recording, given its content key, the number of its set of copies from 1, or 0 if it has none."""
    contents, distinct = pd.factorize(keys)
    links = distinct.get_indexer([key for pair in pairs for key in pair]).reshape(-1, 2)
    sets = components(links, len(distinct))[contents]
    return pd.factorize(np.where(np.bincount(sets)[sets] > 1, sets, np.nan))[0] + 1


def copies_table(recordings: pd.DataFrame) -> pd.DataFrame:
    """`Audit.copies`, from the catalogue's recordings with their `copy_sets` as the column `copies`."""
    table = recordings[recordings["copies"] > 0].rename(columns={"copies": "set"})
    sets = table["set"]
    table = table.assign(
        kind=np.where(table["key"].duplicated(keep=False), "identical", "re-encoded"),
        conflict=table["label"].mask(table["label"] == "").groupby(sets).transform("nunique") > 1,
        leak=sets.isin(sets[table["split"] == "train"]) & sets.isin(sets[table["split"] == "test"]),
    )
    columns = ["set", "file", "label", "split", "kind", "conflict", "leak"]
    return table[columns].astype({"kind": str}).sort_values(["set", "file"], ignore_index=True)
