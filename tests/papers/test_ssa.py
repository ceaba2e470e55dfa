import numpy as np

from naghma.papers import ssa_training as ssa
from naghma.papers.ssa import Aggregator, Stacker
from naghma.settings.learning import TrainSsa
from naghma.settings.sections import Settings

SETTINGS = Settings(train_ssa=TrainSsa(lengths_s=(2, 4, 99), steps=60, hidden=16, folds=3))
LABELS = np.arange(24) % 2


def fitted(windows_of, labels=LABELS, groups=None):
    out_of_fold = {row: windows_of(row, label)[:, None].astype(np.float32) for row, label in enumerate(labels)}
    groups = np.arange(len(labels)) if groups is None else groups
    return ssa.fit_ssa(out_of_fold, labels, groups, SETTINGS)


def alternating(row, label):
    """Both classes average to the same, and differ in which window comes first."""
    return np.eye(2)[(np.arange(4) + label) % 2] * 0.8 + 0.1


def test_ssa_is_chosen_where_order_matters():
    found = fitted(alternating)
    assert found.lengths.to_numpy().tolist() == [[2, 1, 0.5, 48, "ssa"], [4, 1, 0.5, 24, "ssa"]]
    assert [found.aggregator(alternating(0, label)[:, None]).argmax() for label in (0, 1)] == [0, 1]


def test_averaging_stays_unless_it_is_beaten():
    found = fitted(lambda row, label: np.eye(2)[[label] * 4] * 0.8 + 0.1)
    assert found.aggregator.chosen == {2: None, 4: None}
    assert set(found.stackers) == {2, 4}


def test_ssa_is_not_chosen_at_a_length_that_a_class_lacks():
    def windows(row, label):
        return np.pad(alternating(row, label), ((0, 0), (0, 1))) if label < 2 else np.eye(3)[[2, 2]]

    assert fitted(windows, np.arange(24) % 3).lengths["chosen"].tolist() == ["ssa", "averaging"]


def test_ssa_is_judged_on_groups_that_it_has_not_seen(monkeypatch):
    groups, taught, train = np.arange(24) // 4, [], ssa._train

    def spy(stacks, labels, recording_ids, *rest):
        taught.append(set(recording_ids))
        return train(stacks, labels, recording_ids, *rest)

    monkeypatch.setattr(ssa, "_train", spy)
    fitted(alternating, groups=groups)
    assert [len(rows) for rows in taught] == [16, 16, 16, 24] * 2
    assert all(len(set(groups[list(rows)])) * 4 == len(rows) for rows in taught)


def test_the_longest_length_that_fits_reads_to_the_end():
    says_the_last = Stacker(np.eye(6)[4:], np.zeros(2), 50 * np.eye(2), np.zeros(2))
    aggregator, windows = Aggregator({2: None, 3: says_the_last, 9: None}), np.eye(2)[[0, 0, 0, 1], None]
    np.testing.assert_allclose(aggregator(windows), [0.5, 0.5])
    np.testing.assert_allclose(aggregator(windows[2:]), [0.5, 0.5])
    np.testing.assert_allclose(aggregator(windows[1:]), [0, 1], atol=1e-9)


def test_windows_count_by_their_weights():
    repeats = Stacker(np.eye(2), np.zeros(2), 50 * np.eye(2), np.zeros(2))
    for stacker in (None, repeats):
        found = Aggregator({1: stacker})(np.eye(2)[[0, 1, 1], None], np.array([6, 1, 1]))
        np.testing.assert_allclose(found, [0.75, 0.25])
