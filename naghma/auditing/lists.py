"""How likely each list of instruments is to lack one that plays, or to name one that does not.

Whether one list names one class is a label of two classes, absent or present. All those labels share one noise model.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from naghma.auditing.noise import NINETY_PERCENT, PRIOR_RATE, fit_noise, likeliest_power, posterior, tempered
from naghma.auditing.spelling import find_spellings
from naghma.auditing.suspects import FEWEST_REFERENCES, SUSPECTS, fold_count, merged_groups
from naghma.catalog.classes import list_members, listed_names
from naghma.catalog.records import with_columns
from naghma.classify.cross_validation import held_out_folds
from naghma.classify.presence import fit_presence, two_sided
from naghma.labelling.result import best_lists
from naghma.settings.learning import Spreading

# The head's log-odds are multiplied by this, since the temperature that is fitted afterwards can only lower them.
_SHARPENING = 2.0
# The relative error of the estimated count that comes from miscalibration, and does not shrink with more labels.
_MODEL_ERROR = 0.3


def check_lists(
    labelled: pd.DataFrame, vectors: np.ndarray, *, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, dict[str, float]]:
    """`Audit.suspects`, `spellings`, `small_classes` and `estimate`. The arguments are as for `suspects.rank`."""
    classes = listed_names(labelled["label"])
    members, checked = list_members(labelled["label"], classes), labelled["checked"].to_numpy(bool)
    chances, judged = _out_of_fold(labelled, vectors, members, rng)
    wrong = np.zeros(members.shape)
    if judged.any():
        sides, given = two_sided(chances[judged][:, None])[0], members[judged].astype(int)
        sides = tempered(sides, likeliest_power(sides, given))
        wrong[judged] = posterior(sides, fit_noise(sides, given).T[given])[np.arange(len(given)), 1 - given]
    asked = judged.any(axis=1) & ~checked
    scores = np.select([asked, checked], [1 - (1 - wrong).prod(axis=1), 0], PRIOR_RATE)

    # The suggestion flips classes on which the prediction and the list disagree: the one that is likeliest to be wrong,
    # and any other that is wrong with a probability of at least one half.
    disputed = wrong * ((chances >= 0.5) != members) * asked[:, None]
    changed = (disputed > 0) & ((disputed >= 0.5) | (disputed == disputed.max(axis=1, keepdims=True, initial=0)))
    suggested = members ^ changed
    # A list cannot be empty, so an empty suggestion is replaced by the likeliest class.
    suggested = np.where(suggested.any(axis=1, keepdims=True), suggested, chances / 2)
    names = np.array(classes, object)
    reasons = [
        _reason(row, names[changed[number] & ~members[number]], names[changed[number] & members[number]], asked[number])
        for number, row in enumerate(labelled[["checked", "unjudged"]].itertuples(index=False))
    ]
    table = labelled.assign(suggested=best_lists(suggested, classes)[0], score=scores, reason=reasons)
    ranked = with_columns(table.sort_values(["score", "file"], ascending=[False, True]), SUSPECTS)

    def together(label: str, other: str) -> bool:
        return bool(members[:, [classes.index(label), classes.index(other)]].all(axis=1).any())

    spellings = find_spellings(dict(zip(classes, members.sum(axis=0).tolist(), strict=True)), together)
    rows, columns = np.nonzero(members & ~judged.any(axis=0) & ~members.all(axis=0))
    small = labelled.iloc[rows].assign(label=pd.array(names[columns], str)).groupby("label", as_index=False)
    small = small.agg(recordings=("file", "nunique"), groups=("group", "nunique"))
    return ranked, spellings, small, _estimate(scores[asked], int(judged.any(axis=1).sum()))


def _out_of_fold(
    labelled: pd.DataFrame, vectors: np.ndarray, members: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(labels, classes) the out-of-fold probability that each class plays, and whether the other folds had enough
    examples with and without that class."""
    chances, judged = np.zeros(members.shape), np.zeros(members.shape, bool)
    if not (usable := (labelled["unjudged"] == "").to_numpy()).any():
        return chances, judged
    numbers, rows = pd.factorize(labelled["label"])[0], np.arange(len(members))
    lists = members[np.unique(numbers, return_index=True)[1]]
    for held_out in held_out_folds(usable - 1, merged_groups(labelled), rng, fold_count(4 * len(rows))):
        known = usable & ~held_out
        head, _ = fit_presence(vectors[known], numbers[known], lists, rows[known], Spreading())
        chances[held_out] = expit(_SHARPENING * head.log_odds(vectors[held_out]).astype(float)).clip(1e-9, 1 - 1e-9)
        judged[held_out] = np.minimum(members[known].sum(axis=0), (~members[known]).sum(axis=0)) >= FEWEST_REFERENCES
    return chances, judged


def _reason(row: tuple[bool, str], missing: np.ndarray, extra: np.ndarray, asked: bool) -> str:
    checked, unjudged = row
    if checked:
        return "a person has checked this label"
    if not asked:
        return f"not judged: {unjudged}" if unjudged else "too few to judge: each instrument needs more examples"
    faults = [f"{name} seems to play, and is not listed" for name in missing]
    faults += [f"{name} is listed, and does not seem to play" for name in extra]
    return "; ".join(faults) or "it sounds like what is listed"


def _estimate(scores: np.ndarray, judged: int) -> dict[str, float]:
    if not judged:
        return {}
    mean = scores.sum()
    reach = NINETY_PERCENT * np.hypot(np.sqrt(scores @ (1 - scores)), _MODEL_ERROR * mean)
    low, high = np.clip([mean - reach, mean + reach], 0, len(scores))
    return {"wrong": round(mean), "low": int(low), "high": int(np.ceil(high)), "judged": judged}
