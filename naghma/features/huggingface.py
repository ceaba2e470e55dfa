"""Audio encoders in Hugging Face's format, from its hub or from a folder: speech encoders, AST and CLAP."""

import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch
from safetensors import safe_open
from torch.nn.functional import adaptive_max_pool1d

from naghma.errors import SettingsError
from naghma.features.encoder import RATE, Encoder
from naghma.features.whisper import Whisper, whisper_key
from naghma.hardware import device, fast_dtype

_AST, _CLAP = "audio-spectrogram-transformer", ("clap", "clap_audio_model")
# Each of these takes a waveform, and its layers give one vector for each frame.
_SPEECH = (
    "wav2vec2", "wav2vec2-bert", "wav2vec2-conformer", "hubert", "wavlm", "data2vec-audio", "sew", "sew-d", "unispeech",
    "unispeech-sat",
)  # fmt: skip
# AST's spectrogram has a frame of 25 ms every 10 ms.
_AST_FRAME, _AST_HOP = 400, 160

_Layers = Callable[[torch.Tensor], list[torch.Tensor]]
"""From (slices, 16000) samples to each layer's (slices, frames, width) output."""


def load_encoder(name: str, layers: int, *, as_speech: bool) -> Encoder:
    """The encoder `name`. A speech encoder runs its first `layers` layers, and with `as_speech` so does any other."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    about, weights = _on_disk(name, "config.json"), _on_disk(name, "model.safetensors")
    # A Whisper that is already here is read without `transformers`, which takes seconds to import.
    if about and weights and (config := json.loads(about.read_bytes())).get("model_type") == "whisper":
        with safe_open(weights, "pt") as file:
            return _by_slice(_whisper(file.keys(), file.get_tensor, config, layers))

    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # A model that is already here is used without asking the hub, so that runs repeat and work offline.
    options = {"local_files_only": bool(weights or _on_disk(name, "pytorch_model.bin")), "trust_remote_code": False}
    config = transformers.PreTrainedConfig.get_config_dict(name, **options)[0]
    kind = config.get("model_type")
    if not kind:
        raise ValueError("it has no config.json with a model_type")
    if kind not in ("whisper", _AST, *_CLAP, *_SPEECH) and not as_speech:
        raise SettingsError(
            f"features.pretrained: {name} is a model of type {kind}, which naghma cannot use; "
            "it can use musicnn, AST, CLAP, Whisper, and wav2vec 2.0 with its relatives"
        )
    loader = transformers.ClapAudioModelWithProjection if kind in _CLAP else transformers.AutoModel
    model, loading = loader.from_pretrained(name, **options, output_loading_info=True)
    # `transformers` fills what a checkpoint lacks with random values. The mask's embedding serves training alone.
    if lacking := sorted(key for key in loading["missing_keys"] if key != "masked_spec_embed"):
        raise ValueError(f"its weights lack {lacking[0]}")
    if kind == "whisper":
        tensors = model.state_dict()
        return _by_slice(_whisper(list(tensors), tensors.get, model.config.to_dict(), layers))
    extractor, model = transformers.AutoFeatureExtractor.from_pretrained(name, **options), model.eval()
    if kind in _SPEECH or as_speech:
        return _by_slice(_speech_encoder(model, extractor, layers))
    # CLAP stretches its spectrogram by bicubic interpolation, which is too coarse in bfloat16.
    model = model.to(device(), fast_dtype() if kind == _AST else torch.float32)
    return Encoder(partial(_embed_each, partial(_ast if kind == _AST else _clap, model, extractor)), by_slice=False)


def _by_slice(layers: _Layers) -> Encoder:
    return Encoder(partial(_layer_statistics, layers), by_slice=True)


def _layer_statistics(layers: _Layers, clips: Sequence[np.ndarray]) -> torch.Tensor:
    """The mean and standard deviation of each layer's output, over the frames that hold sound."""
    samples = torch.from_numpy(np.stack([np.pad(clip, (0, RATE - len(clip))) for clip in clips]))
    states, lengths, statistics = layers(samples), torch.tensor([len(clip) for clip in clips]), []
    sizes = {state.shape[1] for state in states}
    weights = {frames: _sounding(samples, lengths, frames).to(device()) for frames in sizes}
    for state in states:
        state, own = state.float(), weights[state.shape[1]]
        mean = own @ state
        statistics.append(torch.cat([mean, (own @ (state - mean).square_()).sqrt_()], dim=2))
    return torch.cat(statistics, dim=1)


