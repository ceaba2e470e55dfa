"""Kernel ridge regression over a view, in which leaving recordings out is algebra rather than refitting.

With A the inverse of the regularised kernel and Y the targets, the predictions for a set g from everything else are
Y[g] - inv(A[g, g]) (A Y)[g] (Rasmussen and Williams, Gaussian Processes for Machine Learning, section 5.4.2).
"""

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_array

RIDGE = 0.1
# Against the mean squared distance. So wide a kernel is nearly linear, and one wrong label cannot bend it far.
_SHARPNESS = 0.5


def label_free(views: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The views of a `Labelling` that were made without labels."""
    return [view for name, view in views.items() if name != "graph"]


class Kernel:
    """A Gaussian kernel against fixed unit-length `references`, plus a constant that serves as the intercept."""

    def __init__(self, references: np.ndarray) -> None:
        self.references = references
        self._gain = np.float32(_SHARPNESS / max(float(references.var(axis=0).sum()), 1e-3))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """(points, references)."""
        return np.exp(self._gain * (points @ self.references.T - 1)) + 1

    def precision(self) -> np.ndarray:
        """(references, references): the matrix A."""
        regularised = self(self.references)
        regularised[np.diag_indices_from(regularised)] += RIDGE
        return inv(regularised, overwrite_a=True, check_finite=False)


def without(precision: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """The precision of the references that the boolean `left_out` spares, as if the others had never been there."""
    rows = precision[left_out]
    across = rows[:, ~left_out]
    return precision[~left_out][:, ~left_out] - across.T @ (np.linalg.inv(rows[:, left_out]) @ across)


def group_inverse(precision: np.ndarray, groups: np.ndarray) -> csr_array:
    """The inverse of each group's block, so that `Y - result @ (precision @ Y)` predicts each group from the rest."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    parts = []
    for size in np.unique(sizes):
        members = order[starts[sizes == size, None] + np.arange(size)]
        rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
        parts.append((np.linalg.inv(precision[rows, columns]).ravel(), rows.ravel(), columns.ravel()))
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (rows, columns)), shape=precision.shape)
