"""How likely each label is to be wrong, and why, in words."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from naghma.auditing.copies import components
from naghma.auditing.noise import (
    NINETY_PERCENT,
    PRIOR_RATE,
    count_wrong,
    fit_noise,
    plausible_powers,
    posterior,
    tempered,
)
from naghma.catalog.records import with_columns
from naghma.classify.cross_validation import balanced_sample, held_out_folds, out_of_fold
from naghma.classify.propagation import Graph
from naghma.classify.scores import shares
from naghma.settings.learning import Spreading

SUSPECTS: dict[str, str | float] = {
    "file": "",
    "label": "",
    "suggested": "",
    "score": np.nan,
    "reason": "",
    "start_s": np.nan,
    "end_s": np.nan,
}

# A label is judged against at least this many recordings of its class from outside its fold.
FEWEST_REFERENCES = 2
# Nearly every node has a label, so the diffusion need not reach far, and there is nothing to self-train on.
_CLASSIFIER = Spreading(alpha=0.6, probe_share=0.3, refits=0, shrinkage=1.0)
# The scale and exponent of the heavy-tailed curve that turns log-scores into probabilities (`_heavy_tailed`).
_SHARPNESS, _DEGREES = 2.5, 4.0
# Suspect labels are left out of the second fit only in classes that have at least this many labels.
_FEWEST_TO_CLEAN = 10


@dataclass(frozen=True)
class Verdicts:
    """Rows follow the labelled recordings that were given to `judge`."""

    classes: list[str]
    labels: np.ndarray
    """(recordings,) class numbers."""
    probabilities: np.ndarray
    """(recordings, classes) by sound alone; zeros where there is nothing to go by."""
    judged: np.ndarray
    """(recordings,) whether the class is known well enough, without this recording's group, to judge it."""

    def sound_apart(self, label: str, other: str) -> bool:
        """Whether the recordings labelled `label` are clearly more like each other than like those of `other`."""
        own, theirs = self.classes.index(label), self.classes.index(other)
        rows = self.judged & (self.labels == own)
        return bool(self.probabilities[rows, own].sum() > 2 * self.probabilities[rows, theirs].sum())


def judge(labelled: pd.DataFrame, vectors: np.ndarray, *, references: int, rng: np.random.Generator) -> Verdicts:
    """Score each recording by the classifier, fitted without its group's labels.

    `labelled` has `label`, `group`, `copies` (the number of its set of copies, or 0) and `unjudged` (why it cannot
    be judged, or empty). `vectors` is (recordings, dimensions).
    """
    labels, classes = pd.factorize(labelled["label"], sort=True)
    probabilities, judged = np.zeros((len(labels), len(classes))), np.zeros(len(labels), bool)
    rows = np.flatnonzero(labelled["unjudged"] == "")
    if len(rows) and len(classes) > 1:
        own, groups = labels[rows], merged_groups(labelled)[rows]
        # Copies of one recording with the same label count as one reference.
        repeated = ((labelled["copies"] > 0) & labelled.duplicated(["copies", "label"])).to_numpy()[rows]
        chosen = np.isin(np.arange(len(rows)), balanced_sample(np.where(repeated, -1, own), references, rng))
        graph = Graph(vectors[rows], groups, _CLASSIFIER)
        folds = held_out_folds(own, groups, rng, fold_count(len(rows)))
        counts = out_of_fold(
            lambda held_out: np.tile(np.bincount(own[chosen & ~held_out], minlength=len(classes)), (len(rows), 1)),
            folds,
            (len(rows), len(classes)),
        )
        judged[rows] = (counts[np.arange(len(rows)), own] >= FEWEST_REFERENCES) & ((counts > 0).sum(axis=1) > 1)
        if judged.any():
            found = _out_of_fold_probabilities(graph, own, chosen, judged[rows], folds, len(classes))
            probabilities[rows] = shares(found * (counts > 0))
    return Verdicts(list(classes), labels, probabilities, judged)


