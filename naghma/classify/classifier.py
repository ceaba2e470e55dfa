"""The fitted classifier, for scoring vectors that were not in its graph. `Graph.fit` makes it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from naghma.classify.head import Head
from naghma.classify.neighbours import search
from naghma.classify.scores import shares
from naghma.settings.learning import Spreading

# Added to the diffusion's scores before the logarithm, so that the diffusion alone cannot rule out a class.
_LEAST_DIFFUSED = 1e-4


@dataclass(frozen=True)
class Classifier:
    head: Head
    references: np.ndarray
    """(references, dimensions) nodes of the graph. Where there are none, the head alone decides."""
    diffused: np.ndarray
    """(references, classes) their scores from the diffusion."""
    settings: Spreading
    chunk_head: Head | None = None
    """Where the nodes are whole pieces, a second head that scores their chunks."""

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes) scores. A row's diffusion is the weighted mean of that of its nearest references."""
        if not len(self.references):
            return self.head(vectors)
        found = search(vectors, self.references, self.settings.k)
        weights = np.maximum(found.cosines, 0) ** np.float32(self.settings.gamma)
        diffused = shares(np.einsum("nk,nkc->nc", weights, self.diffused[found.indices]))
        return joint_scores(self.head.log_odds(vectors), diffused, self.settings) * vectors.any(axis=1, keepdims=True)

    def thinned(self, most: int, rng: np.random.Generator) -> "Classifier":
        """The same with at most `most` references, as it is saved."""
        rows = np.sort(rng.permutation(len(self.references))[:most])
        return replace(self, references=self.references[rows], diffused=self.diffused[rows])


def joint_scores(log_odds: np.ndarray, diffused: np.ndarray, settings: Spreading) -> np.ndarray:
    """The head's odds times a power of the diffusion's scores. With a `probe_share` of 0, the diffusion's alone."""
    if not settings.probe_share:
        return diffused
    return softmax(log_odds + (1 - settings.probe_share) / 2 * np.log(diffused + _LEAST_DIFFUSED), axis=1)
