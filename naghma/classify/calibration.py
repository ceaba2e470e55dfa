"""The chance that a predicted label is right, and the accuracy to expect of all of them. No truth is used.

Five labels a class are too few to fit a curve to, so cross-validation on them sets only the mean confidence. Which
passages lie above and below that mean is told from cues that need no more labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.utils import gen_batches

from naghma.classify.cross_validation import balanced_sample, in_several_groups
from naghma.classify.head import Head
from naghma.classify.novelty import novel_clusters
from naghma.classify.scores import best_classes, lead

_MOST_REFERENCES = 1200
_NEIGHBOURS = 10
_CUE_WEIGHTS = np.array([1.0, 0.6, 0.7])
_SLOPE = 1.45
_AGREEMENT_ANSWERS, _MOST_MOVED = 60, 0.1
_FEWEST_ANSWERS = 20
_SAME_SOURCE, _OTHER_SOURCE = 0.4, 1.0
_LOST_BY_DISTANCE, _MOST_LOST = 0.2, 0.4
_NOVEL_CONFIDENCE = 0.9
_OUTLIERS = 0.05


@dataclass(frozen=True)
class Passages:
    """Stretches of music of any length, each as the mean of its chunks."""

    scores: np.ndarray
    """(passages, classes) before smoothing."""
    vectors: np.ndarray
    """(passages, dimensions) of unit length."""

    def __getitem__(self, rows: np.ndarray | slice) -> "Passages":
        return Passages(self.scores[rows], self.vectors[rows])


@dataclass(frozen=True)
class Calibration:
    references: np.ndarray
    """(references, dimensions) a sample of the archive's passages, labelled and not."""
    labels: np.ndarray
    log_odds: np.ndarray
    """(references, classes) from the head on the given labels alone."""
    novel: np.ndarray
    """(references,) the number of the possible new class that each is in, or 0."""
    densities: np.ndarray
    """(references,) each one's mean cosine to its three nearest."""
    coefficients: np.ndarray
    """Of the logistic curve: one for each cue, and then the intercept."""

    @classmethod
    def of_margin(
        cls, slope: float, intercept: float, references: np.ndarray, densities: np.ndarray, classes: int
    ) -> "Calibration":
        """A calibration that has no examples, and no cue but the margin."""
        nothing, coefficients = np.zeros(len(references), int), np.array([slope, 0, 0, intercept])
        return cls(references, nothing - 1, np.zeros((len(references), classes)), nothing, densities, coefficients)

    def __call__(self, passages: Passages, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each passage, the chance that `predicted` is right (0 for -1), and the new class that it may be of."""
        cues, densities, around = self.cues(passages, predicted.clip(0, self.log_odds.shape[1] - 1))
        novel = self.novel[around[:, 0]] * (predicted >= 0)
        confidence = expit(cues @ self.coefficients[:-1] + self.coefficients[-1])
        percentile = np.searchsorted(np.sort(self.densities), densities) / len(self.densities)
        confidence *= np.minimum(0.5 + 0.5 * percentile / _OUTLIERS, 1) * np.where(novel > 0, _NOVEL_CONFIDENCE, 1)
        return confidence * (predicted >= 0), novel

    def cues(
        self, passages: Passages, predicted: np.ndarray, barred: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count = min(_NEIGHBOURS, len(self.references))
        around, densities = np.zeros((len(predicted), count), int), np.zeros(len(predicted))
        similarity = np.zeros(len(predicted))
        for rows in gen_batches(max(len(predicted), 1), 2048):
            cosines = passages.vectors[rows] @ self.references.T
            cosines[(cosines > 0.9999) | (False if barred is None else barred[rows])] = 0
            similarity[rows] = np.where(predicted[rows, None] == self.labels, cosines, 0).max(axis=1)
            best = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
            around[rows] = np.take_along_axis(best, np.argsort(-np.take_along_axis(cosines, best, 1), axis=1), 1)
            densities[rows] = np.take_along_axis(cosines, around[rows, :3], 1).mean(axis=1)
        margin = lead(np.log(passages.scores + 1e-6), predicted)
        return np.stack([margin, lead(self.log_odds[around].mean(axis=1), predicted), similarity], 1), densities, around


def fit_calibration(
    examples: Passages, labels: np.ndarray, groups: np.ndarray, unlabelled: Passages, probe: Head
) -> tuple[Calibration, dict[str, float]]:
    """The calibration, and the `accuracy`, `low` and `high` to expect on `unlabelled`, if the examples can tell.

    The `examples` carry their out-of-fold scores, and `labels`.
    """
    rng = np.random.default_rng(0)
    answered = examples.scores.any(axis=1) & in_several_groups(labels, groups)
    right = (best_classes(examples.scores) == labels)[answered]
    answers = min(len(right), 4 * len(np.unique(groups[answered])))
    rows = balanced_sample(labels, _MOST_REFERENCES, rng)
    unlabelled = unlabelled[rng.permutation(len(unlabelled.scores))[:_MOST_REFERENCES]]
    both = Passages(*map(np.concatenate, zip(vars(examples[rows]).values(), vars(unlabelled).values(), strict=True)))
    labels, answered = np.append(labels[rows], np.full(len(unlabelled.scores), -1)), np.flatnonzero(answered[rows])
    best = np.where(both.scores.any(axis=1), both.scores.argmax(axis=1), labels)
    blank = np.zeros(len(labels), int)
    found = Calibration(both.vectors, labels, probe.log_odds(both.vectors).clip(-100), blank, blank, blank)
    cues, densities, around = found.cues(
        both, best, np.pad(groups[rows, None] == groups[rows], (0, len(unlabelled.scores)))
    )
    pool = labels < 0 if (labels < 0).sum() >= _FEWEST_ANSWERS else np.ones(len(labels), bool)
    spreads = cues[pool].std(axis=0) + 1e-3
    slopes = _CUE_WEIGHTS / spreads
    slopes *= _SLOPE / ((cues[pool] @ slopes).std() + 1e-3)
    held_out = (right.sum() + 1) / (len(right) + 2)
    pull = (
        ((best[around] == best[:, None])[pool].mean() - held_out)
        * _AGREEMENT_ANSWERS
        / (_AGREEMENT_ANSWERS + len(right))
    )
    level = float(held_out + np.clip(pull, -_MOST_MOVED, _MOST_MOVED))
    near, far = cues[answered, 2], cues[pool, 2]
    distance = (near.mean() - far.mean()) / np.sqrt((near.var() + far.var()) / 2 + 1e-4) if len(near) > 1 else 0
    level *= 1 - float(np.clip(_LOST_BY_DISTANCE * (distance - _SAME_SOURCE), 0, _MOST_LOST))
    support = cues[pool] @ slopes
    intercept = brentq(lambda offset: expit(support + offset).mean() - level, -support.max() - 50, 50 - support.min())
    novel = novel_clusters(both.vectors, labels >= 0, (cues[:, 2] - far.mean()) / spreads[2])
    found = Calibration(both.vectors, labels, found.log_odds, novel, densities, np.append(slopes, intercept))
    if answers < _FEWEST_ANSWERS or distance > _OTHER_SOURCE or not len(unlabelled.scores):
        return found, {}
    low, high = binomtest(round(level * answers), answers).proportion_ci(method="wilson")
    return found, {"accuracy": level, "low": min(float(low), level), "high": max(float(high), level)}
