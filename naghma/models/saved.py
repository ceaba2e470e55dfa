"""The saved model: `model.json` for names and settings, a safetensors file for numbers. Opening it runs no code.

The weights are named after their content, so a newer model can be put over an older with no moment between the two.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import expit

from naghma.classify.scores import margin
from naghma.errors import DownloadError, ModelError
from naghma.features.activity import activity
from naghma.features.pretrained import folder_key, load_pretrained
from naghma.features.stored import Features
from naghma.models.classifier import Classifier, Heard
from naghma.models.melody import MelodyClassifier
from naghma.models.ssa import Aggregator, Stacker
from naghma.models.tensors import Tensors, nest, save_tensors, unnest
from naghma.models.timbre import TimbreClassifier
from naghma.settings.merging import validated
from naghma.settings.sections import Settings
from naghma.store import content_key, write_json

FORMAT = 2
_ABOUT, _WEIGHTS = "model.json", "weights-{:.8}.safetensors"
_SAVED_SETTINGS = {"seed", "task", "features", "train_encoder", "propagate", "train_ssa"}
# A recording that is stranger than all but this share of the training recordings loses confidence in proportion.
_STRANGE = 0.05


@dataclass(frozen=True)
class Opinion:
    """What the model makes of one recording that has music."""

    heard: Heard
    scores: np.ndarray
    """(classes,)"""
    confidence: float


@dataclass(frozen=True)
class Model:
    classes: list[str]
    settings: Settings
    classifier: Classifier
    aggregator: Aggregator
    calibration: np.ndarray
    """The slope and intercept that turn `margin` into the log-odds of being right."""
    labels_speech: bool
    """Whether speech is one of the classes, and so is not set aside."""
    pretrained_key: str
    """The identity of the pretrained encoder that it was trained through, if that was a folder; otherwise empty."""

    def activity(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """(slices,) masks of music and of speech, as in training."""
        sounding, speech = activity(features)
        speech &= not self.labels_speech
        return sounding & ~speech, speech

    def judge(self, features: Features, music: np.ndarray) -> Opinion:
        heard = self.classifier.hear(features, music)
        rows = heard.windows.any(axis=(1, 2))
        return self.opinion(heard, heard.windows[rows], heard.weights[rows])

    def opinion(self, heard: Heard, windows: np.ndarray, weights: np.ndarray) -> Opinion:
        """The classifier's verdict on the whole if it has one, or else that of the given `windows` of music."""
        scores = self.aggregator(windows, weights) if heard.whole is None else heard.whole
        return Opinion(heard, scores, float(self.confidence(scores[None], heard.familiarity)[0]))

    def confidence(self, scores: np.ndarray, familiarity: float) -> np.ndarray:
        """(rows,) the chance that the best of each row of `scores` is right."""
        slope, intercept = self.calibration
        return expit(slope * margin(scores) + intercept) * min(0.5 + 0.5 * familiarity / _STRANGE, 1)

    def save(self, folder: Path) -> None:
        """Write into `folder`, which exists."""
        stackers = {str(length): vars(stacker) for length, stacker in self.aggregator.chosen.items() if stacker}
        parts = {
            "classifier": self.classifier.tensors(),
            "ssa": nest(stackers),
            # The number of classes, against which the names in the other file are checked.
            "shape": {"classes": np.array([len(self.classes)])},
        }
        weights = folder / _WEIGHTS.format("")
        save_tensors(nest(parts), weights)
        key = content_key(weights)
        weights.rename(folder / _WEIGHTS.format(key))
        about = {
            "format": FORMAT,
            "classes": self.classes,
            "weights_key": key,
            "lengths": sorted(self.aggregator.chosen),
            "calibration": self.calibration.tolist(),
            "labels_speech": self.labels_speech,
            "pretrained_key": self.pretrained_key,
            "settings": self.settings.model_dump(mode="json", include=_SAVED_SETTINGS),
        }
        write_json(folder / _ABOUT, about)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        """Open a saved model, and the pretrained encoder that it listens through."""
        model = cls._read(folder)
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

    @classmethod
    def _read(cls, folder: Path) -> "Model":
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
            about["settings"]["features"].setdefault("pretrained_as_speech", True)
            tensors = load_file(weights)
            if about["format"] == 1:
                about, tensors = _from_format_1(about, tensors)
            settings, parts = validated(Settings, about["settings"]), unnest(tensors)
            classes, count = [str(name) for name in about["classes"]], parts["shape"]["classes"].item()
            if len(classes) != count:
                raise ValueError(f"it names {len(classes)} classes, and its weights have {count}")
            kind = MelodyClassifier if settings.features.kind == "pitch" else TimbreClassifier
            stackers = {int(length): Stacker(**own) for length, own in unnest(parts.get("ssa", {})).items()}
            return cls(
                classes,
                settings,
                kind.from_tensors(parts["classifier"], settings),
                Aggregator({length: stackers.get(length) for length in about["lengths"]}),
                np.array(about["calibration"], float).reshape(2),
                about["labels_speech"],
                about["pretrained_key"],
            )
        except (OSError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            raise ModelError(f"the model in {folder} is damaged ({cause})") from error


def _from_format_1(about: dict[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    """Format 1 had no primer, no name for its one label-free network, and no key for a pretrained folder."""
    about["settings"]["train_encoder"]["primer"] = False
    renamed = {name.replace("/free/network/", "/free/self_supervised/"): array for name, array in tensors.items()}
    return about | {"pretrained_key": ""}, renamed
