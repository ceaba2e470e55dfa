import numpy as np
import pytest
from scipy.special import softmax

from naghma.classify.priors import class_prior, prior_offsets
from naghma.classify.scores import shares


def test_classes_are_taken_as_even_unless_they_clearly_are_not():
    slightly, clearly = (np.eye(4)[np.repeat(range(4), sizes)] for sizes in ([29, 26, 24, 21], [70, 10, 10, 10]))
    np.testing.assert_allclose(class_prior(slightly), 0.25)
    assert class_prior(clearly)[0] > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_the_offsets_bring_the_mean_score_to_the_prior(seed):
    scores, prior = softmax(np.random.default_rng(seed).normal(size=(200, 3)), axis=1), np.array([0.5, 0.3, 0.2])
    np.testing.assert_allclose(shares(scores * np.exp(prior_offsets(prior, scores))).mean(axis=0), prior, atol=0.005)
