"""From several embeddings of a chunk to the one vector that the classifier sees."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import gen_batches

from naghma.classify.cross_validation import balanced_sample
from naghma.classify.scores import one_hot, pooled, unit
from naghma.classify.whitening import BATCH_ROWS, Projection, neighbour_whitening, whitening
from naghma.tensors import Tensors, nest, unnest

_LABELLED_ROWS, _WHITENING_ROWS = 1000, 4000
# An embedding that carries half as much information as the best keeps a sixteenth of its share.
_SHARPNESS = 4
# An embedding with less than this share of the cosine changes nothing, and is left out to save time.
_LEAST_SHARE = 0.003
# Two clips of one song are alike in every embedding, whatever it knows of the class. Tables seldom say which those are,
# so this share of all pairs of examples, the most similar, is treated as if each pair were one group.
_SAME_SOURCE = 0.01
_INVERSE_TEMPERATURES = np.geomspace(0.1, 4, 16)


@dataclass(frozen=True)
class Combination:
    weights: dict[str, float]
    """Of each embedding that is used. Their squares sum to 1."""
    projections: tuple[Projection, ...]
    """Each is applied to the weighted embeddings, and the results are put side by side. With none, they stay as is."""

    def __call__(self, embeddings: Tensors) -> np.ndarray:
        """(rows, dimensions) vectors; zeros where the embeddings are."""
        batches = []
        for rows in gen_batches(max(1, *map(len, embeddings.values())), BATCH_ROWS):
            joined = _side_by_side({name: embeddings[name][rows] for name in self.weights}, self.weights)
            parts = [projection(joined) for projection in self.projections] or [joined]
            batches.append(np.hstack(parts) * (joined.any(axis=1, keepdims=True) / np.float32(len(parts) ** 0.5)))
        return np.concatenate(batches, dtype=np.float32)

    def tensors(self) -> Tensors:
        projections = nest({str(number): vars(projection) for number, projection in enumerate(self.projections)})
        return nest(
            {"weights": {name: np.array([own]) for name, own in self.weights.items()}, "projections": projections}
        )

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Combination":
        parts = unnest(tensors)
        projections = tuple(Projection(**own) for own in unnest(parts.get("projections", {})).values())
        return cls({name: weight.item() for name, weight in parts["weights"].items()}, projections)


def fit_combination(
    embeddings: Tensors, weights: dict[str, float], recording_ids: np.ndarray, *, whiten: bool
) -> Combination:
    """Join `embeddings`, each with a share of the cosine in proportion to `weights`. `whiten` whitens them together."""
    used = {name: weight for name, weight in weights.items() if weight >= _LEAST_SHARE * sum(weights.values())}
    factors = {name: (weight / sum(used.values())) ** 0.5 for name, weight in used.items()}
    rows = _whitening_rows(len(recording_ids))
    joined = _side_by_side({name: embeddings[name][rows] for name in factors}, factors)
    if not whiten:
        return Combination(factors, (Projection.identity(joined.shape[1]),))
    return Combination(factors, (neighbour_whitening(joined, recording_ids[rows]),))


def even_combination(embeddings: Tensors) -> Combination:
    """Equal weights, and the principal components of them all, for sound in which several classes are present at once.

    Whitening by neighbours would play down the accompaniment, which is just what neighbours differ in.
    """
    weights = dict.fromkeys(embeddings, len(embeddings) ** -0.5)
    rows = _whitening_rows(len(next(iter(embeddings.values()))))
    joined = _side_by_side({name: embedding[rows] for name, embedding in embeddings.items()}, weights)
    return Combination(weights, (whitening(joined, standardise=False, power=0, most=256),))


def weights_from_labels(
    embeddings: Tensors, priors: dict[str, float], recording_ids: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> dict[str, float]:
    """`priors`, each lowered by how much less its embedding says about `labels` than the best one does.

    The other arguments have a row for each chunk, and a label of -1 is none. `priors` stay as they are unless some
    class has examples in two groups.
    """
    rows = balanced_sample(labels, _LABELLED_ROWS, np.random.default_rng(0))
    if len(priors) < 2 or not len(rows):
        return priors
    # An example is all that lies under one label in one recording.
    _, firsts, ids = np.unique([recording_ids[rows], labels[rows]], axis=1, return_index=True, return_inverse=True)
    examples = (unit(pooled(embeddings[name][rows].astype(np.float32), ids, len(firsts))) for name in priors)
    cosines = np.stack([own @ own.T for own in examples])
    labels, groups = np.unique(labels[rows[firsts]], return_inverse=True)[1], groups[rows[firsts]]
    apart, overall = groups[:, None] != groups, cosines.mean(axis=0)
    if apart.any():
        apart &= overall <= np.quantile(overall[apart], 1 - _SAME_SOURCE, method="higher")
    information = np.maximum([_information(own, apart, labels) for own in cosines], 1e-3)
    factors = (information / information.max()) ** _SHARPNESS
    return {name: prior * float(factor) for (name, prior), factor in zip(priors.items(), factors, strict=True)}


def _information(cosines: np.ndarray, apart: np.ndarray, labels: np.ndarray) -> float:
    """The mean log-likelihood above chance, in nats, of predicting `labels` from (examples, examples) `cosines`.

    Only the pairs that the mask `apart` marks are used. An example is scored by a softmax of its mean cosine to each
    class. Unlike accuracy, the likelihood credits near misses, so a few labels are enough to rank embeddings by it.
    """
    members = one_hot(labels, labels.max() + 1)
    counts = apart @ members
    asked = (counts * members).any(axis=1)
    if not asked.any():
        return 0.0
    means = ((cosines * apart) @ members / np.maximum(counts, 1))[asked]
    means -= means.mean(axis=1, keepdims=True)
    logs = log_softmax(_INVERSE_TEMPERATURES[:, None, None] * means / (means.std() + 1e-9), axis=2)
    return float(logs[:, members[asked] > 0].mean(axis=1).max() + np.log(members.shape[1]))


def _whitening_rows(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:_WHITENING_ROWS])


def _side_by_side(embeddings: Tensors, weights: dict[str, float]) -> np.ndarray:
    return np.hstack([np.float32(weights[name]) * embeddings[name].astype(np.float32) for name in sorted(embeddings)])
