"""The pretrained view: the mean and spread of a Hugging Face audio encoder's early layers over one slice."""

import json
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch
from safetensors import SafetensorError, safe_open
from torch.nn.functional import adaptive_max_pool1d

from naghma.errors import DownloadError, SettingsError
from naghma.features.whisper import Whisper, whisper_key
from naghma.hardware import device, fast_dtype
from naghma.store import steady_key, value_key

PRETRAINED_RATE = 16_000
_MODEL_SUFFIXES = (".safetensors", ".bin", ".json")
_WITHOUT = "to run without it, set features.pretrained=none"

Encoder = Callable[[torch.Tensor], list[torch.Tensor]]
"""From (slices, 16000) samples to each layer's (slices, frames, width) output."""


class PretrainedView:
    """Hears each slice alone and at one level, so that a stream and a file give the same vectors."""

    def __init__(self, name: str, layers: int) -> None:
        try:
            self._encoder = _encoder(name, layers)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise DownloadError(f"the pretrained model {name} could not be had ({cause}); {_WITHOUT}") from error

    @torch.inference_mode()
    def __call__(self, slices: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """From (slices, 16000) samples, of which the first `lengths` are real, to (slices, dimensions) float16."""
        samples = torch.from_numpy(slices)
        states, statistics = self._encoder(samples), []
        sizes = {state.shape[1] for state in states}
        weights = {frames: _sounding(samples, torch.from_numpy(lengths), frames).to(device()) for frames in sizes}
        for state in states:
            state, own = state.float(), weights[state.shape[1]]
            mean = own @ state
            statistics += [mean, (own @ (state - mean).square_()).sqrt_()]
        return torch.cat(statistics, dim=2)[:, 0].half().cpu().numpy()


def pretrained_view(name: str, layers: int) -> PretrainedView:
    """The view, loaded once a process, and again if it is a folder whose model has been replaced."""
    return _loaded(name, layers, folder_key(name))


def folder_key(name: str) -> str:
    """The identity of the weights and configuration in the folder `name`; empty for a model of the hub."""
    files = [path for path in Path(name).glob("[!.]*") if path.suffix in _MODEL_SUFFIXES and path.is_file()]
    return value_key({path.name: steady_key(path) for path in files}) if files else ""


@lru_cache(2)
def _loaded(name: str, layers: int, key: str) -> PretrainedView:
    return PretrainedView(name, layers)


def _encoder(name: str, layers: int) -> Encoder:
    """A Whisper that is already here is read without `transformers`, and only as far as it is needed."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    about, weights = _on_disk(name, "config.json"), _on_disk(name, "model.safetensors")
    if about and weights and (config := json.loads(about.read_bytes())).get("model_type") == "whisper":
        with safe_open(weights, "pt") as file:
            return _whisper(file.keys(), file.get_tensor, config, layers)

    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # A model that is already here is used without asking the hub, so that runs repeat and work offline.
    options = {"local_files_only": bool(weights or _on_disk(name, "pytorch_model.bin")), "trust_remote_code": False}
    model = transformers.AutoModel.from_pretrained(name, **options)
    if model.config.model_type == "whisper":
        tensors = model.state_dict()
        return _whisper(list(tensors), tensors.get, model.config.to_dict(), layers)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name, **options)
    if getattr(extractor, "sampling_rate", None) is None:
        raise SettingsError(f"features.pretrained: {name} is not an audio encoder")
    return _any_encoder(model, extractor, layers)


def _whisper(names: list[str], read: Callable[[str], torch.Tensor], config: dict[str, Any], layers: int) -> Encoder:
    weights = {key: read(name).to(device(), fast_dtype()) for name in names if (key := whisper_key(name, layers))}
    if "conv1.weight" not in weights:
        raise ValueError("its weights hold no encoder")
    return Whisper(weights, layers=min(layers, config["encoder_layers"]), heads=config["encoder_attention_heads"])


def _any_encoder(model: Any, extractor: Any, layers: int) -> Encoder:
    if isinstance(getattr(getattr(model, "encoder", None), "layers", None), torch.nn.ModuleList):
        model.encoder.layers = model.encoder.layers[: max(layers, 1)]
    model, rate = model.eval().to(device(), fast_dtype()), extractor.sampling_rate

    def states(samples: torch.Tensor) -> list[torch.Tensor]:
        resampled = [soxr.resample(own, PRETRAINED_RATE, rate) for own in samples.numpy()]
        inputs = extractor(resampled, sampling_rate=rate, return_tensors="pt").to(device(), fast_dtype())
        found = model(**inputs, output_hidden_states=True).hidden_states[: layers + 1]
        return [state.flatten(1, -2) for state in found]

    return states


def _on_disk(name: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = Path(name, file) if Path(name).is_dir() else try_to_load_from_cache(name, file)
    return Path(found) if isinstance(found, str | Path) and Path(found).is_file() else None


def _sounding(samples: torch.Tensor, lengths: torch.Tensor, frames: int) -> torch.Tensor:
    """(slices, 1, frames) weights that sum to 1, and fade out from 20 to 40 dB below a slice's loudest moment."""
    bels = samples.square().unflatten(1, (100, -1)).mean(2).add_(1e-20).log10_()
    bels = adaptive_max_pool1d((bels - bels.amax(1, keepdim=True))[:, None], frames)
    real = torch.arange(frames) * (PRETRAINED_RATE / frames) < lengths[:, None, None]
    weights = ((bels + 4) / 2).clamp_(0, 1) * real + 1e-6
    return weights / weights.sum(2, keepdim=True)
