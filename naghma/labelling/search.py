"""Search by example: the passages of an embedded archive that are most like a given one."""

import math
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from naghma.catalog.cells import clock
from naghma.catalog.records import load_table, save_tables
from naghma.classify import neighbours
from naghma.classify.scores import unit
from naghma.errors import InputError

RESULTS = {"file": str, "start_s": float, "end_s": float, "score": float}

# At least this many nearest chunks are retrieved. Every other chunk is given the lowest similarity among them.
_FEWEST_CHUNKS = 10_000
# This many candidate passages beyond those asked for are scored exactly.
_SPARE_PASSAGES = 50
# Query expansion adds this many nearest passages. More would reach into other classes where classes are small.
_EXPANSION = 3


class PassageIndex:
    """An archive's chunks and their (chunks, dimensions) `vectors`, which are not copied.

    `recordings` and `chunks` are a `Corpus`'s. A passage's vector is the mean of its chunks'.
    """

    def __init__(self, recordings: pd.DataFrame, chunks: pd.DataFrame, vectors: np.ndarray) -> None:
        self.recordings, self.vectors = recordings[["file", "duration_s"]], vectors
        self.chunks = chunks[["recording", "piece", "start_s", "end_s", "music_s"]]
        self._files, self._durations = pd.Index(recordings["file"]), recordings["duration_s"].to_numpy()
        self._recording_of, self._piece_of, self._starts, self._ends, self._music_s = self.chunks.to_numpy(int).T.copy()
        self._firsts = np.searchsorted(self._recording_of, np.arange(len(recordings) + 1))

    def save(self, folder: Path) -> None:
        """Write into `folder`, which is new."""
        folder.mkdir()
        save_tables(folder, {"recordings": self.recordings, "chunks": self.chunks})
        np.save(folder / "vectors.npy", self.vectors)

    @classmethod
    def load(cls, folder: Path) -> "PassageIndex":
        vectors = np.load(folder / "vectors.npy", mmap_mode="r")
        return cls(load_table(folder, "recordings"), load_table(folder, "chunks"), vectors)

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
        return self.nearest(*self.passage(file, start_s, end_s), top=top, without=[file, *without])

    def passage(self, file: str, start_s: float | None = None, end_s: float | None = None) -> tuple[np.ndarray, float]:
        """The vector of a passage, and its seconds of music. Raises `InputError` if it has none."""
        if file not in self._files:
            raise InputError(f"no recording that could be read is named '{file}'")
        row = self._files.get_indexer([file])[0]
        own, duration_s = slice(self._firsts[row], self._firsts[row + 1]), self._durations[row]
        first_s, last_s = start_s or 0, min(math.inf if end_s is None else end_s, duration_s)
        if first_s >= duration_s:
            raise InputError(f"the passage starts at {clock(first_s)}, but '{file}' lasts {clock(duration_s)}")
        starts, ends = self._starts[own], self._ends[own]
        inside = (np.minimum(ends, last_s) - np.maximum(starts, first_s)).clip(0)
        seconds = (inside * self._music_s[own] / (ends - starts)).astype(np.float32)
        vector = seconds @ self.vectors[own] if seconds.any() else seconds[:0]
        if not vector.any():
            times = f" from {clock(first_s)} to {clock(last_s)}" if start_s or end_s else ""
            raise InputError(f"'{file}' has no music to search by{times}")
        return unit(vector), float(seconds.sum())

    def nearest(self, vector: np.ndarray, length_s: float, *, top: int, without: Collection[str] = ()) -> pd.DataFrame:
        """`RESULTS` for the `top` recordings, best first: each one's best passage with about `length_s` of music.

        The query is first expanded, by adding the few passages nearest to it. A score is the cosine with the query or
        with the expanded query, whichever is higher, so that a copy still scores 1.
        """
        if not len(self.vectors):
            return pd.DataFrame(columns=list(RESULTS)).astype(RESULTS)
        left_out = self._files.isin(list(without))
        _, means = self._candidates(vector, length_s, left_out, _EXPANSION)
        nearest = means[np.argsort(-means @ vector, kind="stable")[:_EXPANSION]]
        expanded = unit(vector + (nearest @ vector).clip(0) @ nearest)
        table, means = self._candidates(expanded, length_s, left_out, top)
        table = table.assign(score=np.maximum(means @ vector, means @ expanded)).astype(RESULTS)
        return table.sort_values(["score", "file"], ascending=[False, True], ignore_index=True).head(top)

    def _candidates(
        self, vector: np.ndarray, length_s: float, left_out: np.ndarray, top: int
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The best passage of somewhat more than `top` recordings, and the passages' unit vectors.

        A single chunk says little about a mode, so passages as long as the query are compared as wholes.
        """
        found = self._best_passages(self._similarities(vector, left_out, top), length_s, left_out)
        firsts, ends = (own[: top + _SPARE_PASSAGES] for own in found)
        means, rows = np.zeros((len(firsts), len(vector)), np.float32), self._recording_of[firsts]
        for mean, first, end in zip(means, firsts, ends, strict=True):
            mean[:] = self._music_s[first:end].astype(np.float32) @ self.vectors[first:end]
        times = {"start_s": self._starts[firsts], "end_s": np.minimum(self._ends[ends - 1], self._durations[rows])}
        embedded = means.any(axis=1)
        return pd.DataFrame({"file": self._files[rows], **times})[embedded], unit(means[embedded])

    def _similarities(self, vector: np.ndarray, left_out: np.ndarray, top: int) -> np.ndarray:
        """(chunks,) how far each one's cosine lies above that of the farthest chunk that was found."""
        sizes = np.diff(self._firsts)
        # Enough chunks that `top` recordings are among them, even if the longest ones fill the list.
        count = sizes[left_out].sum() + max(np.sort(sizes)[-top:].sum() + 1, _FEWEST_CHUNKS)
        found = neighbours.search(vector[None], self.vectors, int(min(count, len(self.vectors))))
        similarities = np.zeros(len(self.vectors))
        similarities[found.indices[0]] = found.cosines[0] - found.cosines.min()
        return similarities

    def _best_passages(
        self, similarities: np.ndarray, length_s: float, left_out: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first chunk of each recording's passage of highest mean similarity, and the one after its last.

        The best come first. A passage lies within one piece, and a piece shorter than `length_s` is one passage.
        """
        count = max(round(length_s / self._music_s.max()), 1)
        rows = np.flatnonzero(np.diff(self._firsts))
        bounds, sizes = self._firsts[rows], np.diff(self._firsts)[rows]
        piece_sizes = np.bincount(self._piece_of)
        lengths = np.minimum(piece_sizes, count)[self._piece_of]
        firsts = np.minimum(np.arange(len(lengths)), piece_sizes.cumsum()[self._piece_of] - lengths)
        sums, seconds = (np.append(0, own.cumsum()) for own in (similarities * self._music_s, self._music_s))
        means = (sums[firsts + lengths] - sums[firsts]) / (seconds[firsts + lengths] - seconds[firsts])
        highest = np.maximum.reduceat(means, bounds)
        tied = np.flatnonzero(means == highest.repeat(sizes))
        order = np.argsort(-highest, kind="stable")
        best = tied[np.searchsorted(tied, bounds)][order[~left_out[rows[order]]]]
        return firsts[best], firsts[best] + lengths[best]
