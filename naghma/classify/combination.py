"""From several embeddings of a chunk to the one vector that the classifier sees."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.utils import gen_batches

from naghma.classify.cross_validation import balanced_sample, held_out_folds, in_several_groups, out_of_fold
from naghma.classify.head import fit_head, label_weights
from naghma.classify.scores import lead, unit
from naghma.classify.whitening import BATCH_ROWS, Projection, neighbour_whitening, whitening
from naghma.tensors import Tensors, nest, unnest

_DIMENSIONS = 256
_SAMPLE = 4000
_WEIGHTS = {"spectral": 0.3, "pretrained": 0.9}
_NETWORKS = ("primer", "self_supervised")
# As the other embeddings' lead in accuracy goes from the first to the second, the networks' weight does likewise.
_LEAD, _NETWORK_WEIGHT = (-0.05, 0.05), (1.0, 0.3)
_FEWEST_EXAMPLES = 20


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
    embeddings: Tensors, recording_ids: np.ndarray, labels: np.ndarray, groups: np.ndarray, *, whiten: bool
) -> Combination:
    """Weigh `embeddings` by how well they predict `labels`, if there are any. With `whiten`, whiten them together."""
    rng = np.random.default_rng(0)
    rows = balanced_sample(labels, _SAMPLE, rng)
    examples = {name: embedding[rows] for name, embedding in embeddings.items()}
    weights = _weights(examples, recording_ids[rows], labels[rows], groups[rows])
    rows = np.sort(rng.permutation(len(labels))[:_SAMPLE])
    joined = _side_by_side({name: embedding[rows] for name, embedding in embeddings.items()}, weights)
    if not whiten:
        return Combination(weights, (Projection.identity(joined.shape[1]),))
    return Combination(weights, (neighbour_whitening(joined, recording_ids[rows], dimensions=_DIMENSIONS),))


def even_combination(embeddings: Tensors) -> Combination:
    """Equal weights, and the principal components of them all, for sound in which several classes are present at once.

    Whitening by neighbours would play down the accompaniment, which is just what neighbours differ in.
    """
    weights = dict.fromkeys(embeddings, len(embeddings) ** -0.5)
    rows = np.sort(np.random.default_rng(0).permutation(len(next(iter(embeddings.values()))))[:_SAMPLE])
    joined = _side_by_side({name: embedding[rows] for name, embedding in embeddings.items()}, weights)
    return Combination(weights, (whitening(joined, dimensions=_DIMENSIONS, power=0, standardise=False),))


def _side_by_side(embeddings: Tensors, weights: dict[str, float]) -> np.ndarray:
    return np.hstack([np.float32(weights[name]) * embeddings[name].astype(np.float32) for name in sorted(embeddings)])


def _weights(examples: Tensors, recording_ids: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    weights = {name: _WEIGHTS.get(name, 1.0) for name in examples}
    # The bundled encoder and the network that starts from it err together, so another has to weigh as much as one.
    if {"primer", "spectral"} <= weights.keys() and "pretrained" not in weights:
        weights["spectral"] = _WEIGHTS["pretrained"]
    networks = [name for name in examples if name in _NETWORKS]
    others = [name for name in examples if name not in _NETWORKS]
    asked = in_several_groups(labels, groups)

    def accuracy(names: list[str]) -> float:
        """Near misses count in part, which makes it less noisy where the labels are few."""
        vectors, classes = unit(_side_by_side({name: examples[name] for name in names}, weights)), labels.max() + 1

        def score(held_out: np.ndarray) -> np.ndarray:
            kept = np.where(held_out, -1, labels)
            head = fit_head(vectors, kept, label_weights(kept, recording_ids, by_class=1), classes, shrinkage=0.3)
            return head.log_odds(vectors).clip(-100)

        folds = held_out_folds(np.where(asked, labels, -1), groups, np.random.default_rng(0))
        leads = lead(out_of_fold(score, folds, (len(labels), classes))[asked], labels[asked])
        return float(expit(4 * leads / (np.abs(leads).mean() + 1e-9)).mean())

    if networks and others and len(np.unique(recording_ids[asked])) >= _FEWEST_EXAMPLES:
        factor = float(np.interp(accuracy(others) - accuracy(networks), _LEAD, _NETWORK_WEIGHT))
        weights |= {name: factor * weights[name] for name in networks}
    return dict(zip(weights, unit(np.array(list(weights.values()))).tolist(), strict=True))
