"""What an embedder makes of a corpus, and the interface that timbre and melody share."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from naghma.corpus.passages import Corpus
from naghma.tensors import Tensors, nest, unnest


@dataclass(frozen=True)
class Embeddings:
    """Arrays by name. A row of zeros stands for a passage with nothing to embed, such as one with no melody."""

    chunks: Tensors
    """(chunks, dimensions)"""
    pieces: Tensors = field(default_factory=dict)
    """(pieces, dimensions), where a whole piece says more than the mean of its chunks does, as for a mode."""
    tonics: Tensors = field(default_factory=dict)
    """For pitch and chroma, by piece: `hz`, the given or estimated tonic; and for pitch, `profile`, the share of time
    by pitch class above it."""

    def take(self, chunks: np.ndarray, pieces: np.ndarray) -> "Embeddings":
        levels = zip(vars(self).values(), (chunks, pieces, pieces), strict=True)
        return Embeddings(*({name: array[rows] for name, array in own.items()} for own, rows in levels))

    def followed_by(self, other: "Embeddings") -> "Embeddings":
        levels = zip(vars(self).values(), vars(other).values(), strict=True)
        return Embeddings(*({name: np.concatenate([a[name], b[name]]) for name in a} for a, b in levels))

    def tensors(self) -> Tensors:
        return nest(vars(self))

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Embeddings":
        return cls(**{"chunks": {}} | unnest(tensors))


class Embedder(Protocol):
    def __call__(self, corpus: Corpus) -> Embeddings:
        """Embed a corpus that has some music."""

    def tensors(self) -> Tensors:
        """Everything that was fitted."""
