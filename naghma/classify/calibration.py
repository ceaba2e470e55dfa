"""The chance that a predicted label is right. It is found from the given labels, and from nothing else.

Five labels a class are too few to fit a curve to. So the curve's weights are fixed, and cross-validation on the given
labels moves it up or down, the further the more labels there are.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from naghma.classify.cross_validation import balanced_sample, in_several_groups
from naghma.classify.head import Head
from naghma.classify.novelty import Novelty, fit_novelty
from naghma.classify.scores import best_classes, lead
from naghma.tensors import Tensors, arrays_of, nest, unnest

CURVE = {
    "margin of the folds": 0.1,
    "log-odds of the probe": 0.11,
    "standardised margin": 0.72,
    "log typicality": 2.2,
    "mean margin of the folds": 0.23,
    "intercept": -0.2,
}
"""A logistic regression of being right. `python -m benchmarks.confidence --fit` fits it to corpora with a truth."""

TYPICAL = 0.8
"""Below this `Evidence.typicality`, the examples do not represent the archive."""

CURVE_ANSWERS = 40
"""The weight of the fixed curve's estimate of accuracy, as a number of cross-validated predictions."""

_MOST_REFERENCES, _FEWEST_UNLABELLED = 1000, 20
# A passage that may be of another class gets at most this confidence, which keeps it from being `sure`.
_DOUBTFUL = 0.94
# A fold trains on four fifths of the labels. The error rate with all of them is about this multiple of a fold's.
_ERRORS_WITH_ALL = 0.85
# Confidence is capped at 1 minus this multiple of the archive's error rate, so a hard archive has nothing `sure`.
_UNFORESEEN_ERRORS = 0.17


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

    accuracy: float
    """The accuracy expected on the unlabelled passages, if every class has labels."""
    answers: int
    """The effective number of cross-validated predictions. A group counts for at most four."""
    typicality: float
    """How similar the unlabelled passages are to the examples of their class, as a share of how similar those are to
    each other. It is near 1 if the examples were drawn at random, and lower if they all come from one tape."""
    unknown: float
    """The largest share of the unlabelled passages that could plausibly be of classes with no label."""
    regressors: np.ndarray
    """(unlabelled passages, terms) the values that `CURVE` weighs, for a sample."""
    rows: np.ndarray
    """The rows of that sample."""


