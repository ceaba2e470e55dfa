"""musicnn (Pons and Serra, 2019), a convolutional network that was trained to tag music, up to its last hidden layer.

Its front end has tall filters for timbre and long ones for rhythm, each followed by the maximum over frequency. Three
convolutions over time come next, then the maximum and mean over time, and a dense layer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import linear, max_pool2d, pad

from naghma.features.encoder import PATCH_S, RATE, Encoder
from naghma.features.mel import filter_bank, power_spectra
from naghma.hardware import device, fast_dtype

_FFT, _HOP, _MELS = 512, 256, 96
_EPSILON = 1e-3
# Weight decay left most of the published filters at nearly zero. One with less gain than this is not computed.
_LEAST_GAIN = 1e-3


def encoder(checkpoints: Sequence[Mapping[str, np.ndarray]]) -> Encoder:
    """An encoder with one embedding for each checkpoint."""
    networks = [Musicnn(tensors) for tensors in checkpoints]

    def embed(patches: Sequence[np.ndarray]) -> list[torch.Tensor]:
        # A short patch is repeated, as in musicnn's training.
        mels = [log_mel(torch.from_numpy(np.resize(patch, RATE * PATCH_S)))[:-1] for patch in patches]
        return [torch.stack([network(mel) for mel in mels]) for network in networks]

    return Encoder(embed, by_slice=False)


def log_mel(samples: torch.Tensor) -> torch.Tensor:
    """From (samples,) at 16 kHz to the (frames, 96) spectrogram that musicnn was trained on."""
    frames = pad(samples, (_FFT // 2,) * 2).unfold(0, _FFT, _HOP)
    return (power_spectra(frames) @ filter_bank(RATE, _FFT, _MELS, 0.0)).mul_(1e4).add_(1).log10_()


class Musicnn:
    """The network, given the tensors of a checkpoint under the names that its makers gave them."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        def read(layer: str, number: int, *names: str) -> list[torch.Tensor]:
            scope = f"{layer}_{number}" if number else layer
            return [torch.from_numpy(tensors[f"{scope}/{name}"]).to(device()) for name in names]

        def norm(number: int) -> _Norm:
            names = ("gamma", "beta", "moving_mean", "moving_variance")
            gamma, beta, mean, variance = read("batch_normalization", number, *names)
            scale = gamma / (variance + _EPSILON).sqrt()
            return _Norm(scale, beta - mean * scale)

        def block(number: int) -> _Block:
            kernel, bias = read("conv2d", number, "kernel", "bias")
            return _Block(kernel[:, :, 0], bias, norm(number + 1))

        self._input_norm, self._pooled_norm = norm(0), norm(9)
        self._front_end, self._middle = [block(number) for number in range(5)], [block(number) for number in (5, 6, 7)]
        kernel, self._bias = read("dense", 0, "kernel", "bias")
        self._weight = kernel.T.contiguous()

    def __call__(self, mel: torch.Tensor) -> torch.Tensor:
        """From a (frames, 96) spectrogram to the (200,) values of the dense layer, before its activation."""
        normalised = self._input_norm(mel.to(device()))
        states = [torch.cat([block(normalised) for block in self._front_end], dim=1)]
        states.append(self._middle[0](states[0]))
        for block in self._middle[1:]:
            states.append(block(states[-1]) + states[-1])
        hidden = torch.cat(states, dim=1)
        pooled = torch.stack([hidden.amax(0), hidden.mean(0)], dim=1).flatten()
        return linear(self._pooled_norm(pooled), self._weight, self._bias)


@dataclass(frozen=True)
class _Norm:
    """Batch normalisation, with its statistics fixed."""

    scale: torch.Tensor
    shift: torch.Tensor

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(self.shift, values, self.scale)


class _Block:
    """A convolution with a (frames, bands, filters) kernel, ReLU, normalisation, and the maximum over frequency."""

    def __init__(self, kernel: torch.Tensor, bias: torch.Tensor, norm: _Norm) -> None:
        self._taps, self._bands, _ = kernel.shape
        self._bias, self._norm = bias, norm
        self._used = (kernel.flatten(0, 1).norm(dim=0) * norm.scale.abs() > _LEAST_GAIN).nonzero()[:, 0]
        # The steps after the convolution are monotonic, so the maximum is taken before them, which leaves far fewer
        # values. Where the normalisation's scale is negative the minimum is wanted, so that filter is negated.
        self._signs = norm.scale[self._used].sign()
        self._kernel = (kernel[..., self._used] * self._signs).transpose(0, 1).flatten(0, 1).to(fast_dtype())

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        """From (frames, bands) to (frames, filters)."""
        padded = pad(values.to(self._kernel).T, ((self._taps - 1) // 2, self._taps // 2)).contiguous()
        # Laid out as (frames, bands, taps), each position's input is one run of memory, and the convolution a product.
        context = padded.unfold(1, self._taps, 1).transpose(0, 1).flatten(1)
        responses = context.unfold(1, self._bands * self._taps, self._taps).contiguous() @ self._kernel
        # On a processor this is several times faster than `amax`.
        peaks = max_pool2d(responses[None].permute(0, 3, 1, 2), (1, responses.shape[1]))[0, :, :, 0].T
        summed = self._bias.repeat(len(values), 1).index_add_(1, self._used, peaks * self._signs)
        return self._norm(summed.relu_())
