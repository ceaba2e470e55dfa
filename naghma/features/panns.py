"""The label propagation paper's speech filter: whatever PANNs' Cnn14 does not classify as music.

Cnn14 is described by Kong et al., "PANNs: Large-Scale Pretrained Audio Neural Networks for Audio Pattern Recognition"
(2020). Its layers are named here as they are in the published checkpoint.
"""

import pickle
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from naghma.errors import ModelError
from naghma.features.speech import SPEECH_RATE

CHECKPOINT_NAME = "Cnn14_16k_mAP=0.438.pth"

# Positions among AudioSet's 527 classes. The musical tags run from Singing to Humming, and from Musical instrument
# through the instruments and genres to Scary music.
_MUSIC = 137
_MUSICAL_TAGS = frozenset([*range(27, 38), *range(138, 283)])

_N_FFT, _HOP, _MELS = 512, 160, 64
_WIDTHS = (1, 64, 128, 256, 512, 1024, 2048)


def panns_speech_scores(samples: np.ndarray, checkpoint: Path) -> np.ndarray:
    """0 for each second of a block that is music and 1 for each second of any other: (ceil(seconds),) float32.

    `samples` is mono float32 at `SPEECH_RATE`. Raises `ModelError` if `checkpoint` is not Cnn14's for 16 kHz.
    """
    seconds = -(-len(samples) // SPEECH_RATE)
    return np.full(seconds, not is_music(tag_probabilities(samples, checkpoint)), np.float32)


def is_music(probabilities: np.ndarray) -> bool:
    """The paper's rule over (527,) tag probabilities: Music ranks first, or second behind a musical tag."""
    first, second = np.argsort(-probabilities, kind="stable")[:2].tolist()
    return first == _MUSIC or (second == _MUSIC and first in _MUSICAL_TAGS)


@torch.inference_mode()
def tag_probabilities(samples: np.ndarray, checkpoint: Path) -> np.ndarray:
    """Cnn14's probability for each of AudioSet's classes, as (527,) float32."""
    # Five poolings leave nothing of a very short clip.
    padded = np.pad(samples.astype(np.float32, copy=False), (0, max(0, SPEECH_RATE - len(samples))))
    return _load(checkpoint)(torch.from_numpy(padded)).numpy()


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.bn2 = nn.BatchNorm2d(outputs)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_())).relu_()


class _Cnn14(nn.Module):
    """Cnn14 for inference, from (samples,) to (527,) probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.logmel_extractor = nn.ParameterDict({"melW": torch.empty(_N_FFT // 2 + 1, _MELS)})
        self.bn0 = nn.BatchNorm2d(_MELS)
        self.blocks = [_Block(*widths) for widths in pairwise(_WIDTHS)]
        for number, block in enumerate(self.blocks, start=1):
            self.add_module(f"conv_block{number}", block)
        self.fc1 = nn.Linear(_WIDTHS[-1], _WIDTHS[-1])
        self.fc_audioset = nn.Linear(_WIDTHS[-1], 527)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        power = torch.stft(samples, _N_FFT, _HOP, window=torch.hann_window(_N_FFT), return_complex=True).abs() ** 2
        decibels = 10 * (self.logmel_extractor["melW"].T @ power).clamp(min=1e-10).log10()
        maps = self.bn0(decibels[None, :, :, None]).transpose(1, 3)  # (1, 1, frames, mels)
        for block in self.blocks[:-1]:
            maps = functional.avg_pool2d(block(maps), 2)
        frames = self.blocks[-1](maps)[0].mean(dim=2)
        return self.fc_audioset(self.fc1(frames.amax(dim=1) + frames.mean(dim=1)).relu_()).sigmoid()


@lru_cache(maxsize=1)
def _load(checkpoint: Path) -> _Cnn14:
    # Beside the weights, the published file holds its training sampler's state, as arrays pickled by NumPy 1.
    rebuild_array, rebuild_scalar = np.empty(0).__reduce__()[0], np.int64(0).__reduce__()[0]
    arrays: list[Any] = [
        (rebuild_array, "numpy.core.multiarray._reconstruct"),
        (rebuild_scalar, "numpy.core.multiarray.scalar"),
        np.ndarray,
        np.dtype,
        *(type(np.dtype(name)) for name in ("int32", "int64", "float32", "float64")),
    ]
    with torch.device("meta"):
        network = _Cnn14()
    try:
        with torch.serialization.safe_globals(arrays):
            weights = torch.load(checkpoint, map_location="cpu", weights_only=True)["model"]
        # The spectrogram extractor's weights are a Fourier transform, which torch.stft does faster.
        kept = {name: tensor for name, tensor in weights.items() if not name.startswith("spectrogram_extractor.")}
        network.load_state_dict(kept, assign=True)
    except OSError as error:
        raise ModelError(f"features.panns_checkpoint: {checkpoint} cannot be read ({error.strerror})") from error
    except (
        pickle.UnpicklingError,
        EOFError,
        RuntimeError,
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
    ) as error:
        raise ModelError(f"features.panns_checkpoint: {checkpoint} is damaged or is not {CHECKPOINT_NAME}") from error
    return network.eval()
