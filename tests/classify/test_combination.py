import numpy as np
import pytest

from naghma.classify.combination import Combination, fit_combination
from naghma.classify.scores import unit

ROWS = np.arange(120)
TRUTH = ROWS % 6


def embedding(noise, seed, follows=TRUTH):
    rng = np.random.default_rng(seed)
    return unit(unit(rng.normal(size=(len(ROWS), 32)))[follows] + noise * rng.normal(size=(len(ROWS), 32)))


def fitted(embeddings, *, labelled=36, groups=ROWS):
    return fit_combination(embeddings, ROWS, np.where(labelled > ROWS, TRUTH, -1), groups, whiten=True)


def ratio(embeddings, **options):
    weights = fitted(embeddings, **options).weights
    return weights["primer"] / weights["pretrained"]


def test_an_embedding_counts_for_less_only_where_it_predicts_worse():
    good, bad = embedding(0.15, 0), embedding(0.6, 1)
    assert ratio({"pretrained": good, "primer": bad}) < 0.5 < 1 < ratio({"pretrained": bad, "primer": good})


@pytest.mark.parametrize("lacking", [{"labelled": 6}, {"groups": TRUTH}])
def test_labels_that_cannot_be_cross_validated_change_nothing(lacking):
    embeddings = {"pretrained": embedding(0.15, 0), "primer": embedding(0.6, 1)}
    assert ratio(embeddings, **lacking) == ratio(embeddings, labelled=0)


def test_an_embedding_that_knows_only_the_concert_earns_nothing():
    concerts = ROWS % 18
    embeddings = {"pretrained": embedding(0.01, 0, concerts), "primer": embedding(0.2, 1)}
    assert ratio(embeddings) < 0.8 < 1 < ratio(embeddings, groups=concerts)


def test_vectors_have_unit_length_or_none_and_survive_saving():
    embeddings = {"pretrained": embedding(0.15, 0), "primer": embedding(0.6, 1)}
    combination = fitted(embeddings)
    embeddings["pretrained"][0] = embeddings["primer"][0] = 0
    vectors = combination(embeddings)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), ROWS > 0, atol=1e-5)
    np.testing.assert_array_equal(Combination.from_tensors(combination.tensors())(embeddings), vectors)
