import numpy as np
import pytest
from sklearn.decomposition import PCA

from naghma.classify.whitening import neighbour_whitening, whitening


@pytest.mark.parametrize("power", [0, 0.4, 1])
def test_whitening_evens_out_the_principal_components_by_its_power(power):
    vectors = np.random.default_rng(0).normal(size=(500, 4)) @ np.diag([9, 3, 1, 0.3]) + 5
    spreads = np.sqrt(PCA().fit(vectors).explained_variance_)
    covariance = np.cov((vectors @ whitening(vectors, standardise=False, power=power).axes).T)
    np.testing.assert_allclose(
        covariance / covariance[0, 0], np.diag((spreads / spreads[0]) ** (2 - 2 * power)), atol=1e-3
    )


@pytest.mark.parametrize(("rows", "kept"), [(5, 5), (20, 8), (60, 15), (600, 128)])
def test_a_small_archive_keeps_fewer_components(rows, kept):
    vectors = np.random.default_rng(0).normal(size=(rows, 200)).astype(np.float32)
    assert whitening(vectors, standardise=True).axes.shape == (200, kept)


def test_neighbour_whitening_favours_the_axis_that_neighbours_share():
    rng, classes = np.random.default_rng(0), np.arange(200) % 2
    vectors = np.column_stack([2 * classes - 1 + 0.05 * rng.normal(size=200), 0.5 * rng.normal(size=(200, 12))])
    projected = neighbour_whitening(vectors.astype(np.float32), np.arange(200))(vectors)
    before = vectors[:, 0].var() / vectors.var(axis=0).sum()
    assert projected[:, 0].var() / projected.var(axis=0).sum() > 1.5 * before
    assert abs(np.corrcoef(projected[:, 0], classes)[0, 1]) > 0.95


@pytest.mark.parametrize("vectors", [np.ones((1, 3)), np.ones((5, 3)), np.zeros((4, 3)), np.eye(2, 50)])
def test_whitening_takes_degenerate_archives(vectors):
    vectors = vectors.astype(np.float32)
    assert np.isfinite(whitening(vectors, standardise=True)(vectors)).all()
    assert np.isfinite(neighbour_whitening(vectors, np.arange(len(vectors)))(vectors)).all()
