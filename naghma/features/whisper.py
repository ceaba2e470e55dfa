"""The early layers of Whisper's encoder, straight from their weights.

Whisper's own forward pass insists on 30 s, which would be thirty times the work, and importing it takes longer than
embedding a quarter of an hour.
"""

import re
from collections.abc import Mapping

import torch
from torch.nn.functional import conv1d, gelu, layer_norm, linear, pad, scaled_dot_product_attention

from naghma.features.mel import filter_bank, power_spectra

_RATE, _FFT, _HOP = 16_000, 400, 160


def whisper_key(name: str, layers: int) -> str | None:
    """What `Whisper` calls a checkpoint's tensor, or None if the first `layers` layers do without it."""
    found = re.fullmatch(r"(?:model\.)?encoder\.((?:layers\.(\d+)\.)?.+)", name)
    return found[1] if found and (found[2] is None or int(found[2]) < layers) else None


class Whisper:
    def __init__(self, weights: Mapping[str, torch.Tensor], *, layers: int, heads: int) -> None:
        self._weights, self._layers, self._heads = weights, layers, heads

    def __call__(self, samples: torch.Tensor) -> list[torch.Tensor]:
        """From (slices, samples) to the (slices, frames, width) output of the convolutions and of each layer."""
        first = self._weights["conv1.weight"]
        frames = pad(samples, (_FFT // 2,) * 2, "reflect").unfold(1, _FFT, _HOP)[:, :-1]
        bels = (power_spectra(frames) @ filter_bank(_RATE, _FFT, first.shape[1], 0.0)).clamp_(min=1e-12).log10_()
        # Whisper's scaling, with each slice brought to the level of ordinary speech.
        mel = ((bels - bels.amax((1, 2), keepdim=True)).clamp_(min=-8) + 5.2) / 4
        hidden = gelu(conv1d(mel.to(first).mT, *self._of("conv1"), padding=1))
        hidden = gelu(conv1d(hidden, *self._of("conv2"), stride=2, padding=1)).mT.contiguous()
        states = [hidden]
        hidden = hidden + self._weights["embed_positions.weight"][: hidden.shape[1]]
        for layer in range(self._layers):
            hidden = self._layer(hidden, f"layers.{layer}")
            states.append(hidden)
        return states

    def _layer(self, hidden: torch.Tensor, name: str) -> torch.Tensor:
        normed = layer_norm(hidden, hidden.shape[-1:], *self._of(f"{name}.self_attn_layer_norm"))
        query, key, value = (
            linear(normed, *self._of(f"{name}.self_attn.{part}_proj")).unflatten(2, (self._heads, -1)).transpose(1, 2)
            for part in "qkv"
        )
        attended = scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        hidden = hidden + linear(attended, *self._of(f"{name}.self_attn.out_proj"))
        normed = layer_norm(hidden, hidden.shape[-1:], *self._of(f"{name}.final_layer_norm"))
        return hidden + linear(gelu(linear(normed, *self._of(f"{name}.fc1"))), *self._of(f"{name}.fc2"))

    def _of(self, name: str) -> tuple[torch.Tensor, torch.Tensor | None]:
        return self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")
