"""The saved timbre classifier: the trained networks, and a kernel classifier on the label-free views."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from naghma.classify.scores import shares
from naghma.classify.threads import one_blas_thread
from naghma.classify.whitening import unit
from naghma.features.activity import by_window
from naghma.features.stored import Features
from naghma.features.windows import Windows, chroma_tonic, read_windows
from naghma.models.classifier import Heard
from naghma.models.familiarity import Acquaintance
from naghma.models.networks import Network
from naghma.models.space import Space, label_free_views, side_by_side
from naghma.models.tensors import Tensors, nest, unnest
from naghma.settings.sections import Settings

_BATCH_S = 600
_KERNEL_SHARPNESS = 1.0
_KERNEL_GAIN = 12.0


@dataclass(frozen=True)
class FreeEncoder:
    """From windows to vectors, by nothing that has seen a label."""

    space: Space
    networks: dict[str, Network]
    """By the name of the view that each gives."""

    def __call__(self, windows: Windows) -> np.ndarray:
        """(windows, dimensions) unit vectors: the graph's, and beside them the detail that those leave out."""
        whitened = self.space.whiten(label_free_views(windows, self.networks))
        return unit(np.hstack([self.space.join(whitened), side_by_side(whitened)]))

    def tensors(self) -> Tensors:
        return nest({"space": self.space.tensors()} | {name: own.tensors() for name, own in self.networks.items()})

    @classmethod
    def from_tensors(cls, tensors: Tensors, settings: Settings) -> "FreeEncoder":
        parts = unnest(tensors)
        space = Space.from_tensors(parts.pop("space"))
        return cls(space, {name: Network.from_tensors(own, settings) for name, own in parts.items()})


@dataclass(frozen=True)
class KernelHead:
    landmarks: np.ndarray
    """(landmarks, dimensions) unit vectors."""
    weights: np.ndarray
    """(landmarks, classes)"""

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities."""
        return kernel_probabilities(gaussian_kernel(vectors, self.landmarks) @ self.weights)


def gaussian_kernel(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """(rows, landmarks) between unit vectors."""
    return np.exp(_KERNEL_SHARPNESS * (vectors @ landmarks.T - 1))


def kernel_probabilities(regressions: np.ndarray) -> np.ndarray:
    return softmax(_KERNEL_GAIN * regressions, axis=1)


@dataclass(frozen=True)
class TimbreClassifier:
    settings: Settings
    networks: list[Network]
    free: FreeEncoder
    head: KernelHead | None
    acquaintance: Acquaintance

    # NumPy and PyTorch take turns here, and the idle threads of each would spin on the cores that the other needs.
    @one_blas_thread()
    def hear(self, features: Features, music: np.ndarray, tonic_hz: float = np.nan) -> Heard:
        """Score one recording, some minutes at a time."""
        window_s, own = self.settings.window_s, self.settings.features
        tonic_hz = chroma_tonic(features, tonic_hz, own)
        heard = by_window(music, window_s).sum(axis=1)
        scores = np.zeros((len(heard), len(self.networks), self.networks[0].output.out_features), np.float32)
        rows, weights, total = np.flatnonzero(heard), np.zeros(len(heard)), np.zeros(1, np.float32)
        for batch in np.array_split(rows, min(len(rows) * window_s // _BATCH_S + 1, len(rows))):
            windows = read_windows(features, music, batch * window_s, own, window_s=window_s, tonic_hz=tonic_hz)
            vectors = self.free(windows)
            scores[batch] = self._probabilities(windows, vectors)
            # A fading tail says little. The papers' recipes, which have no head, count every window the same.
            weights[batch] = windows.weights if self.head else 1
            total = total + windows.weights @ vectors
        return Heard(scores, weights, self.acquaintance.familiarity(unit(total)), tonic_hz=tonic_hz)

    def _probabilities(self, windows: Windows, vectors: np.ndarray) -> np.ndarray:
        scores = np.stack([network.hear(windows.frames)[1] for network in self.networks], axis=1)
        if self.head is None:
            return scores
        share = self.settings.train_ssa.view_share
        return shares(scores ** (1 - share) * self.head(vectors)[:, None] ** share)

    def tensors(self) -> Tensors:
        return nest(
            {
                "networks": networks_tensors(self.networks),
                "free": self.free.tensors(),
                "head": vars(self.head) if self.head else {},
                "acquaintance": vars(self.acquaintance),
            }
        )

    @classmethod
    def from_tensors(cls, tensors: Tensors, settings: Settings) -> "TimbreClassifier":
        parts = unnest(tensors)
        return cls(
            settings,
            networks_from_tensors(parts["networks"], settings),
            FreeEncoder.from_tensors(parts["free"], settings),
            KernelHead(**parts["head"]) if "head" in parts else None,
            Acquaintance(**parts["acquaintance"]),
        )


def networks_tensors(networks: list[Network]) -> Tensors:
    return nest({str(number): network.tensors() for number, network in enumerate(networks)})


def networks_from_tensors(tensors: Tensors, settings: Settings) -> list[Network]:
    return [Network.from_tensors(own, settings) for own in unnest(tensors).values()]
