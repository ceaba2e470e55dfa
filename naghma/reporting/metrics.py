"""Measures of quality, over plain sequences.

`truth` and `predicted` hold one class name for each item. An empty prediction means that none was made, and is wrong.
A measure of no items is NaN.
"""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binomtest
from sklearn.metrics import f1_score, precision_recall_fscore_support

MEASURES = ("accuracy", "precision", "recall", "f1")

_THRESHOLDS = np.linspace(0.02, 1, 50)


def by_class(truth: ArrayLike, predicted: ArrayLike) -> pd.DataFrame:
    """`label`, `count`, `precision`, `recall` and `f1` of each class in `truth`; 0 for one never predicted."""
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    labels = np.unique(truth)
    scores = _class_scores(truth, predicted, labels) if len(labels) else ([],) * 4
    table = pd.DataFrame(dict(zip(["precision", "recall", "f1", "count"], scores, strict=True)), dtype=float)
    return table.assign(label=labels).astype({"label": str, "count": int})[["label", "count", *MEASURES[1:]]]


def overall(truth: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """`MEASURES`: accuracy, and the plain means of the others over the classes in `truth`."""
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if not len(truth):
        return dict.fromkeys(MEASURES, np.nan)
    means = np.mean(_class_scores(truth, predicted, np.unique(truth))[:3], axis=1)
    return dict(zip(MEASURES, [float(np.mean(truth == predicted)), *means.tolist()], strict=True))


def _class_scores(truth: np.ndarray, predicted: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    # scikit-learn warns that labels may be a regression target if most are distinct, as in a small test set.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return precision_recall_fscore_support(truth, predicted, labels=labels, zero_division=0)


def calibration_error(confidence: ArrayLike, right: ArrayLike, *, bins: int) -> float:
    """The gap between mean confidence and accuracy in equal bins from 0 to 1, weighted by the items in each."""
    stated = np.asarray(confidence, float)
    if not stated.size:
        return np.nan
    bin_of = np.minimum((stated * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of, stated - np.asarray(right, float))).sum() / stated.size)


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% Wilson interval of an accuracy. With no answers it is all of 0 to 1."""
    if not total:
        return 0.0, 1.0
    low, high = binomtest(right, total).proportion_ci(method="wilson")
    return float(low), float(high)


def present(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Which of (items, classes) `scores` reach `threshold` times their item's best. A row of zeros has none."""
    return (scores > 0) & (scores >= threshold * scores.max(axis=1, keepdims=True))


def multi_label_f1(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """Micro and macro F1 of (items, classes) booleans. The macro mean is over the classes in `truth`."""
    known = truth.any(axis=0)
    if not known.any():
        return np.nan, np.nan
    micro = f1_score(truth.ravel(), predicted.ravel())
    # An empty column is added, since scikit-learn would take a single one for a binary problem.
    truth, predicted = (np.pad(table, ((0, 0), (0, 1))) for table in (truth, predicted))
    return float(micro), float(f1_score(truth, predicted, labels=np.flatnonzero(known), average="macro"))


def choose_threshold(scores: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> float:
    """The threshold for `present` with the best micro F1 on training items; 1, the best class alone, if there are none.

    Training items have one label each, and alone would teach that a second label is never right. So each counts once
    by itself and once averaged with another, which is how a recording scores when two instruments take turns.
    """
    if not len(scores):
        return 1.0
    other = rng.permutation(len(scores))
    scores, truth = np.vstack([scores, (scores + scores[other]) / 2]), np.vstack([truth, truth | truth[other]])
    f1 = np.array([f1_score(truth.ravel(), present(scores, threshold).ravel()) for threshold in _THRESHOLDS])
    tied = _THRESHOLDS[f1 == f1.max()]
    return float(tied[len(tied) // 2])
