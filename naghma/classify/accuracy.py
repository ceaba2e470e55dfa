"""The accuracy to expect of an archive's new labels, or the reason why that cannot be told."""

from math import ceil, floor

import numpy as np
from scipy.special import betaincinv

from naghma.classify.calibration import CURVE_ANSWERS, TYPICAL, Calibration, Evidence

_FEWEST_ANSWERS = 15
# The interval is never narrower than that of a sample of this size, however many labels there are.
_MOST_ANSWERS = 400


def estimate_accuracy(
    confidence: np.ndarray, calibration: Calibration, evidence: Evidence
) -> tuple[dict[str, float], str]:
    """`accuracy`, `low` and `high`, from the `confidence` of each new label; or nothing, and the reason."""
    if evidence.answers < _FEWEST_ANSWERS or not len(confidence):
        return {}, "There are too few labels: label more recordings of each class, from different performers."
    if calibration.novelty.clusters.any():
        return {}, "Some recordings may be of a class that has no label: listen to those in clusters.csv."
    if evidence.typicality < TYPICAL:
        return {}, "The examples are unlike much of the archive: label some recordings from other parts of it."
    accuracy = max(float(confidence.mean()), evidence.accuracy)
    count = 1 / (1 / (evidence.answers + CURVE_ANSWERS) + 1 / len(confidence) + 1 / _MOST_ANSWERS)
    right, wrong = accuracy * count, (1 - accuracy) * count
    # Clopper and Pearson's 95% interval, as if `count` of the new labels had been checked.
    low, high = betaincinv([right, right + 1], [wrong + 1, wrong], [0.025, 0.975]) * [1 - evidence.unknown, 1]
    return {"accuracy": accuracy, "low": floor(100 * low) / 100, "high": ceil(100 * high) / 100}, ""
