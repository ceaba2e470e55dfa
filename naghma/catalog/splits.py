"""Splits that never part a group, and that share each class out as evenly as its groups allow."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from naghma.store import value_key


def group_folds(labels: np.ndarray, groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, from 0 to `n_folds` - 1, or -1 where its label is -1. All three are (rows,) integers.

    A class with fewer groups than folds is absent from some folds, and with very few groups a fold may be empty.
    """
    labels, groups = np.asarray(labels), np.asarray(groups)
    folds = np.full(len(labels), -1)
    known = labels >= 0
    if not known.any():
        return folds
    _, label_of, totals = np.unique(labels[known], return_inverse=True, return_counts=True)
    _, group_of, sizes = np.unique(groups[known], return_inverse=True, return_counts=True)
    pairs, counts = np.unique(group_of * len(totals) + label_of, return_counts=True)
    pair_group, pair_label = np.divmod(pairs, len(totals))
    shares = counts / totals[pair_label]
    bounds = np.searchsorted(pair_group, np.arange(len(sizes) + 1))

    # The groups that hold most of some class choose first. Each takes the fold that has least of its classes.
    order = np.lexsort((rng.random(len(sizes)), -np.maximum.reduceat(shares, bounds[:-1])))
    held, filled = np.zeros((n_folds, len(totals))), np.zeros(n_folds, int)
    fold_of = np.empty(len(sizes), int)
    for group in order:
        own = slice(bounds[group], bounds[group + 1])
        fold = fold_of[group] = np.lexsort((filled, held[:, pair_label[own]] @ shares[own]))[0]
        held[fold, pair_label[own]] += shares[own]
        filled[fold] += sizes[group]
    folds[known] = fold_of[group_of]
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
