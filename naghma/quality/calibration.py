"""From a margin between scores to the chance of being right."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

# What is believed before any answer is seen, and how far off that may be: a slope and an intercept.
_PRIOR, _PRIOR_SPREAD = np.array([0.5, -0.5]), np.array([0.25, 1.0])


def calibrate(margins: np.ndarray, right: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The slope and intercept of a logistic curve through (answers,) `right`, which may be chances.

    A prior holds the curve in place when the answers are few, or all right.
    """
    inputs = np.stack([margins, np.ones(len(margins))], axis=1)

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = inputs @ line, (line - _PRIOR) / _PRIOR_SPREAD
        misfit = -np.sum(weights * (right * log_expit(odds) + (1 - right) * log_expit(-odds)))
        return misfit + away @ away / 2, (weights * (expit(odds) - right)) @ inputs + away / _PRIOR_SPREAD

    return minimize(cost, _PRIOR, jac=True, bounds=[(0.01, None), (None, None)]).x
