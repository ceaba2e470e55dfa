"""From a margin between scores to the chance of being right."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

# What is believed before any answer is seen, and how far off that may be: a slope and an intercept.
_PRIOR, _PRIOR_SPREAD = np.array([0.5, -0.5]), np.array([0.25, 1.0])


def calibrate(margins: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The slope and intercept of a logistic curve through (answers,) `right`, which may be chances.

    A prior holds the curve in place when the answers are few, or all right.
    """
    inputs = np.stack([margins, np.ones(len(margins))], axis=1)

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = inputs @ line, (line - _PRIOR) / _PRIOR_SPREAD
        misfit = -np.sum(right * log_expit(odds) + (1 - right) * log_expit(-odds))
        return misfit + away @ away / 2, (expit(odds) - right) @ inputs + away / _PRIOR_SPREAD

    return minimize(cost, _PRIOR, jac=True, bounds=[(0.01, None), (None, None)]).x


def softened(scores: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(rows, classes) `scores`, each row flattened, in the same order, until its best is at most its `confidence`."""
    # A class with no evidence stays at zero.
    logs = np.where(scores > 0, np.log(scores.astype(float) + 1e-30), -1e6)
    low, high = np.full((len(scores), 1), 0.01), np.ones((len(scores), 1))
    for _ in range(16):
        power = (low + high) / 2
        above = softmax(power * logs, axis=1).max(axis=1, keepdims=True) > confidence[:, None]
        low, high = np.where(above, low, power), np.where(above, power, high)
    return softmax(high * logs, axis=1) * scores.any(axis=1, keepdims=True)