def _out_of_fold_probabilities(
    graph: Graph, labels: np.ndarray, chosen: np.ndarray, judged: np.ndarray, folds: list[np.ndarray], classes: int
) -> np.ndarray:
    """(rows, classes) probabilities, from a fit to the `chosen` labels outside each row's fold.

    Wrong labels among those degrade the fit, so its log-scores are averaged with those of a second fit without the
    suspect ones. These are found by a nested cross-validation, so that no label influences its own score.
    """

    def log_scores(used: np.ndarray) -> np.ndarray:
        scores = graph.fit(np.where(used, labels, -1), classes).scores if used.any() else np.zeros(shape, np.float32)
        return np.log(scores + np.float32(1e-30))

    shape = len(labels), classes
    found = out_of_fold(lambda held_out: log_scores(chosen & ~held_out), folds, shape)
    spare = chosen & judged & (np.bincount(labels[chosen], minlength=classes)[labels] >= _FEWEST_TO_CLEAN)
    if not spare.any() or len(folds) < 3:
        return _heavy_tailed(found)
    # For each fold, the scores of the `spare` rows with neither their own fold's labels nor that fold's.
    inner = np.zeros((len(folds), spare.sum(), classes), np.float32)
    for first, second in combinations(range(len(folds)), 2):
        scores = log_scores(chosen & ~folds[first] & ~folds[second])[spare]
        for outer, own in ((first, second), (second, first)):
            inner[outer, folds[own][spare]] = scores[folds[own][spare]]
    for held_out, scores in zip(folds, inner, strict=True):
        rows, used = np.flatnonzero(spare & ~held_out), chosen & ~held_out
        probabilities = _heavy_tailed(scores[~held_out[spare]])
        truth = posterior(probabilities, fit_noise(probabilities, labels[rows]).T[labels[rows]])
        used[rows] = truth[np.arange(len(rows)), labels[rows]] >= 0.5
        found[held_out] = (found[held_out] + log_scores(used)[held_out]) / 2
    return _heavy_tailed(found)


def _heavy_tailed(log_scores: np.ndarray) -> np.ndarray:
    """Probabilities that fall off like Student's t. Under a Gaussian, any odd recording seems surely mislabelled."""
    behind = log_scores.max(axis=1, keepdims=True) - log_scores.astype(float)
    return shares((1 + behind * _SHARPNESS / _DEGREES) ** -_DEGREES)


