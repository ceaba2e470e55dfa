"""Search by example: the passages of an embedded archive that are most like a given one."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from naghma.catalog.cells import clock
from naghma.classify import neighbours
from naghma.classify.scores import unit
from naghma.errors import InputError

RESULTS = ["file", "start_s", "end_s", "score"]

# For each result that is asked for, this many chunks are found, and this many recordings are scored in full.
_CHUNKS, _CANDIDATES = 50, 5


class PassageIndex:
    """An archive's chunks and their (chunks, dimensions) `vectors`, which are not copied.

    `recordings` and `chunks` are a `Corpus`'s. A passage's vector is the mean of its chunks', and a score is a cosine.
    """

    def __init__(self, recordings: pd.DataFrame, chunks: pd.DataFrame, vectors: np.ndarray) -> None:
        self._files, self._durations = pd.Index(recordings["file"]), recordings["duration_s"].to_numpy()
        self._recordings, self._vectors = chunks["recording"].to_numpy(), vectors
        self._starts, self._ends, self._music_s = (chunks[name].to_numpy() for name in ("start_s", "end_s", "music_s"))
        self._firsts = np.searchsorted(self._recordings, np.arange(len(recordings) + 1))

    def like(
        self,
        file: str,
        start_s: float | None = None,
        end_s: float | None = None,
        *,
        top: int = 20,
        without: Collection[str] = (),
    ) -> pd.DataFrame:
        """`nearest` to a passage of one of the archive's recordings, or to all of it. That recording is left out."""
        if file not in self._files:
            raise InputError(f"no recording that could be read is named '{file}'")
        row = self._files.get_indexer([file])[0]
        own = np.arange(self._firsts[row], self._firsts[row + 1])
        starts, ends = self._starts[own], self._ends[own]
        inside = np.minimum(ends, math.inf if end_s is None else end_s) - np.maximum(starts, start_s or 0)
        seconds = inside.clip(0) * self._music_s[own] / (ends - starts)
        vector = seconds @ self._vectors[own]
        if not vector.any():
            raise nothing_to_search(file, start_s, end_s, self._durations[row])
        return self.nearest(vector, seconds.sum(), top=top, without=[file, *without])

    def nearest(self, vector: np.ndarray, length_s: float, *, top: int, without: Collection[str] = ()) -> pd.DataFrame:
        """`RESULTS` for the `top` recordings, best first: each one's best passage with about `length_s` of music."""
        vector, sizes = unit(vector).astype(np.float32), np.diff(self._firsts)
        left_out = np.zeros(len(self._files), bool)
        left_out[self._files.get_indexer(self._files.intersection(pd.Index(list(without), dtype=str)))] = True
        # Enough chunks that `top` recordings are among them, even if the longest ones fill the list.
        count = sizes[left_out].sum() + max(np.sort(sizes)[-top:].sum(), _CHUNKS * top)
        found = neighbours.search(vector[None], self._vectors, int(min(count, len(self._vectors)))).indices[0]
        rows = pd.unique(self._recordings[found])
        passages = [self._best_passage(row, vector, length_s) for row in rows[~left_out[rows]][: _CANDIDATES * top]]
        table = pd.DataFrame(filter(None, passages), columns=RESULTS).astype(dict.fromkeys(RESULTS[1:], float))
        return table.sort_values(["score", "file"], ascending=[False, True], ignore_index=True).head(top)

    def _best_passage(self, row: int, vector: np.ndarray, length_s: float) -> tuple[str, float, float, float] | None:
        """A single chunk says little about a mode, so a passage as long as the query is scored as a whole."""
        own = slice(self._firsts[row], self._firsts[row + 1])
        vectors, seconds = self._vectors[own], self._music_s[own].astype(np.float32)
        count = int(np.clip(round(length_s / seconds.max()), 1, len(seconds)))
        similarity, music_s = (
            np.convolve(each, np.ones(count), "valid") for each in (vectors @ vector * seconds, seconds)
        )
        first = int((similarity / music_s).argmax())
        mean = seconds[first : first + count] @ vectors[first : first + count]
        if not mean.any():
            return None
        end_s = min(self._ends[own][first + count - 1], self._durations[row])
        return self._files[row], self._starts[own][first], end_s, float(unit(mean) @ vector)


def nothing_to_search(name: str, start_s: float | None, end_s: float | None, duration_s: float) -> InputError:
    """The refusal of a query that has no vector."""
    if start_s is not None and start_s >= duration_s:
        return InputError(f"the passage starts at {clock(start_s)}, but '{name}' lasts {clock(duration_s)}")
    passage = f" from {clock(start_s or 0)} to {clock(min(end_s or math.inf, duration_s))}" if start_s or end_s else ""
    return InputError(f"'{name}' has no music to search by{passage}")
