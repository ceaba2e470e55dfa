"""Chunks as the nodes of the timbre graph: where each lies, and how their scores become a recording's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naghma.classify.pooling import pooled
from naghma.classify.spreading import Graph
from naghma.classify.whitening import unit
from naghma.errors import SettingsError
from naghma.models.space import Views, joint_whitening, projected, side_by_side, view_whitening
from naghma.settings.learning import Propagate
from naghma.training.corpus import Corpus
from naghma.training.timeline import steadied


@dataclass(frozen=True)
class Nodes:
    """Some of a corpus's chunks, in order."""

    chunks: pd.DataFrame
    owners: np.ndarray
    recording_count: int
    settings: Propagate

    @classmethod
    def of(cls, corpus: Corpus, settings: Propagate, rows: np.ndarray | slice = slice(None)) -> "Nodes":
        return cls(corpus.chunks.iloc[rows], corpus.owners[rows], len(corpus.recordings), settings)

    @property
    def recordings(self) -> np.ndarray:
        return self.chunks["recording"].to_numpy()

    @property
    def labels(self) -> np.ndarray:
        return self.chunks["label"].to_numpy()

    def vectors(self, views: Views, fitted_on: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The nodes' places, from the views that the settings name. Whitening is fitted on the rows `fitted_on`.

        The label-free views come whitened, and `learned` as the network gives it.
        """
        whiten = self.settings.whiten
        views = {name: views[name] for name in self.settings.views if name in views}
        if not views:
            raise SettingsError(f"propagate.views: these settings make none of {', '.join(self.settings.views)}")
        if (learned := views.get("learned")) is not None:
            views["learned"] = view_whitening("learned", learned[fitted_on])(learned) if whiten else unit(learned)
        if not whiten:
            return self.in_context(side_by_side(views))
        sample = {name: view[fitted_on] for name, view in views.items()}
        return self.in_context(projected(views, joint_whitening(sample, self.owners[fitted_on])))

    def in_context(self, vectors: np.ndarray) -> np.ndarray:
        """Each node drawn towards adjoining chunks, as far as they are like it, which keeps changes sharp."""
        recordings, starts, ends, seconds = self.chunks[["recording", "start_s", "end_s", "music_s"]].to_numpy().T
        adjoining = (recordings[1:] == recordings[:-1]) & (starts[1:] == ends[:-1])
        pull = self.settings.context * adjoining * np.einsum("nd,nd->n", vectors[1:], vectors[:-1]).clip(min=0)
        mixed = vectors.copy()
        mixed[1:] += (pull * seconds[:-1] / seconds[1:]).astype(np.float32)[:, None] * vectors[:-1]
        mixed[:-1] += (pull * seconds[1:] / seconds[:-1]).astype(np.float32)[:, None] * vectors[1:]
        return unit(mixed)

    def graph(self, vectors: np.ndarray) -> Graph:
        return Graph(vectors, self.owners, self.settings)

    def steady(self, scores: np.ndarray) -> np.ndarray:
        return steadied(scores, self.recordings, persistence=self.settings.persistence)

    def by_recording(self, values: np.ndarray) -> np.ndarray:
        """From (nodes, columns) to (recordings, columns) means over time."""
        return pooled(values, self.recordings, self.recording_count, self.chunks["music_s"].to_numpy())
