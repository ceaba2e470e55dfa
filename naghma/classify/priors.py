"""How large each class is among the unlabelled rows, and the offsets that make scores agree with that."""

import numpy as np

from naghma.classify.scores import shares

# The coefficient of variation of predicted class sizes that a classifier's errors cause when the classes are equal.
# Errors also flatten real differences in size, so the predicted sizes are raised to a power of up to the second value.
_CHANCE_UNEVENNESS, _POWER = 0.3, 1.4
_LARGEST_OFFSET = 2.0


def class_prior(scores: np.ndarray) -> np.ndarray:
    """(classes,) the share of the rows that each class probably has. It is even unless `scores` clearly are not."""
    sizes = scores.mean(axis=0)
    relative = sizes[sizes > 0] * np.count_nonzero(sizes)
    real = max(1 - _CHANCE_UNEVENNESS**2 / max(np.square(relative - 1).mean(), 1e-12), 0)
    return shares(np.where(sizes > 0, sizes ** np.float32(real * _POWER), 0))


def prior_offsets(prior: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(classes,) bounded log-odds which, added to every row, bring the mean of `scores` to `prior` (Sinkhorn)."""
    odds, most = np.ones_like(prior), np.exp(_LARGEST_OFFSET)
    for _ in range(12):
        odds = (odds * prior / (shares(scores * odds).mean(axis=0) + 1e-12)).clip(1 / most, most).astype(np.float32)
    return np.log(odds)
