"""The chance that a predicted label is right. It is found from the given labels, and from nothing else.

Five labels a class are too few to fit a curve to. So the curve's weights are fixed, and cross-validation on the given
labels moves it up or down, the further the more labels there are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from naghma.classify.cross_validation import balanced_sample, in_several_groups
from naghma.classify.head import Head
from naghma.classify.neighbours import search
from naghma.classify.novelty import Novelty, fit_novelty
from naghma.classify.scores import best_classes, lead, pooled, unit
from naghma.tensors import Tensors, arrays_of, nest, unnest

CURVE = {
    "margin of the folds": 0.12,
    "log-odds of the probe": 0.2,
    "standardised margin": 0.44,
    "agreement of neighbours": 3.16,
    "log typicality": 1.5,
    "mean margin of the folds": 0.15,
    "intercept": -2.6,
}
"""A logistic regression of being right. `python -m benchmarks.confidence --fit` fits it to corpora with a truth."""

TYPICAL = 0.8
"""Below this `Evidence.typicality`, the examples do not represent the archive."""

CURVE_ANSWERS = 40
"""The curve counts for as much as this many cross-validated answers."""

_MOST_REFERENCES, _FEWEST_UNLABELLED, _NEIGHBOURS = 1000, 20, 20
# A passage that may be of another class gets at most this confidence, which keeps it from being `sure`.
_DOUBTFUL = 0.9


@dataclass(frozen=True)
class Passages:
    """Stretches of music of any length, each as the mean of its chunks."""

    scores: np.ndarray
    """(passages, classes) before smoothing."""
    vectors: np.ndarray
    """(passages, dimensions) of unit length."""

    def __getitem__(self, rows: np.ndarray | slice) -> "Passages":
        return Passages(self.scores[rows], self.vectors[rows])


class Fold(NamedTuple):
    """One fit of the cross-validation."""

    held_out: np.ndarray
    """(examples,) a mask of those that it did not see."""
    head: Head
    probe: Head


@dataclass(frozen=True)
class Evidence:
    """What the given labels show about the archive as a whole."""

    answers: int
    """How many independent cross-validated answers there are."""
    typicality: float
    """How similar the unlabelled passages are to the examples of their class, as a share of how similar those are to
    each other. It is near 1 if the examples were drawn at random, and lower if they all come from one tape."""
    regressors: np.ndarray
    """(unlabelled passages, terms) the values that `CURVE` weighs, for a sample."""
    rows: np.ndarray
    """The rows of that sample."""


@dataclass(frozen=True)
class Calibration:
    heads: tuple[Head, ...]
    """Of the folds."""
    probe: Head
    """The head on the given labels alone."""
    centres: np.ndarray
    """(classes, dimensions) the mean of each class's examples, at unit length."""
    novelty: Novelty
    coefficients: np.ndarray
    """Of the logistic curve in this archive: one for each of the three `_cues`, and then the intercept."""

    def __call__(self, passages: Passages, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each passage, the chance that `predicted` is right (0 for -1), and the new class that it may be of."""
        best = predicted.clip(0, len(self.centres) - 1)
        confidence = expit(
            _cues(passages, best, self.heads, self.probe) @ self.coefficients[:-1] + self.coefficients[-1]
        )
        doubtful, novel, factor = self.novelty(passages.vectors, np.vecdot(passages.vectors, self.centres[best]))
        confidence = np.where(doubtful, confidence.clip(max=_DOUBTFUL), confidence) / np.where(novel > 0, 2, 1)
        return confidence * factor * (predicted >= 0), novel * (predicted >= 0)

    def tensors(self) -> Tensors:
        heads = nest({str(number): arrays_of(head) for number, head in enumerate(self.heads)})
        own = {"centres": self.centres, "coefficients": self.coefficients}
        return nest({"heads": heads, "probe": arrays_of(self.probe), "novelty": vars(self.novelty), "own": own})

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Calibration":
        parts = unnest(tensors)
        heads = tuple(Head(**own) for own in unnest(parts["heads"]).values())
        return cls(heads, Head(**parts["probe"]), novelty=Novelty(**parts["novelty"]), **parts["own"])


def fit_calibration(
    examples: Passages, labels: np.ndarray, groups: np.ndarray, unlabelled: Passages, probe: Head, folds: list[Fold]
) -> tuple[Calibration, Evidence]:
    """The `examples` have `labels` and `groups`, and carry their out-of-fold scores."""
    rng, heads = np.random.default_rng(0), tuple(fold.head for fold in folds) or (probe,)
    answered = examples.scores.any(axis=1) & in_several_groups(labels, groups)
    answers = min(answered.sum(), 4 * len(np.unique(groups[answered])))
    right = (best_classes(examples.scores) == labels)[answered].mean() if answers else 0.5
    cross_validated = (right * answers + 1) / (answers + 2)

    known, rows = (
        balanced_sample(labels, _MOST_REFERENCES, rng),
        rng.permutation(len(unlabelled.scores))[:_MOST_REFERENCES],
    )
    unlabelled, means = unlabelled[rows], pooled(examples.vectors, labels, examples.scores.shape[1])
    best = unlabelled.scores.argmax(axis=1)
    references, classes = np.vstack([examples.vectors[known], unlabelled.vectors]), np.append(labels[known], best)
    labelled = np.arange(len(classes)) < len(known)
    novelty = fit_novelty(references, labelled, np.vecdot(references, unit(means)[classes]))
    typicality = _typicality(
        examples.vectors[known], labels[known], groups[known], np.vecdot(unlabelled.vectors, means[best])
    )

    cues, weight = _cues(unlabelled, best, heads, probe), answers / (answers + CURVE_ANSWERS)
    if len(rows) < _FEWEST_UNLABELLED:
        # The examples stand in for recordings still to come, each judged by the fold that did not see it.
        parts = [
            (examples[held_out], (head,), own) for held_out, head, own in folds or [Fold(labels >= 0, probe, probe)]
        ]
        cues, weight = np.vstack([cues, *(_cues(own, own.scores.argmax(axis=1), *by) for own, *by in parts)]), 1
    mean, spread = cues[:, 2].mean(), max(cues[:, 2].std(), 1)
    of_archive = [_agreement(references, classes), np.log(np.clip(typicality, 0.3, 1)), cues[:, 0].mean(), 1]
    regressors = np.hstack([(cues - [0, 0, mean]) / [1, 1, spread], np.tile(of_archive, (len(cues), 1))])
    curve = np.array(list(CURVE.values()))
    level = expit(regressors @ curve).mean()
    # Examples that resemble each other more than they do the archive can show that it is hard, but not that it is easy.
    if not answers or typicality >= TYPICAL or cross_validated < level:
        level = expit(weight * logit(cross_validated) + (1 - weight) * logit(level)) if answers else min(level, 0.5)
    slopes = curve[:3] / [1, 1, spread]
    intercept = brentq(lambda offset: expit(cues @ slopes + offset).mean() - level, -200, 200)
    calibration = Calibration(heads, probe, unit(means), novelty, np.append(slopes, intercept))
    return calibration, Evidence(int(answers), typicality, regressors[: len(rows)], rows)


def _cues(passages: Passages, predicted: np.ndarray, heads: tuple[Head, ...], probe: Head) -> np.ndarray:
    """(passages, 3) for the `predicted` class: its margin under the mean of `heads`, its log-odds under `probe`, and
    its margin in the passage's own scores."""
    folds = np.mean([head(passages.vectors) for head in heads], axis=0)
    log_odds = probe.log_odds(passages.vectors)[np.arange(len(predicted)), predicted].clip(-30, 30)
    return np.stack(
        [lead(np.log(folds + 1e-6), predicted), log_odds, lead(np.log(passages.scores + 1e-6), predicted)], 1
    )


def _agreement(references: np.ndarray, classes: np.ndarray) -> float:
    """The share of near neighbours that have the same class."""
    count = int(np.clip(len(classes) / len(np.unique(classes)) / 2, 1, _NEIGHBOURS))
    return float((classes[search(references, references, count + 1).indices[:, 1:]] == classes[:, None]).mean())


def _typicality(examples: np.ndarray, labels: np.ndarray, groups: np.ndarray, similarities: np.ndarray) -> float:
    """`similarities` holds each unlabelled passage's mean cosine to the examples of its predicted class."""
    pairs = (labels[:, None] == labels) & (groups[:, None] != groups)
    if len(similarities) < _FEWEST_UNLABELLED or not pairs.any():
        return 1.0
    among_examples = ((examples @ examples.T) * pairs).sum(axis=1)[pairs.any(axis=1)] / pairs.sum(axis=1)[
        pairs.any(axis=1)
    ]
    return float(similarities.mean() / max(among_examples.mean(), 0.02))
