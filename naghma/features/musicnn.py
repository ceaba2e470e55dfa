"""musicnn (Pons and Serra, 2019), a convolutional network that was trained to tag music, up to its last hidden layer.

Its front end has tall filters for timbre and long ones for rhythm, each followed by the maximum over frequency. Three
convolutions over time come next, then the maximum and mean over time, and a dense layer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import max_pool2d, pad

from naghma.features.encoder import RATE
from naghma.features.mel import filter_bank, power_spectra
from naghma.hardware import device, fast_dtype

Checkpoint = Mapping[str, np.ndarray]
"""One model's tensors, under the names that its makers gave them."""

_FFT, _HOP, _MELS = 512, 256, 96
_EPSILON = 1e-3
# The checkpoints number their layers of each kind. Convolution n is followed by normalisation n + 1.
_FRONT_END, _MIDDLE, _INPUT_NORM, _POOLED_NORM = range(5), range(5, 8), 0, 9
# Weight decay left most of the published filters at nearly zero. One with less gain than this is not computed.
_LEAST_GAIN = 1e-3


def log_mel(samples: torch.Tensor) -> torch.Tensor:
    """From (samples,) at 16 kHz to the (frames, 96) spectrogram that musicnn was trained on."""
    frames = pad(samples, (_FFT // 2,) * 2).unfold(0, _FFT, _HOP)
    return (power_spectra(frames) @ filter_bank(RATE, _FFT, _MELS, 0.0)).mul_(1e4).add_(1).log10_()


class Musicnn:
    """Several models of one size. Their front ends, which are most of the work, are computed together."""

    def __init__(self, checkpoints: Sequence[Checkpoint]) -> None:
        self._front_end = [_Block(checkpoints, number) for number in _FRONT_END]
        self._back_ends = [_BackEnd(checkpoint) for checkpoint in checkpoints]

    def __call__(self, patches: Sequence[np.ndarray]) -> torch.Tensor:
        """(patches, models, 200) values of the dense layer, before its activation."""
        # The network pools over time, so a short patch needs no padding, which would make it less accurate.
        return torch.stack([self._embed(log_mel(torch.from_numpy(patch)).to(device())) for patch in patches])

    def _embed(self, mel: torch.Tensor) -> torch.Tensor:
        outputs = torch.cat([block(mel).unflatten(1, (len(self._back_ends), -1)) for block in self._front_end], dim=2)
        return torch.stack([back_end(own) for back_end, own in zip(self._back_ends, outputs.unbind(1), strict=True)])


class _BackEnd:
    """All that follows one model's front end."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._first, *self._residual = (_Block([checkpoint], number) for number in _MIDDLE)
        self._norm = _Norm.read([checkpoint], _POOLED_NORM)
        self._kernel, self._bias = (_read([checkpoint], "dense", 0, name) for name in ("kernel", "bias"))

    def __call__(self, front_end: torch.Tensor) -> torch.Tensor:
        states = [front_end, self._first(front_end)]
        for block in self._residual:
            states.append(block(states[-1]) + states[-1])
        hidden = torch.cat(states, dim=1)
        return self._norm(torch.stack([hidden.amax(0), hidden.mean(0)], dim=1).flatten()) @ self._kernel + self._bias


@dataclass(frozen=True)
class _Norm:
    """Batch normalisation, with its statistics fixed."""

    scale: torch.Tensor
    shift: torch.Tensor

    @classmethod
    def read(cls, checkpoints: Sequence[Checkpoint], number: int) -> "_Norm":
        names = ("gamma", "beta", "moving_mean", "moving_variance")
        gamma, beta, mean, variance = (_read(checkpoints, "batch_normalization", number, name) for name in names)
        scale = gamma / (variance + _EPSILON).sqrt()
        return cls(scale, beta - mean * scale)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(self.shift, values, self.scale)


class _Block:
    """A convolution with the filters of all `checkpoints`, ReLU, normalisation, and the maximum over frequency."""

    def __init__(self, checkpoints: Sequence[Checkpoint], number: int) -> None:
        kernel = _read(checkpoints, "conv2d", number, "kernel")[:, :, 0]
        self._taps, self._bands, filters = kernel.shape
        self._bias, self._norm = _read(checkpoints, "conv2d", number, "bias"), _Norm.read(checkpoints, number + 1)
        self._used = (kernel.flatten(0, 1).norm(dim=0) * self._norm.scale.abs() > _LEAST_GAIN).nonzero()[:, 0]
        self._tap_bias = torch.zeros_like(kernel[:, 0])
        if number in _FRONT_END:
            # Each model normalises the spectrogram in its own way. Folding that into its filters lets them share an
            # input. The shift becomes a bias for each tap that lies on the spectrogram and not on the padding.
            norm, each = _Norm.read(checkpoints, _INPUT_NORM), filters // len(checkpoints)
            self._tap_bias = kernel.sum(1) * norm.shift.repeat_interleave(each)
            kernel = kernel * norm.scale.repeat_interleave(each)
        # The steps after the convolution are monotonic, so the maximum is taken before them, which leaves far fewer
        # values. Where the normalisation's scale is negative the minimum is wanted, so that filter is negated.
        self._signs = self._norm.scale[self._used].sign()
        self._kernel = (kernel[..., self._used] * self._signs).transpose(0, 1).flatten(0, 1).to(fast_dtype())

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        """From (frames, bands) to (frames, filters)."""
        # Laid out as (frames, bands, taps), each position's input is one run of memory, and the convolution a product.
        context = self._taps_of(values.to(self._kernel).T).transpose(0, 1).flatten(1)
        responses = context.unfold(1, self._bands * self._taps, self._taps).contiguous() @ self._kernel
        # On a processor this is several times faster than `amax`.
        peaks = max_pool2d(responses[None].permute(0, 3, 1, 2), (1, responses.shape[1]))[0, :, :, 0].T
        bias = torch.addmm(self._bias, self._taps_of(values.new_ones(len(values))), self._tap_bias)
        return self._norm(bias.index_add_(1, self._used, peaks * self._signs).relu_())

    def _taps_of(self, values: torch.Tensor) -> torch.Tensor:
        """From (..., frames) to (..., frames, taps): the frames around each, with zeros beyond the ends."""
        return pad(values, ((self._taps - 1) // 2, self._taps // 2)).contiguous().unfold(-1, self._taps, 1)


def _read(checkpoints: Sequence[Checkpoint], layer: str, number: int, name: str) -> torch.Tensor:
    """A tensor of each checkpoint, joined along their last axis, which counts the filters."""
    key = f"{layer}_{number}/{name}" if number else f"{layer}/{name}"
    return torch.from_numpy(np.concatenate([checkpoint[key] for checkpoint in checkpoints], axis=-1)).to(device())
