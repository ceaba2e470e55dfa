"""Reading chunks as windows: a bounded sample into memory for training, or the whole archive in passing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from naghma.classify.pooling import pooled
from naghma.features.windows import Windows, chroma_tonic, read_windows
from naghma.progress import track
from naghma.settings.sections import Settings
from naghma.training.corpus import Corpus

_BATCH_S = 1000


@dataclass(frozen=True)
class Sample:
    """The windows of music in some chunks, in the corpus's order."""

    chunks: np.ndarray
    """(chunks,) rising rows of `Corpus.chunks`."""
    chunk_of: np.ndarray
    """(windows,) each window's place in `chunks`."""
    recording_of: np.ndarray
    """(windows,) each window's row of `Corpus.recordings`."""
    windows: Windows

    def by_chunk(self, values: np.ndarray) -> np.ndarray:
        """From (windows, columns) to (chunks, columns) weighted means."""
        return pooled(values, self.chunk_of, len(self.chunks), self.windows.weights)


def draw_chunks(
    corpus: Corpus, seconds: int, rng: np.random.Generator, *, labels: np.ndarray | None = None
) -> np.ndarray:
    """Rising rows of `corpus.chunks` with at most `seconds` of music (0: all), taken from each recording in turn.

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
    """Read the windows of `chunks`, which are rising rows of `corpus.chunks`."""
    table, window_s, chunk_s = corpus.chunks.iloc[chunks], settings.window_s, settings.features.chunk_s
    recordings, starts = table["recording"].to_numpy(), table["start_s"].to_numpy()
    given_hz = corpus.recordings["tonic_hz"].to_numpy()
    parts, chunk_of = [], []
    for places in np.split(np.arange(len(chunks)), np.flatnonzero(np.diff(recordings)) + 1):
        row = recordings[places[0]]
        features, music = corpus.features(row), corpus.music[row]
        starts_s = np.unique(np.flatnonzero(music) // window_s) * window_s
        starts_s = starts_s[np.isin(starts_s // chunk_s, starts[places] // chunk_s)]
        tonic_hz = chroma_tonic(features, given_hz[row], settings.features)
        parts.append(read_windows(features, music, starts_s, settings.features, window_s=window_s, tonic_hz=tonic_hz))
        chunk_of.append(places[np.searchsorted(starts[places], starts_s, side="right") - 1])
    windows = Windows(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})
    places = np.concatenate(chunk_of)
    return Sample(chunks, places, recordings[places], windows)


def each_chunk(
    corpus: Corpus, settings: Settings, describe: Callable[[Sample], dict[str, np.ndarray]], description: str
) -> dict[str, np.ndarray]:
    """Join what `describe` makes of every chunk of the corpus, which is read a batch at a time."""
    parts = [describe(sample) for sample in _batches(corpus, settings, description)]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _batches(corpus: Corpus, settings: Settings, description: str) -> Iterator[Sample]:
    numbers: pd.Series = corpus.chunks["music_s"].cumsum() // _BATCH_S
    for rows in track(list(numbers.groupby(numbers).indices.values()), description):
        yield read_sample(corpus, rows, settings)
