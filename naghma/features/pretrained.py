"""The pretrained view: the mean and spread of a Hugging Face audio encoder's early layers over one slice."""

import os
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.functional import adaptive_max_pool1d, gelu, pad

from naghma.errors import DownloadError, SettingsError
from naghma.features.mel import filter_bank, power_spectra
from naghma.hardware import device, fast_dtype

PRETRAINED_RATE = 16_000
_WHISPER_FFT, _WHISPER_HOP = 400, 160
_WITHOUT = "to run without it, set features.pretrained=none"


class PretrainedView:
    """Hears each slice alone and at one level, so that a stream and a file give the same vectors."""

    def __init__(self, name: str, layers: int) -> None:
        self._layers = layers
        model, self._extractor = _download(name)
        self._whisper = model.config.model_type == "whisper"
        if self._whisper:
            model = model.encoder
            model.layers = model.layers[:layers]
        elif getattr(self._extractor, "sampling_rate", None) is None:
            raise SettingsError(f"features.pretrained: {name} is not an audio encoder")
        elif isinstance(getattr(getattr(model, "encoder", None), "layers", None), torch.nn.ModuleList):
            model.encoder.layers = model.encoder.layers[: max(layers, 1)]
        self._model = model.eval().to(device(), fast_dtype())

    @torch.inference_mode()
    def __call__(self, slices: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """From (slices, 16000) samples, of which the first `lengths` are real, to (slices, dimensions) float16."""
        samples = torch.from_numpy(slices)
        states = self._whisper_states(samples) if self._whisper else self._any_states(slices)
        statistics = []
        for state in states:
            weights = _sounding(samples, torch.from_numpy(lengths), state.shape[1]).to(device())
            state = state.float()
            mean = weights @ state
            statistics += [mean, (weights @ (state - mean).square_()).sqrt_()]
        return torch.cat(statistics, dim=2)[:, 0].half().cpu().numpy()

    def _whisper_states(self, samples: torch.Tensor) -> list[torch.Tensor]:
        """Whisper's own forward pass insists on 30 s, which would be thirty times the work."""
        encoder = self._model
        frames = pad(samples, (_WHISPER_FFT // 2,) * 2, "reflect").unfold(1, _WHISPER_FFT, _WHISPER_HOP)[:, :-1]
        bank = filter_bank(PRETRAINED_RATE, _WHISPER_FFT, encoder.config.num_mel_bins, 0.0)
        bels = (power_spectra(frames) @ bank).clamp_(min=1e-12).log10_()
        # Whisper's scaling, with each slice brought to the level of ordinary speech.
        mel = ((bels - bels.amax((1, 2), keepdim=True)).clamp_(min=-8) + 5.2) / 4
        hidden = gelu(encoder.conv2(gelu(encoder.conv1(mel.to(device(), fast_dtype()).mT)))).mT
        states = [hidden]
        hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
        for layer in encoder.layers:
            hidden = layer(hidden, None)
            states.append(hidden)
        return states

    def _any_states(self, slices: np.ndarray) -> list[torch.Tensor]:
        import soxr

        rate = self._extractor.sampling_rate
        resampled = [soxr.resample(samples, PRETRAINED_RATE, rate) for samples in slices]
        inputs = self._extractor(resampled, sampling_rate=rate, return_tensors="pt").to(device(), fast_dtype())
        states = self._model(**inputs, output_hidden_states=True).hidden_states[: self._layers + 1]
        return [state.flatten(1, -2) for state in states]


@cache
def pretrained_view(name: str, layers: int) -> PretrainedView:
    """The view, loaded once a process."""
    return PretrainedView(name, layers)


def _download(name: str) -> tuple[Any, Any]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # A model that is already here is used without asking the hub, so that runs repeat and work offline.
        local = os.path.isdir(name) or _is_cached(name)  # noqa: PTH112
        options = {"local_files_only": local, "trust_remote_code": False}
        model = transformers.AutoModel.from_pretrained(name, **options)
        whisper = model.config.model_type == "whisper"
        return model, None if whisper else transformers.AutoFeatureExtractor.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise DownloadError(f"the pretrained model {name} could not be had ({cause}); {_WITHOUT}") from error


def _is_cached(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return any(
        isinstance(try_to_load_from_cache(name, file), str) for file in ("model.safetensors", "pytorch_model.bin")
    )


def _sounding(samples: torch.Tensor, lengths: torch.Tensor, frames: int) -> torch.Tensor:
    """(slices, 1, frames) weights that sum to 1, and fade out from 20 to 40 dB below a slice's loudest moment."""
    bels = samples.square().unflatten(1, (100, -1)).mean(2).add_(1e-20).log10_()
    bels = adaptive_max_pool1d((bels - bels.amax(1, keepdim=True))[:, None], frames)
    real = torch.arange(frames) * (PRETRAINED_RATE / frames) < lengths[:, None, None]
    weights = ((bels + 4) / 2).clamp_(0, 1) * real + 1e-6
    return weights / weights.sum(2, keepdim=True)
