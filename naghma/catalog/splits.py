"""Splits that never part a group, and that share each class out as evenly as its groups allow."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from naghma.store import value_key


def group_folds(labels: np.ndarray, groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, from 0 to `n_folds` - 1, or -1 where its label is -1. All three are (rows,) integers.

    A class with fewer groups than folds is absent from some folds. Some folds are empty if there are fewer groups than
    folds, or if no class has a row for each.
    """
    known = np.flatnonzero(np.asarray(labels) >= 0)
    folds = np.full(len(labels), -1)
    labels, groups = np.asarray(labels)[known], np.asarray(groups)[known]
    count = min(n_folds, len(np.unique(groups)), np.bincount(labels).max(initial=0))
    if count < 2:
        # With one row a class there is nothing to stratify.
        folds[known] = np.unique(groups, return_inverse=True)[1] % n_folds
        return folds
    # Imported here, since the catalogue is built without it.
    from sklearn.model_selection import StratifiedGroupKFold

    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=rng.integers(2**32))
    # It warns of classes with fewer rows than folds, which are normal here.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for fold, (_, rows) in enumerate(splitter.split(labels, labels, groups)):
            folds[known[rows]] = fold
    return folds


def random_rank(name: str, *seeds: str | int) -> float:
    """A uniform number from 0 to 1 that depends only on `name` and `seeds`."""
    return int(value_key(*seeds, name)[:13], 16) / 16**13


def shuffled(names: Iterable[str], *, seed: int) -> list[str]:
    """The distinct `names` in a random order in which no two swap places when others come or go."""
    return sorted(set(names), key=lambda name: value_key(seed, name))


def held_out_groups(pairs: Iterable[tuple[str, str]], share: float, *, seed: int) -> set[str]:
    """About `share` of each class's groups, given (group, label) pairs: at least one, but never a class's last."""
    classes_of = defaultdict(set)
    for group, label in pairs:
        classes_of[group].add(label)
    totals = Counter(label for classes in classes_of.values() for label in classes)
    held: Counter[str] = Counter()
    chosen = set()
    for group in shuffled(classes_of, seed=seed):
        classes = sorted(classes_of[group])
        surplus = sum((held[label] + 0.5 - max(share * totals[label], 1)) / totals[label] for label in classes)
        if surplus <= 0 and all(held[label] + 1 < totals[label] for label in classes):
            chosen.add(group)
            held.update(classes)
    return chosen
