from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naghma.classify.accuracy import estimate_accuracy
from naghma.classify.calibration import Fold, Passages, fit_calibration
from naghma.classify.cross_validation import held_out_folds
from naghma.classify.propagation import Graph
from naghma.classify.scores import temperature_scaled, unit
from naghma.settings.learning import Spreading


def archive(sizes, *, noise, each=6, seed=0):
    """Unit vectors around one centre a class, their classes, and labels for the first few of each."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    vectors = unit(unit(rng.normal(size=(len(sizes), 48)))[truth] + noise * rng.normal(size=(len(truth), 48)))
    first = np.arange(len(truth)) - np.searchsorted(truth, truth) < each
    return vectors, truth, np.where(first, truth, -1)


def judged(vectors, labels, groups=None):
    rows, classes = np.arange(len(labels)), labels.max() + 1
    groups = rows if groups is None else groups
    graph = Graph(vectors, rows, Spreading())
    known, unseen, folds = labels >= 0, np.zeros((len(rows), classes)), []
    for held_out in held_out_folds(labels, groups, np.random.default_rng(0)):
        fit = graph.fit(np.where(held_out, -1, labels), classes)
        unseen[held_out] = fit.scores[held_out]
        folds.append(Fold(held_out[known], fit.classifier.head, fit.probe))
    fit = graph.fit(labels, classes)
    best, passages, examples = (
        fit.scores.argmax(axis=1),
        Passages(fit.scores, vectors),
        Passages(unseen, vectors)[known],
    )
    calibration, evidence = fit_calibration(examples, labels[known], groups[known], passages[~known], fit.probe, folds)
    confidence, novel = calibration(passages, best)
    estimate, reason = estimate_accuracy(confidence[~known], calibration, evidence)
    return best, SimpleNamespace(confidence=confidence, novel=novel, estimate=estimate, reason=reason)


@pytest.mark.parametrize("noise", [0.15, 0.3])
def test_the_estimate_and_the_confidences_follow_the_hidden_accuracy(noise):
    vectors, truth, labels = archive([100] * 8, noise=noise)
    best, found = judged(vectors, labels)
    right, confidence = (best == truth)[labels < 0], found.confidence[labels < 0]
    assert found.estimate["accuracy"] == pytest.approx(right.mean(), abs=0.12)
    assert found.estimate["low"] <= right.mean() <= found.estimate["high"]
    assert right[confidence >= np.quantile(confidence, 0.75)].mean() >= 0.95


def test_labels_that_mean_nothing_earn_no_confidence_however_tight_the_clusters():
    vectors, _, labels = archive([100] * 8, noise=0.1)
    labels[labels >= 0] = np.arange((labels >= 0).sum()) % 6
    _, found = judged(vectors, labels)
    assert found.confidence[labels < 0].mean() < 0.35


def test_a_class_that_nobody_labelled_is_pointed_at_and_is_not_sure():
    vectors, truth, labels = archive([80] * 6, noise=0.12)
    _, found = judged(vectors, np.where(labels == 5, -1, labels))
    assert (found.novel[truth == 5] == 1).mean() > 0.9
    assert not found.novel[truth < 5].any()
    assert found.confidence[truth == 5].max() < 0.95
    assert "a class that has no label" in found.reason


def test_one_concert_cannot_vouch_for_itself():
    vectors, truth, labels = archive([100] * 8, noise=0.1)
    _, found = judged(vectors, labels, groups=np.where(labels >= 0, truth, 8 + np.arange(len(truth))))
    assert found.estimate == {}
    assert found.confidence[labels < 0].mean() < 0.65


def test_examples_from_another_source_give_no_estimate():
    vectors, _, labels = archive([100] * 8, noise=0.1, each=20)
    vectors[labels < 0] = unit(vectors[labels < 0] + np.eye(48)[0])
    _, found = judged(vectors, labels)
    assert found.estimate == {}
    assert "unlike much of the archive" in found.reason
    assert (found.confidence[labels < 0] >= 0.95).mean() < 0.1
    assert not found.novel.any()


@pytest.mark.parametrize("seed", range(3))
def test_refits_do_not_force_uneven_classes_to_be_even(seed):
    vectors, truth, labels = archive([600, 200, 60, 30, 30], noise=0.22, seed=seed)
    rows = np.arange(len(truth))
    fit = Graph(vectors, rows, Spreading()).fit(labels, 5)
    assert (fit.scores.argmax(axis=1) == truth).mean() >= (fit.probe(vectors).argmax(axis=1) == truth).mean()


def test_a_class_whose_recordings_are_all_labelled_claims_no_share_of_the_rest():
    gains = []
    for seed in range(10):
        vectors, truth, labels = archive([26, 26, 26, 6, 6, 6], noise=0.25, seed=seed)
        rows = np.arange(len(truth))
        fit = Graph(vectors, rows, Spreading()).fit(labels, 6)
        both = fit.scores, fit.probe(vectors)
        gains.append(np.subtract(*((scores.argmax(axis=1) == truth)[labels < 0].mean() for scores in both)))
    assert np.mean(gains) >= 0


@given(st.integers(0, 1000), st.floats(0.4, 1))
def test_temperature_scaled_scores_keep_their_order_and_stop_at_the_confidence(seed, confidence):
    scores = np.vstack([np.random.default_rng(seed).dirichlet([0.3] * 4, 5), np.zeros(4)])
    soft = temperature_scaled(scores, np.full(6, confidence))
    assert (soft.argsort(axis=1) == scores.argsort(axis=1)).all()
    assert soft.max(axis=1) == pytest.approx(np.minimum(scores.max(axis=1), confidence), abs=1e-3)


def test_four_examples_make_nothing_sure():
    vectors, _, labels = archive([50, 50], noise=0.05, each=2)
    assert judged(vectors, labels)[1].confidence.max() < 0.95
