"""Fitting the saved timbre classifier, and the out-of-fold probabilities that SSA learns from."""

import numpy as np
from scipy.linalg import solve

from naghma.catalog.splits import group_folds
from naghma.classify.pooling import pooled
from naghma.classify.probe import label_weights
from naghma.classify.scores import one_hot
from naghma.classify.whitening import unit
from naghma.models.familiarity import Acquaintance
from naghma.models.networks import Network
from naghma.models.timbre import FreeEncoder, KernelHead, TimbreClassifier, gaussian_kernel, kernel_probabilities
from naghma.settings.sections import Settings
from naghma.training.corpus import Corpus
from naghma.training.folds import FOLDS
from naghma.training.method import Fitted
from naghma.training.roles import STACKING, roles
from naghma.training.sample import draw_chunks, read_sample

_LANDMARKS = 2000
_RIDGE = 0.02


def fit_timbre_classifier(
    corpus: Corpus, settings: Settings, networks: list[Network], free: FreeEncoder, targets: np.ndarray
) -> Fitted:
    """`targets` is (chunks,): each one's given or trusted propagated class, or -1."""
    rng = np.random.default_rng(settings.seed)
    sample = read_sample(corpus, draw_chunks(corpus, settings.train_encoder.sample_s, rng, labels=targets), settings)
    labels, groups = targets[sample.chunks][sample.chunk_of], corpus.recordings["group"].to_numpy()
    vectors, recordings = free(sample.windows), np.unique(sample.recording_of)
    means = unit(pooled(vectors, sample.recording_of, len(groups), sample.windows.weights)[recordings])
    acquaintance = Acquaintance.of(means, groups[recordings], rng)

    if settings.train_ssa.view_share:
        folds = group_folds(labels, groups[sample.recording_of], FOLDS, rng)
        head, unseen = _fit_head(vectors, labels, sample.recording_of, folds, len(corpus.classes), rng)
        known, unseen = unseen.any(axis=1), unseen[:, None].repeat(len(networks), axis=1)
    else:
        head, known = None, (roles(corpus, settings) == STACKING)[sample.recording_of]
        unseen = np.zeros((len(labels), len(networks), len(corpus.classes)), np.float32)
        if known.any():
            unseen[known] = np.stack([network.hear(sample.windows.frames[known])[1] for network in networks], axis=1)
    # SSA and the calibration take a recording's windows to be of its one class, which timed labels may not all be.
    given = corpus.recordings["label"].to_numpy()[sample.recording_of]
    known = known & ((given < 0) | (labels == given))
    rows, starts = np.unique(sample.recording_of[known], return_index=True)
    out_of_fold = dict(zip(rows.tolist(), np.split(unseen[known], starts[1:]), strict=False))
    return Fitted(TimbreClassifier(settings, networks, free, head, acquaintance), out_of_fold)


def _fit_head(
    vectors: np.ndarray,
    labels: np.ndarray,
    owners: np.ndarray,
    folds: np.ndarray,
    classes: int,
    rng: np.random.Generator,
) -> tuple[KernelHead, np.ndarray]:
    """Kernel ridge regression on landmarks, and each window's probabilities from the fit that left out its fold."""
    weights = label_weights(labels, owners, by_class=0.5)
    chosen = rng.choice(
        len(vectors), min(_LANDMARKS, len(vectors)), replace=False, p=weights / weights.sum(dtype=float)
    )
    landmarks, roots = vectors[chosen], np.sqrt(weights)[:, None]
    kernel, targets = gaussian_kernel(vectors, landmarks), one_hot(labels, classes) - np.float32(1 / classes)
    penalty = _RIDGE * (kernel[chosen] + 1e-3 * np.eye(len(chosen)))

    def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = (kernel[rows] * roots[rows]).astype(float)
        return inputs.T @ inputs, inputs.T @ (targets[rows] * roots[rows])

    parts = {fold: moments(folds == fold) for fold in np.unique(folds)}
    gram, product = (sum(own) for own in zip(*parts.values(), strict=True))
    unseen = np.zeros_like(targets)
    for fold, (own_gram, own_product) in parts.items() if len(parts) > 1 else ():
        slopes = solve(gram - own_gram + penalty, product - own_product, assume_a="pos")
        unseen[folds == fold] = kernel_probabilities(kernel[folds == fold] @ slopes.astype(np.float32))
    return KernelHead(landmarks, solve(gram + penalty, product, assume_a="pos").astype(np.float32)), unseen
