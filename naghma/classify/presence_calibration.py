"""Calibrating the probabilities that classes are present, on examples that were scored without their own labels.

This is Platt scaling. One slope serves all classes, and each has an offset, which moves its threshold. Both are drawn
towards their usual values, so a few examples change little.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import binomtest

from naghma.classify.calibration import Passages
from naghma.classify.presence import best_members
from naghma.tensors import Tensors

# The prior's standard deviations, of the slope's logarithm and of an offset.
_SLOPE_SPREAD, _OFFSET_SPREAD = 0.3, 0.15
# The slope is multiplied by this, since new recordings differ from the examples more than those do from each other.
_DISCOUNT = 0.9
# If the archive's predicted lists are on average longer than the examples' by the first number of classes, the examples
# do not represent it, and the slope is capped at the second.
_LONGER, _CAUTIOUS_SLOPE = 0.75, 0.6
_FEWEST_ANSWERS = 20


@dataclass(frozen=True)
class PresenceCalibration:
    slope: np.ndarray
    """(1,) by which a passage's log-odds are multiplied."""

    def chances(self, scores: np.ndarray) -> np.ndarray:
        """(passages, classes) probabilities, from the means of their chunks' `scores`. A row of zeros stays so."""
        return expit(self.slope * _log_odds(scores)) * scores.any(axis=1, keepdims=True)

    def __call__(self, passages: Passages, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Calibration`, for one class's passages, whose two scores are of its being absent and present."""
        return self.chances(passages.scores)[np.arange(len(predicted)), predicted], np.zeros_like(predicted)

    def tensors(self) -> Tensors:
        return vars(self)

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "PresenceCalibration":
        return cls(**tensors)


def fit_presence_calibration(
    examples: np.ndarray, members: np.ndarray, groups: np.ndarray, unlabelled: np.ndarray
) -> tuple[PresenceCalibration, np.ndarray, tuple[dict[str, float], str]]:
    """The calibration; (classes,) offsets for the head's bias; and what `estimate_accuracy` gives, for whole lists.

    `examples` are (examples, classes) out-of-fold probabilities, and `members` says which classes they really have.
    `unlabelled` are the probabilities of the archive's other chunks.
    """
    answered = examples.any(axis=1)
    log_odds, members = _log_odds(examples[answered]), members[answered]
    spreads = np.array([_SLOPE_SPREAD, *[_OFFSET_SPREAD] * members.shape[1]])

    def cost(values: np.ndarray) -> float:
        margins = (2 * members - 1) * np.exp(values[0]) * (log_odds + values[1:])
        return np.logaddexp(0, -margins).sum() + np.square(values / spreads).sum() / 2

    values = minimize(cost, np.zeros(len(spreads)), method="L-BFGS-B").x
    slope, offsets = _DISCOUNT * np.exp(values[:1]), values[1:].astype(np.float32)
    cautious = PresenceCalibration(np.minimum(slope, _CAUTIOUS_SLOPE)), 0 * offsets
    answers = min(len(members), 4 * len(np.unique(groups[answered])))
    if answers < _FEWEST_ANSWERS:
        return *cautious, ({}, "There are too few labels: label more recordings, from different performers.")
    if len(unlabelled) and (unlabelled >= 0.5).sum(axis=1).mean() > members.sum(axis=1).mean() + _LONGER:
        return *cautious, ({}, "More instruments play at once than in the examples: label some fuller ensembles.")
    _, confidence = best_members(expit(slope * (log_odds + offsets)))
    found = binomtest(round(confidence.mean() * answers), answers)
    low, high = map(float, found.proportion_ci())
    return PresenceCalibration(slope), offsets, ({"accuracy": float(found.statistic), "low": low, "high": high}, "")


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.astype(float).clip(1e-6, 1 - 1e-6))