def _sounding(samples: torch.Tensor, lengths: torch.Tensor, frames: int) -> torch.Tensor:
    """(slices, 1, frames) weights that sum to 1, and fade out from 20 to 40 dB below a slice's loudest moment."""
    bels = samples.square().unflatten(1, (100, -1)).mean(2).add_(1e-20).log10_()
    bels = adaptive_max_pool1d((bels - bels.amax(1, keepdim=True))[:, None], frames)
    real = torch.arange(frames) * (RATE / frames) < lengths[:, None, None]
    weights = ((bels + 4) / 2).clamp_(0, 1) * real + 1e-6
    return weights / weights.sum(2, keepdim=True)


def _whisper(names: list[str], read: Callable[[str], torch.Tensor], config: dict[str, Any], layers: int) -> _Layers:
    weights = {key: read(name).to(device(), fast_dtype()) for name in names if (key := whisper_key(name, layers))}
    if "conv1.weight" not in weights:
        raise ValueError("its weights hold no encoder")
    return Whisper(weights, layers=min(layers, config["encoder_layers"]), heads=config["encoder_attention_heads"])


def _speech_encoder(model: Any, extractor: Any, layers: int) -> _Layers:
    if isinstance(getattr(getattr(model, "encoder", None), "layers", None), torch.nn.ModuleList):
        model.encoder.layers = model.encoder.layers[: max(layers, 1)]
    model = model.to(device(), fast_dtype())

    def states(samples: torch.Tensor) -> list[torch.Tensor]:
        inputs = _inputs(extractor, list(samples.numpy())).to(device(), fast_dtype())
        found = model(**inputs, output_hidden_states=True).hidden_states[: layers + 1]
        return [state.flatten(1, -2) for state in found]

    return states


def _embed_each(embed: Callable[[np.ndarray], torch.Tensor], clips: Sequence[np.ndarray]) -> torch.Tensor:
    """These models are large, so one clip at a time bounds the memory at little cost in speed."""
    return torch.stack([embed(clip) for clip in clips])[:, None]


def _ast(model: Any, extractor: Any, clip: np.ndarray) -> torch.Tensor:
    """The mean of the last layer's tokens that lie on the clip. The rest lie on the padding to ten seconds."""
    clip = np.pad(clip, (0, max(_AST_FRAME - len(clip), 0)))
    tokens = model(**_inputs(extractor, [clip]).to(device(), fast_dtype())).last_hidden_state[0]
    # Two summary tokens come first. Then each band of frequencies has a token for every time.
    grid = tokens[2:].float().unflatten(0, model.embeddings.get_shape(model.config))
    frames = (len(clip) - _AST_FRAME) // _AST_HOP + 1
    return grid[:, : max(frames - model.config.patch_size, 0) // model.config.time_stride + 1].mean((0, 1))


def _clap(model: Any, extractor: Any, clip: np.ndarray) -> torch.Tensor:
    """The audio embedding. The clip is repeated to fill CLAP's ten seconds, so no padding is pooled."""
    features = _inputs(extractor, [clip], padding="repeat")["input_features"].to(device(), torch.float32)
    # Left to itself, the extractor marks one clip of each batch as longer than ten seconds.
    is_longer = torch.zeros((1, 1), dtype=torch.bool, device=device())
    return torch.nn.functional.normalize(model(input_features=features, is_longer=is_longer).audio_embeds[0], dim=0)


def _inputs(extractor: Any, clips: list[np.ndarray], **options: str) -> Any:
    rate = extractor.sampling_rate
    return extractor(
        [soxr.resample(own, RATE, rate) for own in clips], sampling_rate=rate, return_tensors="pt", **options
    )


def _on_disk(name: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = Path(name, file) if Path(name).is_dir() else try_to_load_from_cache(name, file)
    return Path(found) if isinstance(found, str | Path) and Path(found).is_file() else None
