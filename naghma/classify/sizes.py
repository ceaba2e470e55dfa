"""How large each class is among the unlabelled nodes, and scores that are held to that."""

import numpy as np

from naghma.classify.pooling import pooled
from naghma.classify.scores import shares

# A probe's errors alone make even classes look this uneven (a coefficient of variation), and uneven ones more even.
_CHANCE_UNEVENNESS, _UNDERSTATEMENT = 0.3, 1.4
_MOST_LOG_ODDS_MOVED = 2.0
# Examples from the archive itself measure a strangeness under 0.04, and those from another source about 0.35. Those
# make the probe favour whichever class the change of source resembles, so its sizes are taken to a lower power.
_STRANGENESS, _POWER = (0.1, 0.25), (1.0, 0.4)
_FEWEST_SPARE_EXAMPLES = 10


def class_prior(scores: np.ndarray, strange: float) -> np.ndarray:
    """(classes,) the share of the nodes that each class probably has. It is even unless `scores` clearly are not.

    `strange` is their `strangeness`.
    """
    sizes = scores.mean(axis=0)
    relative = sizes[sizes > 0] * np.count_nonzero(sizes)
    real = max(1 - _CHANCE_UNEVENNESS**2 / max(np.square(relative - 1).mean(), 1e-12), 0)
    power = real * _UNDERSTATEMENT * np.interp(strange, _STRANGENESS, _POWER)
    return shares(np.where(sizes > 0, sizes ** np.float32(power), 0))


def held_to(prior: np.ndarray, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`scores` with each class's odds moved, within bounds, until its share of `rows` is `prior`'s (Sinkhorn)."""
    sample, odds, most = scores[rows], np.ones_like(prior), np.exp(_MOST_LOG_ODDS_MOVED)
    for _ in range(12):
        odds = (odds * prior / (shares(sample * odds).mean(axis=0) + 1e-12)).clip(1 / most, most).astype(np.float32)
    return shares(scores * odds)


def strangeness(vectors: np.ndarray, labels: np.ndarray, owners: np.ndarray, rows: np.ndarray) -> float:
    """How far the mean of `rows` lies from every mixture of the labelled classes, beyond what chance explains.

    It is a squared distance against the variance within a class, both taken by recording; 0 if too few are labelled.
    """
    known, count = labels >= 0, labels.max() + 1
    pairs, pair = np.unique(owners[known].astype(np.int64) * count + labels[known], return_inverse=True)
    _, member, sizes = np.unique(pairs % count, return_inverse=True, return_counts=True)
    if (spare := len(pairs) - len(sizes)) < _FEWEST_SPARE_EXAMPLES:
        return 0.0
    examples = pooled(vectors[known], pair, len(pairs))
    centres = pooled(examples, member, len(sizes))
    recordings, owner = np.unique(owners[rows], return_inverse=True)
    offset = pooled(vectors[rows], owner, len(recordings)).mean(axis=0) - centres[0]
    rest = np.linalg.lstsq((centres[1:] - centres[0]).T, offset)[0]
    distance = np.square(offset - rest @ (centres[1:] - centres[0])).sum()
    chance = (np.square([1 - rest.sum(), *rest]) / sizes).sum() + 1 / len(recordings)
    return float(distance / (np.square(examples - centres[member]).sum() / spare + 1e-12) - chance)
