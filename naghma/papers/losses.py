"""The losses of the propagation paper. Each is computed in float32, whatever precision the network ran in."""

import numpy as np
import torch
from scipy.special import entr
from torch.nn.functional import cross_entropy, normalize


def weighted_cross_entropy(logits: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """The propagation paper's equations 1 and 2 together. A label of -1 adds nothing."""
    return (cross_entropy(logits.float(), labels, ignore_index=-1, reduction="none") * weights).mean()


def consistency(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Its equation 3: the squared distance between the unit-length embeddings of two copies of each window."""
    return (normalize(first.float()) - normalize(second.float())).square().sum(1).mean()


def pseudo_label_weights(scores: np.ndarray, pseudo: np.ndarray, given: np.ndarray) -> np.ndarray:
    """(nodes,) certainty times inverse class size (Iscen et al., 2019); 0 where `pseudo` is -1.

    Certainty is 1 - entropy / ln(classes) of a row of `scores`, against the greatest; where `given`, it is 1.
    """
    certainty = np.maximum(1 - entr(scores).sum(axis=1) / np.log(scores.shape[1]), 0) * scores.any(axis=1)
    certainty = np.where(given, 1, certainty / max(certainty.max(), 1e-12))
    sizes = np.bincount(pseudo[pseudo >= 0])
    class_weights = sizes.sum() / (np.count_nonzero(sizes) * np.maximum(sizes, 1))
    return np.where(pseudo >= 0, certainty * class_weights[pseudo], 0).astype(np.float32)
