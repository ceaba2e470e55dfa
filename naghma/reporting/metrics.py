"""Measures of quality, over plain sequences.

`truth` and `predicted` hold one class name for each item. An empty prediction means that none was made, and is wrong.
With `lists`, each is a label of the task `ensemble`, which lists several. A measure of no items is NaN.
"""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binomtest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from naghma.catalog.classes import LIST_SEPARATOR, list_members, listed_names

MEASURES = ("accuracy", "precision", "recall", "f1")


def by_class(truth: ArrayLike, predicted: ArrayLike, *, lists: bool = False) -> pd.DataFrame:
    """`label`, `count`, `precision`, `recall` and `f1` of each class in `truth`; 0 for one never predicted."""
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    labels = listed_names(truth) if lists else np.unique(truth)
    scores = _class_scores(*(members(truth, predicted) if lists else (truth, predicted))) if len(labels) else ([],) * 4
    table = pd.DataFrame(dict(zip(["precision", "recall", "f1", "count"], scores, strict=True)), dtype=float)
    return table.assign(label=labels).astype({"label": str, "count": int})[["label", "count", *MEASURES[1:]]]


def overall(truth: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """`MEASURES`: accuracy, and the plain means of the others over the classes in `truth`.

    Both may be what `members` returns. An item is then right only if its whole list is.
    """
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if not len(truth):
        return dict.fromkeys(MEASURES, np.nan)
    right = (truth == predicted).reshape(len(truth), -1).all(axis=1)
    means = np.mean(_class_scores(truth, predicted)[:3], axis=1)
    return dict(zip(MEASURES, [float(right.mean()), *means.tolist()], strict=True))


def members(truth: Collection[str], predicted: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """Labels that are lists, as (items, classes) booleans. The classes of both are the columns, in order."""
    # An empty column is added, since scikit-learn would take a single one for a binary problem.
    names = [*listed_names([*truth, *predicted]), LIST_SEPARATOR]
    return list_members(truth, names), list_members(predicted, names)


def _class_scores(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, ...]:
    labels = np.flatnonzero(truth.any(axis=0)) if truth.ndim > 1 else np.unique(truth)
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


def multi_label_f1(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """Micro and macro F1 of what `members` returns. The macro mean is over the classes in `truth`."""
    if not truth.any():
        return np.nan, np.nan
    return float(f1_score(truth.ravel(), predicted.ravel())), overall(truth, predicted)["f1"]
