"""From each format of the saved model to the next. A migration takes and returns `model.json` and the weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from naghma.classify.calibration import Calibration
from naghma.classify.combination import Combination
from naghma.classify.head import Head
from naghma.classify.novelty import Novelty
from naghma.classify.scores import unit
from naghma.classify.whitening import Projection
from naghma.tensors import Tensors, nest, unnest

Saved = tuple[dict[str, Any], Tensors]


def _from_format_1(about: dict[str, Any], tensors: Tensors) -> Saved:
    """Format 1 had no bundled encoder, no name for its self-supervised network, and no key for a pretrained folder."""
    about["settings"]["train_encoder"]["primer"] = False
    renamed = {name.replace("/free/network/", "/free/self_supervised/"): array for name, array in tensors.items()}
    return about | {"pretrained_key": ""}, renamed


def _from_format_2(about: dict[str, Any], tensors: Tensors) -> Saved:
    """Format 2 had one layout for timbre and one for melody, no graph, and a confidence from the margin alone."""
    old, classes = unnest(tensors), tensors["shape/classes"].item()
    parts = unnest(old["classifier"])
    about["settings"]["features"] |= {"pretrained_as_speech": True, "tracker": "comb"}
    about["settings"]["propagate"]["context"] = 0.0
    if about["settings"]["train_encoder"]["network"] == "cnn_lstm":
        about["settings"]["train_encoder"]["network"] = "cnn_lstm_norm_first"
    if about["settings"]["features"]["kind"] == "pitch":
        # Its SSA never reached a result: a recording was scored as a whole.
        about["lengths"] = []
        combination = Combination({"melody": 1.0}, ()).tensors()
        embedder = parts["encoder"] | {"closes": np.array([True]), "third": np.zeros(1)}
        new = {"embedder": embedder, "combination": combination, "head": parts["whole"]}
        new["chunk_head"] = parts["window"]
    else:
        new = _timbre_from_format_2(parts, classes) | {"ssa": old.get("ssa", {})}
    references = parts["acquaintance"]["known"]
    new["calibration"] = _calibration_from_format_2(about["calibration"], parts["acquaintance"], classes).tensors()
    new["graph"] = {"references": references[:0], "diffused": np.zeros((0, classes), np.float32)}
    return about, nest(new)


def _calibration_from_format_2(curve: list[float], archive: Tensors, classes: int) -> Calibration:
    """`curve` is the margin's slope and intercept. Format 2 kept no examples, so the test of support is disabled."""
    references, nothing = archive["known"], np.zeros((archive["known"].shape[1], classes), np.float32)
    support = np.full((len(references), classes), 1e30, np.float32)
    novelty = Novelty(references, archive["closeness"], support, np.zeros(len(references), int))
    head = Head(nothing, nothing[0])
    return Calibration((head,), head, novelty, np.array([0, 0, *curve]), np.ones(1))


def _timbre_from_format_2(parts: dict[str, Tensors], classes: int) -> dict[str, Tensors]:
    """Its head was a kernel regression on the jointly whitened embeddings, beside the same before that whitening."""
    networks = unnest(parts["free"])
    whitenings = unnest(networks.pop("space"))
    joint = Projection(**whitenings.pop("joint"))
    fixed = {"spectral": 0.9 if "primer" in whitenings and "pretrained" not in whitenings else 0.3, "pretrained": 0.9}
    weights = unit(np.array([fixed.get(name, 1.0) for name in whitenings])).tolist()
    combination = Combination(
        dict(zip(whitenings, weights, strict=True)), (joint, Projection.identity(len(joint.mean)))
    )
    head = {"weights": np.zeros((sum(joint.axes.shape), classes), np.float32), "bias": np.zeros(classes, np.float32)}
    if "head" in parts:
        head |= {"weights": 12 * parts["head"]["weights"], "landmarks": parts["head"]["landmarks"]}
    return {
        "embedder": nest({"networks": nest(networks), "whitenings": nest(whitenings)}),
        "combination": combination.tensors(),
        "head": head,
        "networks": parts["networks"],
    }


MIGRATIONS: dict[int, Callable[[dict[str, Any], Tensors], Saved]] = {1: _from_format_1, 2: _from_format_2}
"""By the format that each starts from."""
