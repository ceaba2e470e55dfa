"""How large each class is among the unlabelled rows, and the offsets that make scores agree with that."""

import numpy as np

from naghma.classify.scores import pooled, shares

# A classifier's errors alone make even classes look this uneven (a coefficient of variation). They also make uneven
# classes look more even, which the power undoes.
_CHANCE_UNEVENNESS, _POWER = 0.3, 1.4
_LARGEST_OFFSET = 2.0
# Examples from the archive itself show a domain shift under 0.04, and those from another source about 0.35. A shift
# favours whichever class it happens to resemble, so across this range the power is multiplied by less and less.
_SHIFT, _SHIFT_FACTOR = (0.1, 0.25), (1.0, 0.4)
_FEWEST_SPARE_EXAMPLES = 10


def class_prior(scores: np.ndarray, shift: float) -> np.ndarray:
    """(classes,) the share of the rows that each class probably has. It is even unless `scores` clearly are not.

    `shift` is their `domain_shift`.
    """
    sizes = scores.mean(axis=0)
    relative = sizes[sizes > 0] * np.count_nonzero(sizes)
    real = max(1 - _CHANCE_UNEVENNESS**2 / max(np.square(relative - 1).mean(), 1e-12), 0)
    power = real * _POWER * np.interp(shift, _SHIFT, _SHIFT_FACTOR)
    return shares(np.where(sizes > 0, sizes ** np.float32(power), 0))


def prior_offsets(prior: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(classes,) bounded log-odds which, added to every row, bring the mean of `scores` to `prior` (Sinkhorn)."""
    odds, most = np.ones_like(prior), np.exp(_LARGEST_OFFSET)
    for _ in range(12):
        odds = (odds * prior / (shares(scores * odds).mean(axis=0) + 1e-12)).clip(1 / most, most).astype(np.float32)
    return np.log(odds)


def domain_shift(vectors: np.ndarray, labels: np.ndarray, recording_ids: np.ndarray, rows: np.ndarray) -> float:
    """How far the mean of `rows` lies from every mixture of the labelled classes, beyond what chance explains.

    It is a squared distance against the variance within a class, both taken by recording; 0 if too few are labelled.
    """
    known, count = labels >= 0, labels.max() + 1
    pairs, pair = np.unique(recording_ids[known].astype(np.int64) * count + labels[known], return_inverse=True)
    _, member, sizes = np.unique(pairs % count, return_inverse=True, return_counts=True)
    if (spare := len(pairs) - len(sizes)) < _FEWEST_SPARE_EXAMPLES:
        return 0.0
    examples = pooled(vectors[known], pair, len(pairs))
    centres = pooled(examples, member, len(sizes))
    recordings, ids = np.unique(recording_ids[rows], return_inverse=True)
    offset = pooled(vectors[rows], ids, len(recordings)).mean(axis=0) - centres[0]
    rest = np.linalg.lstsq((centres[1:] - centres[0]).T, offset)[0]
    distance = np.square(offset - rest @ (centres[1:] - centres[0])).sum()
    chance = (np.square([1 - rest.sum(), *rest]) / sizes).sum() + 1 / len(recordings)
    return float(distance / (np.square(examples - centres[member]).sum() / spare + 1e-12) - chance)
