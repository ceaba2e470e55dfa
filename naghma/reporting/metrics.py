"""Measures of quality, over plain sequences.

`truth` and `predicted` hold one class name for each item. An empty prediction means that none was made, and is wrong.
A measure of no items is NaN.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import binomtest

MEASURES = ("accuracy", "precision", "recall", "f1")

_THRESHOLDS = np.linspace(0.02, 1, 50)


def by_class(truth: ArrayLike, predicted: ArrayLike) -> pd.DataFrame:
    """`label`, `count`, `precision`, `recall` and `f1` of each class in `truth`; 0 for one never predicted."""
    pairs = pd.DataFrame({"truth": np.asarray(truth), "predicted": np.asarray(predicted)}, dtype=str)
    count = pairs["truth"].value_counts().sort_index()
    claimed = pairs["predicted"].value_counts().reindex(count.index, fill_value=0)
    right = (pairs["truth"] == pairs["predicted"]).groupby(pairs["truth"]).sum()
    columns = {
        "count": count,
        "precision": right / claimed.clip(lower=1),
        "recall": right / count,
        "f1": 2 * right / (count + claimed),
    }
    return pd.DataFrame(columns).rename_axis("label").reset_index()


def overall(truth: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """`MEASURES`: accuracy, and the plain means of the others over the classes in `truth`."""
    classes = by_class(truth, predicted)
    if classes.empty:
        return dict.fromkeys(MEASURES, np.nan)
    means = {name: float(classes[name].mean()) for name in MEASURES[1:]}
    return {"accuracy": float(np.average(classes["recall"], weights=classes["count"])), **means}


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
    right, sizes = (truth & predicted).sum(axis=0), truth.sum(axis=0) + predicted.sum(axis=0)
    return float(2 * right.sum() / sizes.sum()), float(np.mean(2 * right[known] / sizes[known]))


def choose_threshold(scores: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> float:
    """The threshold for `present` with the best micro F1 on training items; 1, the best class alone, if there are none.

    Training items have one label each, and alone would teach that a second label is never right. So each counts once
    by itself and once averaged with another, which is how a recording scores when two instruments take turns.
    """
    if not len(scores):
        return 1.0
    other = rng.permutation(len(scores))
    scores, truth = np.vstack([scores, (scores + scores[other]) / 2]), np.vstack([truth, truth | truth[other]])
    f1 = np.array([multi_label_f1(truth, present(scores, threshold))[0] for threshold in _THRESHOLDS])
    tied = _THRESHOLDS[f1 == f1.max()]
    return float(tied[len(tied) // 2])
