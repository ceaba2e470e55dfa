"""The passages that the page asks about, cut so that each is short enough to hear and to give one label.

Tables of passages have `file`, `start_s` and `end_s`. Where they also have `whole`, it marks a passage that stands for
its whole recording.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from naghma.classify.scores import unit
from naghma.corpus.passages import Corpus
from naghma.embed.vectors import Vectors
from naghma.labelling.overlaps import overlaps

CHUNKS_PER_PASSAGE = 6


@dataclass(frozen=True)
class Passages:
    table: pd.DataFrame
    """One row a passage, in order: `file`, `start_s`, `end_s` and `whole`."""
    chunks: csr_array
    """(passages, chunks) weights that take the mean over each passage's chunks."""
    vectors: np.ndarray
    """(passages, dimensions) embeddings of unit length."""
    sources: np.ndarray
    """(passages,) the `recording_ids` of the neighbour graph: the recording for timbre, and the piece for modes."""


def chunk_table(corpus: Corpus) -> pd.DataFrame:
    """The chunks as a table of passages, each with its `piece`."""
    files = corpus.recordings["file"].array.take(corpus.chunks["recording"].to_numpy())
    return corpus.chunks[["piece", "start_s", "end_s"]].assign(file=files)


def cut_passages(chunks: pd.DataFrame, vectors: Vectors) -> Passages:
    """Part each piece of a `chunk_table` evenly into passages of at least `CHUNKS_PER_PASSAGE` chunks.

    A mode shows only over minutes, so where pieces have vectors of their own, each is one passage.
    """
    by_piece = chunks.groupby("piece")
    sizes = by_piece["piece"].transform("size")
    parts = np.maximum(sizes // CHUNKS_PER_PASSAGE, 1) if vectors.pieces is None else 1
    numbers = chunks.groupby(["piece", by_piece.cumcount() * parts // sizes]).ngroup().to_numpy()

    table = chunks.groupby(numbers).agg(file=("file", "first"), start_s=("start_s", "min"), end_s=("end_s", "max"))
    table = table.astype({"start_s": float, "end_s": float}).assign(whole=~table["file"].duplicated(keep=False))
    weights = (1 / np.bincount(numbers))[numbers].astype(np.float32)
    means = csr_array((weights, (numbers, np.arange(len(chunks)))), shape=(len(table), len(chunks)))
    if vectors.pieces is None:
        return Passages(table, means, unit(means @ vectors.chunks), pd.factorize(table["file"])[0])
    return Passages(table, means, unit(vectors.pieces[chunks["piece"].unique()]), np.arange(len(table)))


def covering_labels(passages: pd.DataFrame, labelled: pd.DataFrame) -> np.ndarray:
    """(passages,) the label in `labelled` that covers most of each, or "" if labels cover less than half of it.

    `labelled` is a table of passages with a `label`.
    """
    pairs = overlaps(passages.reset_index(drop=True), labelled[labelled["label"] != ""])
    covered = 2 * pairs.groupby("part")["overlap_s"].transform("sum") >= pairs["end_s_part"] - pairs["start_s_part"]
    best = pairs[covered].sort_values("overlap_s", kind="stable").drop_duplicates("part", keep="last")
    labels = np.full(len(passages), "", object)
    labels[best["part"].to_numpy()] = best["label"].to_numpy(object)
    return labels
