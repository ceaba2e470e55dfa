"""The saved model's files: `model.json` for names and settings, and safetensors for numbers. Opening runs no code.

The weights' file is named by its content key, so replacing `model.json` switches to a newer model atomically.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from naghma.catalog.headings import TASKS
from naghma.classify.calibration import Calibration
from naghma.classify.classifier import Classifier
from naghma.classify.combination import Combination
from naghma.classify.head import Head
from naghma.classify.presence import PresenceHead
from naghma.classify.presence_calibration import PresenceCalibration
from naghma.embed.fitting import embedder_from_tensors
from naghma.errors import DownloadError, ModelError
from naghma.features.pretrained import folder_key, load_pretrained
from naghma.model.migrations import MIGRATIONS
from naghma.model.predictor import Model
from naghma.papers.ssa import Aggregator, Stacker
from naghma.papers.supervised import networks_from_tensors, networks_tensors
from naghma.settings.merging import validated
from naghma.settings.sections import Settings
from naghma.store import content_key, write_json
from naghma.tensors import Tensors, arrays_of, nest, save_tensors, unnest

FORMAT = 3
_ABOUT, _WEIGHTS = "model.json", "weights-{:.8}.safetensors"
_SAVED_SETTINGS = {"seed", "task", "features", "train_encoder", "propagate", "train_ssa"}


def save_model(model: Model, folder: Path) -> None:
    """Write into `folder`, which exists."""
    classifier = model.classifier
    parts = {
        "embedder": model.embedder.tensors(),
        "combination": model.combination.tensors(),
        "head": arrays_of(classifier.head),
        "chunk_head": arrays_of(classifier.chunk_head) if classifier.chunk_head else {},
        "graph": {"references": classifier.references, "diffused": classifier.diffused},
        "calibration": model.calibration.tensors(),
        "networks": networks_tensors(model.networks),
        "ssa": nest({str(length): vars(stacker) for length, stacker in model.aggregator.chosen.items() if stacker}),
    }
    weights = folder / _WEIGHTS.format("")
    save_tensors(nest(parts), weights)
    key = content_key(weights)
    weights.rename(folder / _WEIGHTS.format(key))
    about = {
        "format": FORMAT,
        "classes": model.classes,
        "weights_key": key,
        "lengths": sorted(model.aggregator.chosen),
        "labels_speech": model.keeps_speech,
        "labels_applause": model.keeps_applause,
        "pretrained_key": model.pretrained_key,
        "settings": model.settings.model_dump(mode="json", include=_SAVED_SETTINGS),
    }
    write_json(folder / _ABOUT, about)


def gather_models(folders: Mapping[str, Path], into: Path) -> None:
    """Move the saved models in `folders`, which are by task, to `into`. Several go in a subfolder each.

    A task that had nothing to learn from has no folder, and is passed over.
    """
    saved = {task: folder for task, folder in folders.items() if folder.is_dir()}
    if saved and len(folders) > 1:
        write_json(into / _ABOUT, {"format": FORMAT, "tasks": list(saved)})
    for task, folder in saved.items():
        folder.rename(into / task if len(folders) > 1 else into)


def load_models(folder: Path) -> dict[str, Model]:
    """`load_model` for each task that `folder` holds."""
    try:
        listed = json.loads((folder / _ABOUT).read_bytes())["tasks"]
        folders = [folder / task for task in TASKS if task in listed]
    except (OSError, KeyError, TypeError, ValueError):
        folders = []
    return {model.settings.task: model for model in map(load_model, folders or [folder])}


def load_model(folder: Path) -> Model:
    """Open a saved model, and the pretrained encoders that it needs."""
    model = read_model(folder)
    features = model.settings.features
    if features.has_pretrained:
        names = " and ".join(features.pretrained)
        try:
            load_pretrained(features)
        except DownloadError as error:
            # The usual advice, to run without it, is no help to a model that was trained with it.
            needed = f"the pretrained model {names}"
            raise ModelError(f"{folder} needs {needed}, which is not here and cannot be downloaded") from error
        if model.pretrained_key not in ("", folder_key(features.pretrained)):
            raise ModelError(
                f"{names} has changed since {folder} was trained through it; "
                "put the earlier pretrained model back, or label the archive again"
            )
    return model


def read_model(folder: Path) -> Model:
    """Open a saved model of any format. Its files are left as they are."""
    if not (folder / _ABOUT).is_file():
        hint = f"; try {folder / 'model'}" if (folder / "model" / _ABOUT).is_file() else ""
        raise ModelError(f"{folder} is not a saved model, as it has no {_ABOUT}{hint}")
    try:
        about = json.loads((folder / _ABOUT).read_bytes())
        if about["format"] > FORMAT:
            raise ModelError(
                f"{folder} is a model of format {about['format']}, from a newer naghma; upgrade to open it"
            )
        weights = folder / _WEIGHTS.format(about["weights_key"])
        if content_key(weights) != about["weights_key"]:
            raise ModelError(f"{weights} is damaged: it is not the file that was saved")
        # A model from elsewhere must not make this machine connect to a scheduler, which could run code here.
        about["settings"]["features"]["cluster"] = ""
        tensors = load_file(weights)
        for number in range(about["format"], FORMAT):
            about, tensors = MIGRATIONS[number](about, tensors)
        return _assembled(about, unnest(tensors))
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ModelError(f"the model in {folder} is damaged ({cause})") from error


def _assembled(about: dict[str, Any], parts: dict[str, Tensors]) -> Model:
    settings, classes = validated(Settings, about["settings"]), [str(name) for name in about["classes"]]
    lists = settings.task == "ensemble"
    head = (PresenceHead if lists else Head)(**parts["head"])
    chunk_head = Head(**parts["chunk_head"]) if "chunk_head" in parts else None
    if len(classes) != len(head.bias):
        raise ValueError(f"it names {len(classes)} classes, and its weights have {len(head.bias)}")
    references, diffused = (np.asarray(parts["graph"][name], np.float32) for name in ("references", "diffused"))
    stackers = {int(length): Stacker(**own) for length, own in unnest(parts.get("ssa", {})).items()}
    return Model(
        classes=classes,
        settings=settings,
        embedder=embedder_from_tensors(parts["embedder"], settings),
        combination=Combination.from_tensors(parts["combination"]),
        classifier=Classifier(head, references, diffused, settings.propagate, chunk_head),
        calibration=(PresenceCalibration if lists else Calibration).from_tensors(parts["calibration"]),
        keeps_speech=about["labels_speech"],
        keeps_applause=about.get("labels_applause", True),  # Formats 1 and 2 gave applause a class like any sound.
        pretrained_key=about["pretrained_key"],
        networks=networks_from_tensors(parts.get("networks", {}), settings),
        aggregator=Aggregator({length: stackers.get(length) for length in about["lengths"]}),
    )
