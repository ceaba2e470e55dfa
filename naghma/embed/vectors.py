"""A corpus's embeddings, combined into the vectors that the classifier sees."""

from dataclasses import dataclass

import numpy as np

from naghma.classify.combination import Combination, even_combination, fit_combination, weights_from_labels
from naghma.classify.smoothing import smoothed_vectors
from naghma.classify.threads import one_blas_thread
from naghma.corpus.labels import Labels
from naghma.corpus.passages import Corpus
from naghma.embed.embeddings import Embeddings
from naghma.embed.timbre import prior_weights
from naghma.errors import SettingsError
from naghma.settings.learning import Propagate


@dataclass(frozen=True)
class Vectors:
    chunks: np.ndarray
    """(chunks, dimensions)"""
    pieces: np.ndarray | None
    """(pieces, dimensions), if the pieces have embeddings of their own."""


@one_blas_thread()
def choose_combination(corpus: Corpus, embeddings: Embeddings, labels: Labels, settings: Propagate) -> Combination:
    """How the embeddings that `settings.views` names are weighed and whitened."""
    chosen, recordings = embeddings.chunks, corpus.chunks["recording"].to_numpy()
    if not embeddings.pieces:
        named = {name: own for name, own in chosen.items() if name.partition(".")[0] in settings.views}
        if not named and "learned" not in settings.views:
            raise SettingsError(f"propagate.views: these settings make none of {', '.join(settings.views)}")
        # Confidence needs embeddings that saw no label, even where the graph is built on `learned` alone.
        chosen = named or chosen
    if labels.lists:
        return even_combination(chosen)
    ids = corpus.content_ids[recordings]
    weights = weights_from_labels(chosen, prior_weights(chosen), ids, labels.chunks, labels.groups[recordings])
    return fit_combination(chosen, weights, ids, whiten=settings.whiten and not embeddings.pieces)


def combined(corpus: Corpus, embeddings: Embeddings, combination: Combination, settings: Propagate) -> Vectors:
    if not len(corpus.chunks):
        return Vectors(np.zeros((0, 1), np.float32), None)
    chunks = combination(embeddings.chunks)
    if embeddings.pieces:
        return Vectors(chunks, combination(embeddings.pieces))
    pieces, seconds = corpus.chunks["piece"].to_numpy(), corpus.chunks["music_s"].to_numpy()
    return Vectors(smoothed_vectors(chunks, pieces, seconds, share=settings.context), None)
