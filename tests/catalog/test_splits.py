import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from naghma.catalog.splits import group_folds, held_out_groups

rows = st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 9)), max_size=40)


@given(rows, st.integers(1, 5))
def test_folds_never_part_a_group(rows, n_folds):
    labels, groups = np.array(rows, int).reshape(-1, 2).T
    folds = group_folds(labels, groups, n_folds, np.random.default_rng(0))
    assert ((folds == -1) == (labels == -1)).all()
    assert (folds < n_folds).all()
    assert all(len(set(folds[(groups == group) & (labels >= 0)])) <= 1 for group in groups)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.integers(2, 5))
def test_each_class_is_shared_out_evenly(sizes, n_folds):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    folds = group_folds(labels, np.arange(len(labels)), n_folds, np.random.default_rng(0))
    for label in range(len(sizes)):
        assert np.ptp(np.bincount(folds[labels == label], minlength=n_folds)) <= 1


def test_the_generator_decides_the_folds():
    draws = [group_folds(np.zeros(20, int), np.arange(20), 4, np.random.default_rng(s)).tolist() for s in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]


@given(rows, st.floats(0.01, 0.99))
def test_every_class_keeps_a_training_group(rows, share):
    pairs = [(str(group), str(label)) for label, group in rows]
    held = held_out_groups(pairs, share, seed=0)
    assert {label for group, label in pairs if group not in held} == {label for _, label in pairs}
    assert held == held_out_groups(reversed(pairs), share, seed=0)
