"""Labels and vectors of a finished run, for the benchmarks that label it again in memory."""

import numpy as np

from naghma.classify.scores import unit
from naghma.corpus.labels import Labels
from naghma.labelling.labeller import Labeller


def labels_of(labeller: Labeller, names: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> Labels:
    """The (recordings,) `names` of the `chosen` recordings as labels, with no groups, as most users' tables have."""
    corpus, given = labeller.corpus, np.full(len(names), -1)
    classes, given[chosen] = np.unique(names[chosen].astype(str), return_inverse=True)
    by_second, by_chunk = given[corpus.recording_of_second], given[corpus.chunks["recording"]]
    return Labels(classes.tolist(), by_second, by_chunk, given, np.arange(len(given)))


def recording_vectors(labeller: Labeller, embedding: str = "") -> np.ndarray:
    """(recordings, dimensions) the mean of each one's combined vectors, or of one `embedding`."""
    chunks, embeddings, vectors = labeller.corpus.chunks, labeller.embeddings, labeller.vectors
    if vectors.pieces is None:
        values = embeddings.chunks[embedding] if embedding else vectors.chunks
    else:
        values = (embeddings.pieces[embedding] if embedding else vectors.pieces)[chunks["piece"]]
    return unit(labeller.corpus.recording_means(values.astype(np.float32)))
