"""Reading chunks as spectrogram windows: a bounded sample for training, or the whole corpus a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from naghma.classify.scores import pooled
from naghma.corpus.passages import Corpus
from naghma.features.windows import Windows, chroma_tonic, read_windows
from naghma.progress import track
from naghma.settings.sections import Settings

_BATCH_S = 1000


@dataclass(frozen=True)
class Sample:
    """The windows of music in some chunks, in the corpus's order."""

    chunks: np.ndarray
    """(chunks,) sorted row numbers of `Corpus.chunks`."""
    chunk_of: np.ndarray
    """(windows,) each window's place in `chunks`."""
    recording_of: np.ndarray
    """(windows,) each window's row of `Corpus.recordings`."""
    windows: Windows

    def by_chunk(self, values: np.ndarray) -> np.ndarray:
        """From (windows, columns) to (chunks, columns) means, in which louder windows count for more."""
        return pooled(values, self.chunk_of, len(self.chunks), self.windows.weights)


def draw_chunks(
    corpus: Corpus, seconds: int, rng: np.random.Generator, *, labels: np.ndarray | None = None
) -> np.ndarray:
    """Sorted rows of `corpus.chunks` with at most `seconds` of music (0: all), taken from each recording in turn.

    With (chunks,) `labels`, only labelled chunks are drawn, and from each class in turn.
    """
    chunks = corpus.chunks if labels is None else corpus.chunks.assign(label=labels)[labels >= 0]
    chunks = chunks.iloc[rng.permutation(len(chunks))]
    for column in ["recording"] if labels is None else ["recording", "label"]:
        chunks = chunks.iloc[np.argsort(chunks.groupby(column).cumcount().to_numpy(), kind="stable")]
    if seconds:
        chunks = chunks[chunks["music_s"].cumsum() - chunks["music_s"] < seconds]
    return np.sort(chunks.index.to_numpy())


def read_sample(corpus: Corpus, chunks: np.ndarray, settings: Settings) -> Sample:
    """Read the windows of `chunks`, which are sorted row numbers of `corpus.chunks`."""
    window_s, recordings = settings.window_s, corpus.chunks["recording"].to_numpy()[chunks]
    given_hz = corpus.pieces["tonic_hz"].to_numpy()[corpus.chunks["piece"].to_numpy()[chunks]]
    parts, chunk_of = [], []
    for places in np.split(np.arange(len(chunks)), np.flatnonzero(np.diff(recordings)) + 1):
        row = recordings[places[0]]
        features, by_second = corpus.features(row), corpus.chunk_of_second[slice(*corpus.offsets[row : row + 2])]
        seconds = np.flatnonzero(np.isin(by_second, chunks[places]))
        firsts = (np.diff(seconds // window_s, prepend=-1) != 0) | (np.diff(by_second[seconds], prepend=-1) != 0)
        starts_s, music = seconds[firsts] // window_s * window_s, corpus.music(row)
        tonic_hz = chroma_tonic(features, given_hz[places[0]], settings.features)
        parts.append(read_windows(features, music, starts_s, settings.features, window_s=window_s, tonic_hz=tonic_hz))
        chunk_of.append(np.searchsorted(chunks, by_second[seconds[firsts]]))
    windows = Windows(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})
    places = np.concatenate(chunk_of)
    return Sample(chunks, places, recordings[places], windows)


def each_chunk(
    corpus: Corpus, settings: Settings, compute: Callable[[Sample], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Join the (chunks, ...) arrays that `compute` makes of each batch of the corpus, which has some music."""
    numbers: pd.Series = corpus.chunks["music_s"].cumsum() // _BATCH_S
    batches = track(list(numbers.groupby(numbers).indices.values()), "Embedding chunks")
    parts = [compute(read_sample(corpus, rows, settings)) for rows in batches]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
