"""The graph as a scikit-learn estimator, for embeddings from anywhere."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from naghma.classify.propagation import Graph
from naghma.classify.scores import one_hot, unit
from naghma.classify.threads import one_blas_thread
from naghma.classify.whitening import neighbour_whitening
from naghma.errors import InputError
from naghma.settings.learning import Spreading
from naghma.settings.merging import validated

_DEFAULT = Spreading()
_WHITENING_ROWS = 4000


class LabelPropagator(ClassifierMixin, BaseEstimator):
    """Spread a few labels over embeddings, which are compared by cosine.

    The parameters are those of the `propagate` section. The published diffusion is `k=50, own_edges=50, alpha=0.99,
    iterations=20, balance=False, probe_share=0, whiten=False`.

    After `fit`: `classes_`; `transduction_`, each row's label; and `label_distributions_`, its (rows, classes)
    probabilities. A given label is kept. A row from which no path leads to a label gets -1 and zeros.
    """

    def __init__(
        self,
        *,
        k: int = _DEFAULT.k,
        own_edges: int = _DEFAULT.own_edges,
        gamma: float = _DEFAULT.gamma,
        alpha: float = _DEFAULT.alpha,
        iterations: int = _DEFAULT.iterations,
        tolerance: float = _DEFAULT.tolerance,
        balance: bool = _DEFAULT.balance,
        probe_share: float = _DEFAULT.probe_share,
        refits: int = _DEFAULT.refits,
        shrinkage: float = _DEFAULT.shrinkage,
        whiten: bool = True,
    ) -> None:
        self.k = k
        self.own_edges = own_edges
        self.gamma = gamma
        self.alpha = alpha
        self.iterations = iterations
        self.tolerance = tolerance
        self.balance = balance
        self.probe_share = probe_share
        self.refits = refits
        self.shrinkage = shrinkage
        self.whiten = whiten

    @one_blas_thread()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Label the rows of `X` where `y` is -1. `groups` names the recording that each row is a chunk of."""
        settings = validated(Spreading, {name: getattr(self, name) for name in Spreading.model_fields})
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_consistent_length(X, groups)
        # NumPy turns a list of names and -1 into text throughout.
        known = y.astype(str) != "-1" if y.dtype.kind in "OU" else y != -1
        if not known.any():
            raise InputError("every label is -1, so there is nothing to spread")
        check_classification_targets(y[known])
        labels = np.full(len(y), -1)
        self.classes_, labels[known] = np.unique(y[known], return_inverse=True)
        ids = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        rows = np.random.default_rng(0).permutation(len(X))[:_WHITENING_ROWS]
        self.projection_ = neighbour_whitening(X[rows], ids[rows]) if self.whiten else unit
        graph = Graph(self.projection_(X), ids, settings)
        fit = graph.fit(labels, len(self.classes_))
        scores = fit.scores * graph.reached(labels)[:, None]
        scores[known] = one_hot(labels[known], len(self.classes_))
        self.classifier_, self.label_distributions_, self.transduction_ = fit.classifier, scores, self._named(scores)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) probabilities of new rows, from the fitted head and the nearest fitted rows."""
        check_is_fitted(self)
        return self.classifier_(self.projection_(validate_data(self, X, dtype=np.float32, reset=False)))

    def predict(self, X: Any) -> np.ndarray:
        """The labels of new rows."""
        return self._named(self.predict_proba(X))

    def _named(self, scores: np.ndarray) -> np.ndarray:
        names, found = self.classes_[scores.argmax(axis=1)], scores.any(axis=1)
        if found.all():
            return names
        return np.where(found, names if names.dtype.kind in "if" else names.astype(object), -1)
