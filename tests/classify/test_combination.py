import numpy as np
import pytest

from naghma.classify.combination import Combination, fit_combination, weights_from_labels
from naghma.classify.scores import unit

ROWS = np.arange(120)
TRUTH = ROWS % 6
PRIORS = {"first": 1.0, "second": 0.5}


def embedding(noise, seed, follows=TRUTH):
    rng = np.random.default_rng(seed)
    return unit(unit(rng.normal(size=(len(ROWS), 32)))[follows] + noise * rng.normal(size=(len(ROWS), 32)))


def weights(first, second, *, labelled=36, groups=ROWS, truth=TRUTH):
    labels = np.where(labelled > ROWS, truth, -1)
    return weights_from_labels({"first": first, "second": second}, PRIORS, ROWS, labels, groups)


@pytest.mark.parametrize("labelled", [12, 36, 120])
def test_an_embedding_counts_for_less_only_where_it_predicts_worse(labelled):
    good, bad = embedding(0.15, 0), embedding(0.8, 1)
    assert weights(good, bad, labelled=labelled) == {"first": 1, "second": pytest.approx(0, abs=0.15)}
    assert weights(bad, good, labelled=labelled) == {"first": pytest.approx(0, abs=0.15), "second": 0.5}


def test_equally_good_embeddings_keep_their_priors():
    assert weights(embedding(0.1, 0), embedding(0.1, 1)) == pytest.approx(PRIORS, rel=0.1)


@pytest.mark.parametrize("lacking", [{"labelled": 0}, {"labelled": 6}, {"groups": TRUTH}, {"truth": 0 * TRUTH}])
def test_labels_that_cannot_be_cross_validated_change_nothing(lacking):
    assert weights(embedding(0.15, 0), embedding(0.6, 1), **lacking) == PRIORS


def test_an_embedding_that_knows_only_the_concert_earns_nothing():
    concerts = ROWS % 18
    embeddings = embedding(0.01, 0, concerts), embedding(0.3, 1)
    assert weights(*embeddings, groups=concerts)["first"] < 0.01 < 0.1 < weights(*embeddings)["first"]


def test_a_few_examples_from_one_song_do_not_flatter_an_embedding_where_no_groups_are_given():
    # Two labels for each of 18 classes, of which six have both from one song.
    truth, songs = ROWS % 18, np.where(ROWS % 18 < 6, ROWS % 18, ROWS)
    found = weights(embedding(0.01, 0, songs), embedding(0.25, 1, truth), truth=truth)
    assert found["first"] < 0.01 < found["second"]


def test_weights_are_shares_of_the_cosine():
    first, second = embedding(0.15, 0), embedding(0.6, 1)
    embeddings = {"first": first, "second": second, "negligible": second}
    combination = fit_combination(embeddings, {"first": 3, "second": 1, "negligible": 1e-4}, ROWS, whiten=False)
    vectors = combination(embeddings)
    assert set(combination.weights) == {"first", "second"}
    np.testing.assert_allclose(vectors @ vectors.T, 0.75 * first @ first.T + 0.25 * second @ second.T, atol=1e-5)


def test_vectors_have_unit_length_or_none_and_survive_saving():
    embeddings = {"first": embedding(0.15, 0), "second": embedding(0.6, 1)}
    combination = fit_combination(embeddings, PRIORS, ROWS, whiten=True)
    embeddings["first"][0] = embeddings["second"][0] = 0
    vectors = combination(embeddings)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), ROWS > 0, atol=1e-5)
    np.testing.assert_array_equal(Combination.from_tensors(combination.tensors())(embeddings), vectors)
