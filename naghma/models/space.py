"""From several views of a sound to the one vector in which labels spread."""

from dataclasses import dataclass

import numpy as np

from naghma.classify.pieces import in_pieces
from naghma.classify.whitening import Projection, neighbour_whitening, unit, whitening
from naghma.features.windows import Windows, spectral_view
from naghma.models.networks import Network
from naghma.models.tensors import Tensors, nest, unnest

Views = dict[str, np.ndarray]
"""(rows, dimensions) arrays by name."""

_DIMENSIONS = 256


@dataclass(frozen=True)
class _Treatment:
    dimensions: int
    power: float
    standardise: bool
    weight: float


_NETWORK = _Treatment(128, power=0.3, standardise=False, weight=1.0)
_TREATMENTS = {
    "spectral": _Treatment(128, power=0.4, standardise=True, weight=0.3),
    "pretrained": _Treatment(256, power=0.6, standardise=True, weight=0.9),
    "primer": _NETWORK,
    "self_supervised": _NETWORK,
    "learned": _NETWORK,
}


def label_free_views(windows: Windows, networks: dict[str, Network]) -> Views:
    """The views of each window that owe nothing to its archive's labels, with one for each of `networks`."""
    views = {"spectral": in_pieces(lambda rows: spectral_view(windows.frames[rows]), len(windows.frames), size=64)}
    if windows.pretrained.shape[1]:
        views["pretrained"] = windows.pretrained.astype(np.float32)
    return views | {name: network.hear(windows.frames)[0] for name, network in networks.items()}


def view_whitening(name: str, vectors: np.ndarray) -> Projection:
    """The whitening that suits the view `name`, fitted to `vectors`."""
    treatment = _TREATMENTS[name]
    return whitening(vectors, dimensions=treatment.dimensions, power=treatment.power, standardise=treatment.standardise)


def side_by_side(views: Views) -> np.ndarray:
    """Views joined into one, each at its weight."""
    weights = {name: np.float32(treatment.weight) for name, treatment in _TREATMENTS.items()}
    # The primer and the network that starts from it err together, so some other view has to weigh as much as one.
    if "primer" in views and "pretrained" not in views:
        weights["spectral"] = weights["pretrained"]
    return unit(np.hstack([weights[name] * views[name] for name in sorted(views)]))


def projected(views: Views, projection: Projection) -> np.ndarray:
    """`projection` of `side_by_side(views)`, which for a whole archive would be too large to hold."""

    def project(rows: slice) -> np.ndarray:
        return projection(side_by_side({name: view[rows] for name, view in views.items()}))

    return in_pieces(project, max(map(len, views.values())))


def joint_whitening(views: Views, owners: np.ndarray) -> Projection:
    """What takes `side_by_side(views)` to the vectors of the graph."""
    return neighbour_whitening(side_by_side(views), owners, dimensions=_DIMENSIONS)


@dataclass(frozen=True)
class Space:
    """The whitening of each label-free view, and of all of them together."""

    views: dict[str, Projection]
    joint: Projection

    @classmethod
    def fit(cls, views: Views, owners: np.ndarray, kept: dict[str, Projection]) -> "Space":
        """`kept` holds the whitenings that were fitted before, of views that have not changed since."""
        projections = {name: kept.get(name) or view_whitening(name, view) for name, view in views.items()}
        whitened = {name: projections[name](view) for name, view in views.items()}
        return cls(projections, joint_whitening(whitened, owners))

    def whiten(self, views: Views) -> Views:
        return {name: projection(views[name]) for name, projection in self.views.items()}

    def join(self, whitened: Views) -> np.ndarray:
        return projected(whitened, self.joint)

    def tensors(self) -> Tensors:
        return nest({name: vars(projection) for name, projection in (self.views | {"joint": self.joint}).items()})

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Space":
        projections = {name: Projection(**arrays) for name, arrays in unnest(tensors).items()}
        joint = projections.pop("joint")
        return cls(projections, joint)
