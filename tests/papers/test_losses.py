import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from naghma.embed.contrastive import contrastive
from naghma.papers import losses


def plain_contrastive(vectors, labels, temperature):
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    terms = []
    for anchor, label in enumerate(labels):
        likeness = {other: math.exp(vectors[anchor] @ vectors[other] / temperature) for other in range(len(labels))}
        del likeness[anchor]
        if positives := [other for other in likeness if labels[other] == label]:
            terms.append(-np.mean([math.log(likeness[other] / sum(likeness.values())) for other in positives]))
    return np.mean(terms) if terms else 0


@given(st.lists(st.integers(-2, 4), min_size=1, max_size=12), st.sampled_from([0.01, 0.1, 1]), st.booleans())
def test_the_contrastive_loss_equals_a_plain_loop(labels, temperature, half):
    vectors = torch.tensor(np.random.default_rng(len(labels)).normal(size=(len(labels), 5)))
    vectors = vectors.to(torch.bfloat16 if half else torch.float32).requires_grad_()
    loss = contrastive(vectors, torch.tensor(labels), temperature=temperature)
    expected = plain_contrastive(vectors.detach().double().numpy(), labels, temperature)
    assert loss.item() == pytest.approx(expected, rel=1e-4, abs=1e-4)
    loss.backward()
    assert vectors.grad.isfinite().all()


def test_an_unlabelled_window_adds_nothing_to_the_cross_entropy():
    logits = torch.tensor([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]]).log()
    loss = losses.weighted_cross_entropy(logits, torch.tensor([1, -1, 1]), torch.tensor([1.0, 9.0, 0.5]))
    assert loss.item() == pytest.approx(-(math.log(0.8) + 0.5 * math.log(0.1)) / 3)


def test_consistency_compares_directions():
    assert losses.consistency(torch.tensor([[3.0, 0], [1, 0]]), torch.tensor([[1.0, 0], [0, 2]])) == (0 + 2) / 2


def test_pseudo_labels_weigh_certainty_over_class_size():
    scores = np.array([[0.6, 0.4], [1, 0], [0.8, 0.2], [0.3, 0.7], [0.1, 0.9], [0, 0]])
    weights = losses.pseudo_label_weights(scores, np.array([0, 0, 0, 1, -1, -1]), np.arange(6) == 0)
    certainty = [1, 1, 1 - entropy([0.8, 0.2], base=2), 1 - entropy([0.3, 0.7], base=2), 0, 0]
    np.testing.assert_allclose(weights, np.multiply(certainty, [2 / 3] * 3 + [2] * 3), atol=1e-6)
