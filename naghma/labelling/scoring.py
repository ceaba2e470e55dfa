"""From the classifier's scores of its nodes to the scores of every chunk, for an archive and for new recordings alike.

For timbre the nodes are the chunks. A mode unfolds over minutes, so there the nodes are whole pieces, and a chunk takes
its piece's scores unless it clearly belongs to another mode.
"""

from dataclasses import dataclass

import numpy as np

from naghma.classify.classifier import Classifier
from naghma.classify.presence import two_sided
from naghma.classify.scores import best_classes, shares
from naghma.classify.smoothing import smoothed_scores
from naghma.corpus.passages import Corpus
from naghma.embed.vectors import Vectors
from naghma.settings.sections import Settings

# The prior probability that a chunk's mode is independent of its piece's.
_INDEPENDENT = 0.1
# A passage is in another mode than its piece if its chunks give that mode this probability, for this many seconds.
_CHANGED, _SHORTEST_CHANGE_S = 0.9999, 80


@dataclass(frozen=True)
class ChunkScores:
    raw: np.ndarray
    """(chunks, classes) as the classifier gave them. Confidence is judged from these."""
    smoothed: np.ndarray
    """(chunks, classes) after smoothing along each piece. Labels are taken from these."""
    vectors: np.ndarray
    """(chunks, dimensions) the vector that each chunk was scored by."""
    recordings: np.ndarray | None = None
    """(recordings, classes) from a model that scores a whole recording otherwise than by the mean of its chunks."""


def smoothed_chunks(corpus: Corpus, scores: np.ndarray, vectors: np.ndarray, settings: Settings) -> ChunkScores:
    """For (chunks, classes) `scores` that were given to each chunk by itself."""
    persistence = settings.propagate.persistence ** (corpus.chunk_s / settings.features.chunk_s)
    pieces, seconds = corpus.chunks["piece"].to_numpy(), corpus.chunks["music_s"].to_numpy()
    lengths = seconds / corpus.chunks.groupby("piece")["music_s"].transform("max").to_numpy()
    if settings.task == "ensemble":
        # These probabilities are already calibrated. Doubling the lengths cancels the smoother's power of 0.5.
        each = (smoothed_scores(own, pieces, 2 * lengths, persistence=persistence)[:, 1] for own in two_sided(scores))
        return ChunkScores(scores, np.column_stack(list(each)), vectors)
    return ChunkScores(scores, smoothed_scores(scores, pieces, lengths, persistence=persistence), vectors)


def chunks_within_pieces(
    corpus: Corpus, of_piece: np.ndarray, classifier: Classifier, vectors: Vectors, settings: Settings
) -> ChunkScores:
    """Scores for modes: each chunk takes its piece's, unless a long run of chunks clearly has another mode.

    `of_piece` is (chunks, classes): the scores of each chunk's piece, or zeros if the piece has several labels.
    """
    assert classifier.chunk_head is not None
    assert vectors.pieces is not None
    pieces, own = corpus.chunks["piece"].to_numpy(), classifier.chunk_head(vectors.chunks)
    in_context = shares(own * (of_piece + _INDEPENDENT / own.shape[1]))
    smoothed = smoothed_chunks(corpus, in_context, vectors.chunks, settings).smoothed
    agrees = best_classes(smoothed) == best_classes(of_piece)
    # If no chunk agrees with the piece, the piece's scores are kept, since they rest on more music.
    changed = ~agrees & (smoothed.max(axis=1) >= _CHANGED) & (np.bincount(pieces, agrees) > 0)[pieces]
    runs = (np.diff([pieces, changed * (1 + best_classes(smoothed))], prepend=-1) != 0).any(axis=0).cumsum()
    changed &= np.bincount(runs, corpus.chunks["music_s"])[runs] >= _SHORTEST_CHANGE_S
    apart = (changed | ~of_piece.any(axis=1))[:, None]
    voiced = own.any(axis=1, keepdims=True)
    return ChunkScores(
        raw=np.where(apart, own, of_piece) * voiced,
        smoothed=np.where(apart, smoothed, of_piece) * voiced,
        vectors=np.where(apart, vectors.chunks, vectors.pieces[pieces]) * voiced,
    )


def predict_chunks(corpus: Corpus, classifier: Classifier, vectors: Vectors, settings: Settings) -> ChunkScores:
    """For recordings that were not in the classifier's graph."""
    if vectors.pieces is None:
        return smoothed_chunks(corpus, classifier(vectors.chunks), vectors.chunks, settings)
    return chunks_within_pieces(
        corpus, classifier(vectors.pieces)[corpus.chunks["piece"]], classifier, vectors, settings
    )
