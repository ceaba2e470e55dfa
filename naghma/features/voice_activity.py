"""Where there is a voice, spoken or sung, by Silero VAD."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

HOP = 512
"""The samples, at 16 kHz, in each of the network's frames."""

# Each frame comes with a little of the one before.
_CONTEXT = 64
_HANN = torch.hann_window(256)


@torch.inference_mode()
def voice_probabilities(samples: np.ndarray) -> np.ndarray:
    """Silero VAD's probability of a voice in each 32 ms of `samples`, as (ceil(samples / 512),) float32."""
    padded = np.pad(samples.astype(np.float32, copy=False), (_CONTEXT, -len(samples) % HOP))
    frames = functional.pad(torch.from_numpy(padded).unfold(0, _CONTEXT + HOP, HOP), (0, _CONTEXT), mode="reflect")
    spectra = torch.fft.rfft(frames.unfold(1, len(_HANN), len(_HANN) // 2) * _HANN)
    # NumPy takes complex magnitudes several times as fast as torch.
    return _network()(torch.from_numpy(np.abs(spectra.numpy())).transpose(1, 2)).numpy()


class _Silero(nn.Module):
    """Silero VAD's 16 kHz network, taking all frames of a block at once where the package steps through them."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(129, 128, 3, padding=1)
        self.conv2 = nn.Conv1d(128, 64, 3, stride=2, padding=1)
        self.conv3 = nn.Conv1d(64, 64, 3, stride=2, padding=1)
        self.conv4 = nn.Conv1d(64, 128, 3, padding=1)
        self.lstm_cell = nn.LSTM(128, 128)
        self.final_conv = nn.Conv1d(128, 1, 1)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        """From (frames, 129, 4) magnitude spectra to (frames,) probabilities."""
        # As images of height 1 with their channels last, the spectra are convolved without being copied.
        hidden = hidden[:, :, None]
        for layer in (self.conv1, self.conv2, self.conv3, self.conv4):
            hidden = functional.conv2d(hidden, layer.weight[:, :, None], layer.bias, (1, *layer.stride), (0, 1)).relu_()
        hidden, _ = self.lstm_cell(hidden.flatten(1))
        return self.final_conv(hidden.relu().T)[0].sigmoid()


@cache
def _network() -> _Silero:
    # Importing silero_vad would set torch to one thread for the whole process, so only its weights are read.
    weights = load_file(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")))
    del weights["stft_conv.weight"]  # A Fourier transform, which an FFT does faster.
    with torch.device("meta"):  # Random initial weights would use up draws of a seeded run.
        network = _Silero()
    network.load_state_dict(
        {f"{name}_l0" if name.startswith("lstm") else name: tensor for name, tensor in weights.items()}, assign=True
    )
    return network.eval()
