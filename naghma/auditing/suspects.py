"""How likely each label is to be wrong, and why, in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naghma.auditing.copies import components
from naghma.auditing.noise import PRIOR_RATE, count_wrong, fit_noise, likeliest_power, posterior, softened
from naghma.catalog.records import with_columns
from naghma.classify.cross_validation import balanced_sample, held_out_folds, out_of_fold
from naghma.classify.propagation import Graph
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
_LEAST_PROBABILITY = 1e-9
_NINETY_PERCENT = 1.645
# The probabilities are themselves a little off, which no number of labels averages out.
_MODEL_ERROR = 0.08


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
        # A recording that is there five times is still one reference.
        repeated = ((labelled["copies"] > 0) & labelled.duplicated(["copies", "label"])).to_numpy()[rows]
        chosen = np.isin(np.arange(len(rows)), balanced_sample(np.where(repeated, -1, own), references, rng))
        graph = Graph(vectors[rows], groups, Spreading(refits=0))

        def score(held_out: np.ndarray) -> np.ndarray:
            known = np.where(chosen & ~held_out, own, -1)
            counts = np.bincount(known[known >= 0], minlength=len(classes))
            if np.count_nonzero(counts) < 2:
                return np.zeros((len(rows), len(classes)))
            judged[rows[held_out]] = counts[own[held_out]] >= FEWEST_REFERENCES
            return graph.fit(known, len(classes)).scores + _LEAST_PROBABILITY * (counts > 0)

        folds = held_out_folds(own, groups, rng, fold_count(len(rows)))
        probabilities[rows] = out_of_fold(score, folds, (len(rows), len(classes)))
    return Verdicts(list(classes), labels, probabilities, judged)


def fold_count(recordings: int) -> int:
    """Many folds where they are cheap, since a small catalogue can least spare the labels that a fold hides."""
    return int(np.clip(15_000 // max(recordings, 1), 5, 20))


def merged_groups(labelled: pd.DataFrame) -> np.ndarray:
    """Group numbers in which copies, which would vouch for each other, are never apart."""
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
        heard, given = verdicts.probabilities[judged], labels[judged]
        power = likeliest_power(heard, given)
        estimate = _estimate(heard, given, ~checked[judged], power=power)
        # Blaming the model wherever it can be blamed misses about as many errors as never blaming it invents.
        heard = softened(heard, (power + 1) / 2)
        noise = fit_noise(heard, given)
        likelihood = noise.T[labels]
        for row, others in rivals.items():
            # Copies have one true class, so each of their labels is evidence about it.
            likelihood[row] *= noise.T[others].prod(axis=0)
        truth = posterior(heard, likelihood[judged])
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


def _estimate(heard: np.ndarray, given: np.ndarray, counted: np.ndarray, *, power: float) -> dict[str, float]:
    """An interval from the count that `power` gives to the count that the model's own confidence gives."""
    counts = []
    for each in sorted({power, (power + 1) / 2, 1}):
        soft = softened(heard, each)
        mean, deviation = count_wrong(soft, given, fit_noise(soft, given), counted)
        reach = _NINETY_PERCENT * np.hypot(deviation, _MODEL_ERROR * mean)
        counts.append((mean - reach, mean, mean + reach))
    lows, means, highs = np.clip(counts, 0, counted.sum()).T
    wrong, low, high = round(np.median(means)), int(lows.min()), int(np.ceil(highs.max()))
    return {"wrong": wrong, "low": low, "high": high, "judged": len(given)}


def _reasons(labelled: pd.DataFrame, verdicts: Verdicts, best: np.ndarray) -> list[str]:
    sizes = labelled["label"].value_counts().to_dict()
    reasons = []
    columns = (labelled[name].tolist() for name in ("label", "checked", "unjudged"))
    for row, (label, checked, unjudged) in enumerate(zip(*columns, strict=True)):
        heard = verdicts.probabilities[row]
        own, top = _percent(heard[verdicts.labels[row]]), _percent(heard[best[row]])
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
