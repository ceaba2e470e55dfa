"""The nodes of an archive's graph, with their labels: its chunks for timbre, and its pieces for modes."""

from dataclasses import dataclass, replace

import numpy as np

from naghma.classify.head import fit_head, label_weights, most_certain
from naghma.classify.propagation import Fit, Graph
from naghma.classify.scores import pooled, unit
from naghma.corpus.labels import Labels
from naghma.corpus.passages import Corpus
from naghma.embed.vectors import Vectors
from naghma.settings.learning import Spreading

# A piece's node takes a label that covers at least this share of the piece.
_WHOLE = 0.8
# The head for chunks also learns from this share of the unlabelled pieces, whose chunks count for this much.
_PSEUDO_SHARE, _PSEUDO_WEIGHT = 0.8, 0.3


@dataclass(frozen=True)
class Nodes:
    graph: Graph
    labels: np.ndarray
    """(nodes,)"""
    recordings: np.ndarray
    """(nodes,) the row of the recording that each is part of."""
    of_chunk: np.ndarray
    """(chunks,) the node that stands for each chunk, or -1."""

    def by_chunk(self, scores: np.ndarray) -> np.ndarray:
        """From (nodes, classes) to (chunks, classes), with zeros where no node stands for a chunk."""
        return scores[self.of_chunk] * (self.of_chunk >= 0)[:, None]

    def labels_without(self, held_out: np.ndarray | None) -> np.ndarray:
        """`labels`, less those of the recordings that the mask `held_out` marks."""
        return self.labels if held_out is None else np.where(held_out[self.recordings], -1, self.labels)


def chunk_nodes(corpus: Corpus, graph: Graph, labels: Labels) -> Nodes:
    return Nodes(graph, labels.chunks, corpus.chunks["recording"].to_numpy(), np.arange(len(corpus.chunks)))


def piece_nodes(corpus: Corpus, vectors: Vectors, labels: Labels, settings: Spreading) -> Nodes:
    """The pieces that have a melody. The part of one that lies under a timed label is a further node."""
    assert vectors.pieces is not None
    pieces, classes, voiced = corpus.chunks["piece"].to_numpy(), len(labels.classes), vectors.chunks.any(axis=1)
    seconds, known = corpus.chunks["music_s"].to_numpy() * voiced, voiced & (labels.chunks >= 0)
    pairs, pair_of = np.unique(pieces[known] * classes + labels.chunks[known], return_inverse=True)
    piece_of, label_of = np.divmod(pairs, classes)
    mixed = np.bincount(piece_of, minlength=len(corpus.pieces)) > 1
    whole = (np.bincount(pair_of, seconds[known]) >= _WHOLE * np.bincount(pieces, seconds)[piece_of]) & ~mixed[piece_of]
    rows, piece_labels = np.flatnonzero(vectors.pieces.any(axis=1)), np.full(len(corpus.pieces), -1)
    piece_labels[piece_of[whole]] = label_of[whole]
    of_chunk = np.where(voiced & ~mixed[pieces], np.searchsorted(rows, pieces), -1)
    of_chunk[known] = np.where(whole[pair_of], of_chunk[known], len(rows) + (~whole).cumsum()[pair_of] - 1)
    parts = unit(pooled(vectors.chunks[known], pair_of, len(pairs), seconds[known]))[~whole]
    recordings = corpus.pieces["recording"].to_numpy()[np.append(rows, piece_of[~whole])]
    # The pieces of one tape are different performances, so the edges between them are not limited.
    ids = np.append(rows, piece_of[~whole])
    graph = Graph(np.vstack([vectors.pieces[rows], parts]), ids, settings)
    return Nodes(graph, np.append(piece_labels[rows], label_of[~whole]), recordings, of_chunk)


def with_chunk_head(fit: Fit, nodes: Nodes, corpus: Corpus, vectors: Vectors, labels: np.ndarray) -> Fit:
    """`fit` of the pieces, whose nodes had these `labels`, with a second head that scores their chunks."""
    linked, classes = nodes.of_chunk >= 0, fit.scores.shape[1]
    targets = np.where(linked, most_certain(fit.scores, labels, _PSEUDO_SHARE)[nodes.of_chunk], -1)
    weights = label_weights(targets, np.maximum(nodes.of_chunk, 0), by_class=0) * corpus.chunks["music_s"].to_numpy()
    weights = weights * np.where(labels[nodes.of_chunk] >= 0, 1, _PSEUDO_WEIGHT) / corpus.chunk_s
    head = fit_head(vectors.chunks, targets, weights, classes, shrinkage=nodes.graph.settings.shrinkage)
    return replace(fit, classifier=replace(fit.classifier, chunk_head=head))
