"""`LabelPropagator.fit` beside faiss with SciPy, beside scikit-learn, and beside itself on ten times the nodes."""

import warnings
from unittest.mock import patch

import faiss
import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import cg
from sklearn.exceptions import ConvergenceWarning
from sklearn.semi_supervised import LabelSpreading

from benchmarks.speed.measuring import row, timed
from naghma.classify import neighbours
from naghma.classify.estimator import LabelPropagator
from naghma.classify.scores import unit

CLASSES, DIMENSIONS, K = 42, 128, 50
_KINDS, _NUISANCES, _LABELS = 12, 16, 5


def embeddings(nodes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unit vectors, their labels (five a class, and otherwise -1) and the truth.

    Uneven classes of twelve kinds each overlap under noise that fills every dimension, which is hard for an index.
    """
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 0.35, (CLASSES, 1, DIMENSIONS)) + rng.normal(0, 0.35, (CLASSES, _KINDS, DIMENSIONS))
    nuisances = rng.normal(0, 0.35 / _NUISANCES**0.5, (_NUISANCES, DIMENSIONS)).astype(np.float32)
    sizes = 1 / np.arange(5, 5 + CLASSES)
    truth = rng.choice(CLASSES, nodes, p=sizes / sizes.sum())
    vectors = rng.standard_normal((nodes, DIMENSIONS), np.float32)
    vectors += rng.standard_normal((nodes, _NUISANCES), np.float32) @ nuisances
    vectors += centres.astype(np.float32)[truth, rng.integers(_KINDS, size=nodes)]
    labels = np.full(nodes, -1)
    for label in range(CLASSES):
        labels[np.flatnonzero(truth == label)[:_LABELS]] = label
    return unit(vectors), labels, truth


def fit(nodes: int) -> tuple[float, float]:
    """The seconds and the accuracy of one fit."""
    vectors, labels, truth = embeddings(nodes)
    seconds, found = timed(lambda: _ours(vectors, labels))
    return seconds, (found == truth).mean()


def beside_peers(nodes: int) -> None:
    vectors, labels, truth = embeddings(nodes)
    ours, found = sorted((timed(lambda: _ours(vectors, labels)) for _ in range(3)), key=lambda run: run[0])[1]
    row(f"`LabelPropagator.fit`, {nodes:,} nodes", f"{ours:.2f} s, {(found == truth).mean():.1%} right")
    with patch.object(neighbours, "EXACT_NODES", nodes):
        row("the same on the exact graph", f"{(_ours(vectors, labels) == truth).mean():.1%} right")
    for name, peer in {"exact faiss, and SciPy's CG by class": _published, "LabelSpreading": _spreading}.items():
        seconds, found = timed(lambda: peer(vectors, labels))  # noqa: B023
        row(name, f"{seconds:.2f} s ({seconds / ours:.1f}x), {(found == truth).mean():.1%} right")


def _ours(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return LabelPropagator(k=K).fit(vectors, labels).transduction_


def _published(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The diffusion of Iscen et al., 2019, with their settings."""
    nodes, index = len(vectors), faiss.IndexFlatIP(DIMENSIONS)
    index.add(vectors)
    cosines, columns = (found[:, 1:].ravel() for found in index.search(vectors, K + 1))
    weights = csr_array((cosines**3, (np.arange(nodes).repeat(K), columns)), (nodes, nodes))
    weights = weights + weights.T
    scale = diags_array(weights.sum(axis=1) ** -0.5)
    system = (eye_array(nodes) - 0.99 * (scale @ weights @ scale)).tocsr()
    seeds = ((labels == label) / (labels == label).sum() for label in range(CLASSES))
    return np.argmax([cg(system, own, rtol=1e-6, maxiter=20)[0] for own in seeds], axis=0)


def _spreading(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LabelSpreading("knn", n_neighbors=K, n_jobs=-1).fit(vectors, labels).transduction_
