"""How far each propagated label can be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from naghma.models.saved import margin
from naghma.quality.calibration import calibrate


@dataclass(frozen=True)
class Trust:
    confidence: np.ndarray
    novel: np.ndarray
    estimate: dict[str, float]


def trust(evidence, labels, groups):
    scores = evidence.scores["propagation"]
    known = evidence.out_of_fold.any(axis=1)
    right = evidence.out_of_fold[known].argmax(axis=1) == labels[known]
    a, b = calibrate(margin(evidence.out_of_fold[known]), right)
    return Trust(expit(a * margin(scores) + b), np.zeros(len(scores), int), {})
