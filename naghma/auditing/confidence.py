"""How far each propagated label can be trusted, and how accurate they are as a whole. No truth is used.

Five labels a class say little, so they are asked one thing only: the level of accuracy. Which recordings lie above
and below that level is told from signs that need no more labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import binomtest

from naghma.auditing.novelty import unfamiliar_clusters
from naghma.classify.neighbours import nearest
from naghma.classify.probe import probe
from naghma.classify.scores import lead, margin
from naghma.training.folds import in_several_groups

# A recording's neighbours are this share of an average class, within bounds, so that a small class can fill them.
_NEIGHBOUR_SHARE, _NEIGHBOURS = 1 / 8, (5, 15)
_MOST_EXAMPLES = 500
# The signs: the margin of the result, that of a probe on the given labels around the recording, and how near the
# nearest example of its class is. Their weighted sum moves the log-odds by `_SLOPE` for each standard deviation.
_SIGN_WEIGHTS = np.array([1.0, 0.6, 0.7])
_SLOPE = 1.45
# Agreement among neighbours counts as this many held-out answers, and moves their accuracy by at most this much.
_AGREEMENT_ANSWERS, _MOST_MOVED = 60, 0.1
_FEWEST_ANSWERS = 20
# In standard deviations of nearness: unlabelled recordings further off than this come from another source.
_SAME_SOURCE, _OTHER_SOURCE = 0.4, 1.0
_LOST_BY_DISTANCE, _MOST_LOST = 0.2, 0.4
_NOVEL_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Trust:
    confidence: np.ndarray
    """(recordings,) the chance that the best class is right."""
    novel: np.ndarray
    """(recordings,) the number of the unfamiliar cluster that each is in, or 0."""
    estimate: dict[str, float]


def trust(
    scores: np.ndarray, out_of_fold: np.ndarray, view: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> Trust:
    """Judge (recordings, classes) `scores`, given `labels` (-1 for none) and their `out_of_fold` scores.

    `view` holds unit vectors that were made without labels. A recording whose scores are zeros gets no confidence.
    """
    confidence, novel = np.zeros(len(labels)), np.zeros(len(labels), int)
    rows = np.flatnonzero(scores.any(axis=1) & view.any(axis=1))
    scores, out_of_fold, view, labels, groups = (array[rows] for array in (scores, out_of_fold, view, labels, groups))
    free = labels < 0
    if free.all():
        return Trust(confidence, novel, {})
    answered = out_of_fold.any(axis=1) & in_several_groups(labels, groups)
    scores = np.where(answered[:, None], out_of_fold, scores)
    best, own = scores.argmax(axis=1), np.arange(len(rows))
    right = (best == labels)[answered]
    if not free.any():
        # What lies between timed labels still needs a confidence.
        confidence[rows] = _held_out_accuracy(right)
        return Trust(confidence, novel, {})

    k = int(np.clip(_NEIGHBOUR_SHARE * len(rows) / scores.shape[1], *_NEIGHBOURS))
    around = nearest(view, k, owners=groups, own_edges=k // 3).indices
    around = np.where(around < 0, own[:, None], around)
    leads = lead(probe(view, labels, own, scores.shape[1]), best)
    nearness = _nearness(view, best, labels, groups)
    # A handful of unlabelled recordings is too few to be its own yardstick.
    pool = free if free.sum() >= _FEWEST_ANSWERS else free | answered
    signs = _standard(np.stack([margin(scores), leads[around].mean(axis=1), nearness], axis=1), pool)
    support = _SLOPE * _standard(signs @ _SIGN_WEIGHTS, pool)

    level = _level(right, agreement=float((best[around] == best[:, None])[pool].mean()))
    distance = _distance_from_examples(nearness[pool], nearness[answered])
    level *= 1 - float(np.clip(_LOST_BY_DISTANCE * (distance - _SAME_SOURCE), 0, _MOST_LOST))
    intercept = brentq(lambda offset: expit(support[pool] + offset).mean() - level, -100, 100)

    novel[rows] = unfamiliar_clusters(view, ~free, _standard(nearness, pool))
    confidence[rows] = expit(support + intercept) * np.where(novel[rows] > 0, _NOVEL_CONFIDENCE, 1)
    confidence[rows] = np.maximum(confidence[rows], 1 / scores.shape[1])
    answers = min(len(right), 4 * len(np.unique(groups[answered])))
    if answers < _FEWEST_ANSWERS or distance > _OTHER_SOURCE:
        return Trust(confidence, novel, {})
    low, high = binomtest(round(level * answers), answers).proportion_ci(method="wilson")
    return Trust(confidence, novel, {"accuracy": level, "low": min(float(low), level), "high": max(float(high), level)})


def _nearness(view: np.ndarray, best: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The cosine to the nearest labelled example of each row's best class. Its own group's do not vouch for it."""
    nearness = np.zeros(len(view))
    for label in np.unique(best):
        rows, examples = np.flatnonzero(best == label), np.flatnonzero(labels == label)
        examples = examples[:: len(examples) // _MOST_EXAMPLES + 1]
        barred = (groups[rows, None] == groups[examples]) & (labels[rows, None] >= 0)
        nearness[rows] = np.where(barred, 0, view[rows] @ view[examples].T).max(axis=1, initial=0)
    return nearness


def _standard(values: np.ndarray, pool: np.ndarray) -> np.ndarray:
    return (values - values[pool].mean(axis=0)) / (values[pool].std(axis=0) + 1e-3)


def _held_out_accuracy(right: np.ndarray) -> float:
    """The share of the answers that are `right`, drawn towards a half where they are few (Laplace's rule)."""
    return (right.sum() + 1) / (len(right) + 2)


def _level(right: np.ndarray, *, agreement: float) -> float:
    """The accuracy to expect, from held-out answers and from how often neighbours were given the same label."""
    held_out = _held_out_accuracy(right)
    pull = (agreement - held_out) * _AGREEMENT_ANSWERS / (_AGREEMENT_ANSWERS + len(right))
    return float(held_out + np.clip(pull, -_MOST_MOVED, _MOST_MOVED))


def _distance_from_examples(unlabelled: np.ndarray, labelled: np.ndarray) -> float:
    """How much further from the examples the unlabelled recordings are than the examples are from each other."""
    if len(labelled) < 2:
        return 0.0
    return float((labelled.mean() - unlabelled.mean()) / np.sqrt((labelled.var() + unlabelled.var()) / 2 + 1e-4))