@dataclass(frozen=True)
class Calibration:
    heads: tuple[Head, ...]
    """The head of each fold of the cross-validation."""
    probe: Head
    """The head on the given labels alone."""
    novelty: Novelty
    coefficients: np.ndarray
    """Of the logistic curve in this archive: one for each of the three `_cues`, and then the intercept."""
    ceiling: np.ndarray
    """(1,) the highest confidence."""

    def __call__(self, passages: Passages, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each passage, the chance that `predicted` is right (0 for -1), and the new class that it may be of."""
        best = predicted.clip(0, len(self.probe.bias) - 1)
        log_odds = _cues(passages, best, self.heads, self.probe) @ self.coefficients[:-1] + self.coefficients[-1]
        doubtful, novel, factor = self.novelty(passages.vectors, best)
        confidence = np.minimum(expit(log_odds), np.where(doubtful, np.minimum(_DOUBTFUL, self.ceiling), self.ceiling))
        return confidence * factor * (predicted >= 0), novel * (predicted >= 0)

    def tensors(self) -> Tensors:
        heads = nest({str(number): arrays_of(head) for number, head in enumerate(self.heads)})
        own = {"coefficients": self.coefficients, "ceiling": self.ceiling}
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
    accuracy, answers = _cross_validated_accuracy(examples, labels, groups)
    known = balanced_sample(labels, _MOST_REFERENCES, rng)
    rows = rng.permutation(len(unlabelled.scores))[:_MOST_REFERENCES]
    unlabelled, best = unlabelled[rows], unlabelled.scores[rows].argmax(axis=1)
    references = np.vstack([examples.vectors[known], unlabelled.vectors])
    given, predicted = np.append(labels[known], np.full(len(rows), -1)), np.append(labels[known], best)
    typicality = _typicality(examples.vectors[known], labels[known], groups[known], unlabelled.vectors, best)
    novelty, unknown = fit_novelty(references, given, predicted, len(probe.bias))
    if typicality < TYPICAL:
        # The examples do not represent the archive, so a cluster without labels is no evidence of a new class.
        novelty = replace(novelty, clusters=np.zeros_like(novelty.clusters))

    cues, weight = _cues(unlabelled, best, heads, probe), answers / (answers + CURVE_ANSWERS)
    if len(rows) < _FEWEST_UNLABELLED:
        # Too few passages are unlabelled, so the examples are used too, each scored by the fold that held it out.
        for held_out, head, own_probe in folds or [Fold(labels >= 0, probe, probe)]:
            own = examples[held_out]
            cues, weight = np.vstack([cues, _cues(own, own.scores.argmax(axis=1), (head,), own_probe)]), 1
    mean, spread, curve = cues[:, 2].mean(), max(cues[:, 2].std(), 1), np.array(list(CURVE.values()))
    of_archive = np.tile([np.log(np.clip(typicality, 0.3, 1)), cues[:, 0].mean(), 1], (len(cues), 1))
    regressors = np.hstack([(cues - [0, 0, mean]) / [1, 1, spread], of_archive])
    level = expit(regressors @ curve).mean()
    if not answers:
        level = min(level, 0.5)
    # Cross-validation on unrepresentative examples is optimistic, so there it may only lower the estimate.
    elif typicality >= TYPICAL or accuracy < level:
        level = expit(weight * logit(accuracy) + (1 - weight) * logit(level))
    slopes = curve[:3] / [1, 1, spread]
    intercept = brentq(lambda offset: expit(cues @ slopes + offset).mean() - level, -200, 200)
    # A handful of right answers cannot show that errors are rare.
    ceiling = 1 - max(_UNFORESEEN_ERRORS * (1 - level), 0.4 / (answers + 1))
    calibration = Calibration(heads, probe, novelty, np.append(slopes, intercept), np.array([ceiling]))
    return calibration, Evidence(float(level), answers, typicality, unknown, regressors[: len(rows)], rows)


def _cross_validated_accuracy(examples: Passages, labels: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    """The cross-validated accuracy, and `Evidence.answers`.

    The accuracy is smoothed by adding one prediction that counts as half right.
    """
    answered = examples.scores.any(axis=1) & in_several_groups(labels, groups)
    answers = min(int(answered.sum()), 4 * len(np.unique(groups[answered])))
    wrong = (best_classes(examples.scores) != labels)[answered].sum() / max(answered.sum(), 1)
    # Where most answers are wrong, a few more labels would not help.
    wrong *= _ERRORS_WITH_ALL ** (1 - wrong)
    return 1 - (wrong * answers + 0.5) / (answers + 1), answers


def _cues(passages: Passages, predicted: np.ndarray, heads: tuple[Head, ...], probe: Head) -> np.ndarray:
    """(passages, 3) for the `predicted` class: its margin under the mean of `heads`, its log-odds under `probe`, and
    its margin in the passage's own scores."""
    folds = np.mean([head(passages.vectors) for head in heads], axis=0)
    log_odds = probe.log_odds(passages.vectors)[np.arange(len(predicted)), predicted].clip(-30, 30)
    return np.stack(
        [lead(np.log(folds + 1e-6), predicted), log_odds, lead(np.log(passages.scores + 1e-6), predicted)], 1
    )


def _typicality(
    examples: np.ndarray, labels: np.ndarray, groups: np.ndarray, unlabelled: np.ndarray, predicted: np.ndarray
) -> float:
    """`Evidence.typicality`, in which each class counts the same."""
    among, beside = [], []
    for label in np.unique(predicted) if len(predicted) >= _FEWEST_UNLABELLED else ():
        own, apart = examples[labels == label], groups[labels == label, None] != groups[labels == label]
        if apart.any():
            among.append((own @ own.T)[apart].mean())
            beside.append((unlabelled[predicted == label] @ own.T).mean())
    return float(np.mean(beside) / max(np.mean(among), 0.02)) if among else 1.0
