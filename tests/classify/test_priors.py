import numpy as np
import pytest

from naghma.classify.priors import class_prior, domain_shift


def archive(seed, sizes, each=5):
    """Unit variance within a class, summed over the dimensions."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    vectors = (2 * rng.normal(size=(len(sizes), 200))[truth] + rng.normal(size=(len(truth), 200))) / np.sqrt(200)
    return vectors, np.where(np.arange(len(truth)) - np.searchsorted(truth, truth) < each, truth, -1)


def measured(vectors, labels, chunks=1):
    recording_ids = np.arange(len(labels)).repeat(chunks)
    return domain_shift(
        vectors[recording_ids], labels[recording_ids], recording_ids, np.flatnonzero(labels[recording_ids] < 0)
    )


@pytest.mark.parametrize("chunks", [1, 7])
@pytest.mark.parametrize("seed", range(4))
def test_domain_shift_is_the_shift_of_source_however_uneven_the_classes(seed, chunks):
    vectors, labels = archive(seed, [400, 100, 20, 8, 6])
    assert measured(vectors, labels, chunks) == pytest.approx(0, abs=0.06)
    vectors[labels < 0, 0] += 0.7
    assert measured(vectors, labels, chunks) == pytest.approx(0.49, abs=0.15)


def test_too_few_examples_show_no_shift():
    vectors, labels = archive(0, [50] * 5, each=2)
    vectors[labels < 0] += 1
    assert measured(vectors, labels) == 0


def test_sizes_from_another_source_are_believed_less():
    scores = np.eye(4)[np.repeat(range(4), [70, 10, 10, 10])]
    assert class_prior(scores, 0)[0] > 0.7 > class_prior(scores, 0.4)[0] > 0.25
