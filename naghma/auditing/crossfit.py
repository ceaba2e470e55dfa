"""Class probabilities for labelled recordings, each from a model that never saw the labels of its group.

The model of a fold is a kernel ridge regression for each view, then a linear discriminant over its outputs (ridge
regression alone says which class is nearest, but not how far off the others are), then one weight for each of these.
It is fitted twice, the second time with each doubtful label replaced by what it probably should be. All of that
happens inside the fold, on leave-group-out predictions, so a wrong label cannot come back to vouch for itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.preprocessing import normalize

from naghma.auditing.kernel import Kernel, group_inverse, without
from naghma.auditing.noise import PRIOR_RATE, confusions, fit_noise, noise_matrix, posterior
from naghma.progress import track

_SHRINKAGE = 0.2
_BATCH = 4096
# Ridge outputs lie between 0 and 1; this brings them to the scale of the discriminant's log-odds.
_RIDGE_SCALE = 8
# Gaussian tails make an odd recording look surely mislabelled. This share of the verdict is left to each view's ridge
# outputs and class centres, which are never very sure, and are surest of a typical recording of an unlike class.
_CAUTION = 0.1
_CAUTIOUS_SCALE = 5
# How firmly the views are held to equal weights. A few hundred labels can show that one is useless, but no more.
_EQUALITY = 300


@dataclass(frozen=True)
class _Model:
    duals: list[np.ndarray]
    """For each view, (references, classes) weights that turn its kernel into ridge outputs."""
    heads: list[tuple[np.ndarray, np.ndarray]]
    """For each view, its `_discriminant`."""
    trust: np.ndarray
    """The weight of each row of `_evidence`."""

    def predict(self, kernels: list[np.ndarray], cosines: list[np.ndarray], log_prior: np.ndarray) -> np.ndarray:
        """From each view's (recordings, references) kernel and (recordings, classes) cosines to the class centres."""
        outputs = [kernel @ dual for kernel, dual in zip(kernels, self.duals, strict=True)]
        bold = softmax(np.tensordot(self.trust, _evidence(outputs, self.heads), 1) + log_prior, axis=1)
        cautious = softmax(_CAUTIOUS_SCALE * np.add(outputs, cosines, dtype=float), axis=2).mean(axis=0)
        return (1 - _CAUTION) * bold + _CAUTION * cautious


def fold_count(recordings: int) -> int:
    """Many folds where they are cheap, since a small catalogue can least spare the labels that a fold hides."""
    return int(np.clip(15_000 // max(recordings, 1), 8, 40))


def choose_references(labels: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `most` sorted rows, drawn from the classes in turn so that the rare ones stay whole."""
    order = np.lexsort((rng.random(len(labels)), labels))
    turn = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:most]])


def held_out_probabilities(
    views: list[np.ndarray], labels: np.ndarray, groups: np.ndarray, folds: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """(recordings, classes), from the `references` (rows) outside each recording's fold.

    `labels`, `groups` and `folds` are (recordings,) integers from 0, and no group spans two folds. A class with no
    reference outside the fold gets zero, and so does every class where there are fewer than two to choose from.
    """
    kernels = [Kernel(view[references]) for view in views]
    precisions = [kernel.precision() for kernel in kernels]
    probabilities = np.zeros((len(labels), labels.max() + 1))
    for fold in track(np.unique(folds), "Auditing labels"):
        hidden = folds[references] == fold
        known = references[~hidden]
        classes, known_labels = np.unique(labels[known], return_inverse=True)
        if len(classes) < 2:
            continue
        model = _fit([without(whole, hidden) for whole in precisions], known_labels, groups[known])
        # From the whole catalogue, as the references make rare classes look common.
        log_prior = np.log(np.bincount(labels[folds != fold])[classes])
        centres = [normalize(np.eye(len(classes))[known_labels].T @ view[known]) for view in views]
        rows = np.flatnonzero(folds == fold)
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
            against = [kernel(view[batch])[:, ~hidden] for kernel, view in zip(kernels, views, strict=True)]
            cosines = [view[batch] @ own.T for view, own in zip(views, centres, strict=True)]
            probabilities[np.ix_(batch, classes)] = model.predict(against, cosines, log_prior)
    return probabilities


def _fit(precisions: list[np.ndarray], labels: np.ndarray, groups: np.ndarray) -> _Model:
    inverses = [group_inverse(precision, groups) for precision in precisions]
    one_hot, log_prior = np.eye(labels.max() + 1), np.log(np.bincount(labels))

    def regress(targets: np.ndarray) -> tuple[list[np.ndarray], list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
        duals = [precision @ targets.astype(np.float32) for precision in precisions]
        outputs = [targets - inverse @ dual for inverse, dual in zip(inverses, duals, strict=True)]
        heads = [_discriminant(output, targets) for output in outputs]
        return duals, heads, _evidence(outputs, heads)

    *_, evidence = regress(one_hot[labels])
    # Starting from even noise, a mistake made again and again would be learnt as overlap between two classes.
    noise = noise_matrix(confusions(one_hot[evidence.sum(axis=0).argmax(axis=1)], labels), 2 * PRIOR_RATE)
    trust = _calibrate(evidence, log_prior, noise.T[labels])
    probabilities = softmax(np.tensordot(trust, evidence, 1) + log_prior, axis=1)
    likelihood = fit_noise(probabilities, labels).T[labels]
    duals, heads, evidence = regress(posterior(probabilities, likelihood))
    return _Model(duals, heads, _calibrate(evidence, log_prior, likelihood))


def _evidence(outputs: list[np.ndarray], heads: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """(2 * views, recordings, classes) log-likelihoods: each view's ridge outputs, then each view's discriminant."""
    discriminants = [output @ matrix + offset for output, (matrix, offset) in zip(outputs, heads, strict=True)]
    return np.stack([_RIDGE_SCALE * output for output in outputs] + discriminants)


def _discriminant(outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and offset that turn `outputs` into log-likelihoods, for Gaussian classes of one covariance."""
    sizes = targets.sum(axis=0) + 1e-6
    means = targets.T @ outputs / sizes[:, None]
    within = (outputs.T @ outputs - (means.T * sizes) @ means) / len(outputs)
    within += (_SHRINKAGE * np.trace(within) / len(within) + 1e-4) * np.eye(len(within))
    matrix = np.linalg.solve(within, means.T)
    return matrix, -0.5 * (means.T * matrix).sum(axis=0)


def _calibrate(evidence: np.ndarray, log_prior: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """The weights of (heads, recordings, classes) `evidence` under which the noisy labels are likeliest."""
    flat, views = evidence.reshape(len(evidence), -1), len(evidence) // 2
    # The first term keeps the weights finite when the classes do not overlap at all.
    penalty = np.eye(2 * views) + _EQUALITY * np.kron(np.eye(2), np.eye(views) - 1 / views)

    def loss(trust: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax((trust @ flat).reshape(likelihood.shape) + log_prior, axis=1)
        joint = probabilities * likelihood
        explained = joint.sum(axis=1, keepdims=True)
        value = trust @ penalty @ trust - np.log(explained).sum()
        return value, 2 * penalty @ trust + flat @ (probabilities - joint / explained).ravel()

    start = np.full(2 * views, 0.4 / views)
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(start), tol=1e-5).x
