"""The propagation paper's graph, which is built on the embedding of the network that it trains."""

from dataclasses import replace

import numpy as np

from naghma.classify.propagation import Graph
from naghma.classify.scores import unit
from naghma.classify.whitening import whitening
from naghma.corpus.labels import Labels
from naghma.corpus.passages import Corpus
from naghma.embed.embeddings import Embeddings
from naghma.embed.vectors import choose_combination, combined
from naghma.settings.sections import Settings


def learned_graph(
    learned: np.ndarray, corpus: Corpus, embeddings: Embeddings, labels: Labels, settings: Settings
) -> Graph:
    """The graph of the chunks, with the networks' embedding `learned` among those that `propagate.views` names."""
    own = settings.propagate
    learned = whitening(learned, standardise=False)(learned) if own.whiten else unit(learned)
    embeddings = replace(embeddings, chunks=embeddings.chunks | {"learned": learned})
    # The networks were trained on the labels, so weights chosen by those labels would favour them.
    unlabelled = replace(labels, chunks=np.full(len(learned), -1))
    vectors = combined(corpus, embeddings, choose_combination(corpus, embeddings, unlabelled, own), own)
    return Graph(vectors.chunks, corpus.content_ids[corpus.chunks["recording"]], own)