def fold_count(recordings: int) -> int:
    """Many folds where they are cheap, since a small catalogue can least spare the labels that a fold hides."""
    return int(np.clip(15_000 // max(recordings, 1), 5, 10))


def merged_groups(labelled: pd.DataFrame) -> np.ndarray:
    """Group numbers, with groups merged if they share copies, which would otherwise leak between folds."""
    groups, copies = pd.factorize(labelled["group"])[0], labelled["copies"].to_numpy()
    rows = np.flatnonzero(copies)
    first = pd.Series(groups[rows]).groupby(copies[rows]).transform("first").to_numpy()
    return components(np.column_stack([groups[rows], first]), groups.max() + 1)[groups]


def rank(labelled: pd.DataFrame, verdicts: Verdicts, twins: dict[str, str]) -> tuple[pd.DataFrame, dict[str, float]]:
    """`Audit.suspects` and `Audit.estimate`.

    `labelled` also has `file` and `checked` (whether a person has decided on its label). `twins` gives the commoner
    spelling of a class that seems to have two.
    """
    labels, judged, classes = verdicts.labels, verdicts.judged, np.array(verdicts.classes, object)
    checked, rivals = labelled["checked"].to_numpy(bool), _rival_labels(labelled, labels)
    scores, estimate = np.full(len(labels), PRIOR_RATE), {}
    if judged.any():
        predicted, given = verdicts.probabilities[judged], labels[judged]
        powers = plausible_powers(predicted, given)
        estimate = _estimate(predicted, given, ~checked[judged], powers)
        predicted = tempered(predicted, powers[1])
        noise = fit_noise(predicted, given)
        likelihood = noise.T[labels]
        for row, others in rivals.items():
            # Copies have one true class, so each of their labels is evidence about it.
            likelihood[row] *= noise.T[others].prod(axis=0)
        truth = posterior(predicted, likelihood[judged])
        truth[np.arange(len(given)), given] = 0
        scores[:] = 1 - noise[0, 0]
        scores[judged] = truth.sum(axis=1).clip(max=1)
    for row, others in rivals.items():
        if not judged[row]:
            scores[row] = len(others) / (len(others) + 1)
    scores[checked] = 0

    best = verdicts.probabilities.argmax(axis=1) if len(labels) else labels
    suggested = np.where(judged, classes[best], [twins.get(label, label) for label in labelled["label"]])
    suggested[checked] = classes[labels[checked]]
    reasons = _reasons(labelled, verdicts, best)
    for row, others in rivals.items():
        reasons[row] = f"a copy of it is labelled {' and '.join(classes[others])}; {reasons[row]}"
    for row in np.flatnonzero(labelled["label"].isin(twins)).tolist():
        reasons[row] += f"; its label may be another spelling of {twins[classes[labels[row]]]}"
    table = labelled.assign(suggested=suggested, score=scores, reason=reasons)
    return with_columns(table.sort_values(["score", "file"], ascending=[False, True]), SUSPECTS), estimate


def small_classes(labelled: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    """`Audit.small_classes`: those of which no recording could be judged."""
    sizes = labelled.assign(judged=verdicts.judged).groupby("label", as_index=False)
    table = sizes.agg(recordings=("file", "nunique"), groups=("group", "nunique"), judged=("judged", "sum"))
    return table[table["judged"] == 0].drop(columns="judged").reset_index(drop=True)


def _rival_labels(labelled: pd.DataFrame, labels: np.ndarray) -> dict[int, list[int]]:
    """By row, the other classes that a recording's copies are labelled with."""
    copies = labelled["copies"].to_numpy()
    rows = np.flatnonzero(copies)
    of_set = pd.Series(labels[rows]).groupby(copies[rows]).unique().to_dict()
    return {row: others for row in rows.tolist() if (others := sorted(set(of_set[copies[row]]) - {labels[row]}))}


def _estimate(predicted: np.ndarray, given: np.ndarray, counted: np.ndarray, powers: np.ndarray) -> dict[str, float]:
    """How many of the `counted` labels are wrong, with an interval that spans the `plausible_powers`."""
    counts = []
    for power in powers:
        soft = tempered(predicted, power)
        mean, deviation = count_wrong(soft, given, fit_noise(soft, given), counted)
        reach = NINETY_PERCENT * deviation
        counts.append((mean - reach, mean, mean + reach))
    lows, means, highs = np.clip(counts, 0, counted.sum()).T
    wrong, low, high = round(np.median(means)), int(lows.min()), int(np.ceil(highs.max()))
    return {"wrong": wrong, "low": low, "high": high, "judged": len(given)}


def _reasons(labelled: pd.DataFrame, verdicts: Verdicts, best: np.ndarray) -> list[str]:
    sizes = labelled["label"].value_counts().to_dict()
    reasons = []
    columns = (labelled[name].tolist() for name in ("label", "checked", "unjudged"))
    for row, (label, checked, unjudged) in enumerate(zip(*columns, strict=True)):
        predicted = verdicts.probabilities[row]
        own, top = _percent(predicted[verdicts.labels[row]]), _percent(predicted[best[row]])
        if checked:
            reason = "a person has checked this label"
        elif unjudged:
            reason = f"not judged: {unjudged}"
        elif len(sizes) == 1:
            reason = "too few to judge: there is no other class to compare with"
        elif sizes[label] <= FEWEST_REFERENCES:
            reason = f"too few to judge: {label} has only {'one recording' if sizes[label] == 1 else 'two recordings'}"
        elif not verdicts.judged[row]:
            reason = f"too few to judge: too little is left of {label} without this recording's group and copies"
        elif best[row] == verdicts.labels[row]:
            reason = f"it sounds most like {label} ({own})"
        else:
            reason = f"it sounds more like {verdicts.classes[best[row]]} ({top}) than {label} ({own})"
        reasons.append(reason)
    return reasons


def _percent(probability: float) -> str:
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"
