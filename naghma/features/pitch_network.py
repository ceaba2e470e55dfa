"""A small network that says which of each frame's pitch candidates, if any, is the melody.

Each candidate is linked to the nearest in pitch in the frames before and after it. The layers are dilated
convolutions along those links, so a candidate is judged by its whole contour, and against the others around it.
"""

import torch
from torch import nn
from torch.nn import functional

from naghma.features.pitch import PITCH_RATE
from naghma.features.pitch_candidates import INPUTS

_WIDTH = 32
# Each layer reaches 2 ** this many frames to either side.
_DOUBLINGS = (0, 1, 2, 3, 4, 0)
_CONTEXT_FRAMES = 6 * PITCH_RATE + 1


class PitchNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Linear(INPUTS, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH))
        self.layers = nn.ModuleList(_Layer() for _ in _DOUBLINGS)
        self.last = nn.Linear(_WIDTH, 1)

    def forward(self, inputs: torch.Tensor, cents: torch.Tensor) -> torch.Tensor:
        """Judge (blocks, frames, candidates, INPUTS) `inputs` of candidates at (blocks, frames, candidates) `cents`.

        Returns the (blocks, frames, candidates + 1) logits, of which the last stands for no melody.
        """
        links = [_links(cents)]
        for _ in range(max(_DOUBLINGS)):
            links.append(links[-1].gather(0, links[-1]))
        hidden = self.first(inputs)
        for layer, doublings in zip(self.layers, _DOUBLINGS, strict=True):
            hidden = layer(hidden, cents, links[doublings])
        return functional.pad(self.last(hidden)[..., 0].float(), (0, 1))


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.own = nn.Linear(_WIDTH, _WIDTH)
        self.linked = nn.Linear(2 * _WIDTH, _WIDTH, bias=False)
        self.intervals = nn.Linear(4, _WIDTH, bias=False)
        self.others = nn.Linear(2 * _WIDTH, _WIDTH, bias=False)
        self.out = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, hidden: torch.Tensor, cents: torch.Tensor, links: torch.Tensor) -> torch.Tensor:
        linked = hidden.flatten(0, 2).index_select(0, links.flatten()).view(*cents.shape, -1)
        intervals = cents.take(links).view(*cents.shape, 2) - cents[..., None]
        sizes = torch.cat([(intervals / 100).tanh(), (intervals.abs() / 4).log1p() / 2], dim=3)
        frames = hidden.amax(dim=2)
        others = self.others(torch.cat([frames, _moving_mean(frames)], dim=2))
        mixed = self.own(hidden) + self.linked(linked) + self.intervals(sizes) + others[:, :, None]
        return hidden + self.out(mixed.relu_())


def _links(cents: torch.Tensor) -> torch.Tensor:
    """(candidates of all frames, 2) the flat index of the candidate nearest in pitch one frame before, and after."""
    rows = torch.arange(cents.numel()).view(cents.shape)
    distances = (cents[:, 1:, :, None] - cents[:, :-1, None, :]).abs()
    before = torch.cat([rows[:, :1], rows[:, :-1, :1] + distances.argmin(dim=3)], dim=1)
    after = torch.cat([rows[:, 1:, :1] + distances.argmin(dim=2), rows[:, -1:]], dim=1)
    return torch.stack([before.flatten(), after.flatten()], dim=1)


def _moving_mean(values: torch.Tensor) -> torch.Tensor:
    """The mean of (blocks, frames, width) `values` over the `_CONTEXT_FRAMES` around each frame."""
    sums, frames = functional.pad(values.float().cumsum(dim=1), (0, 0, 1, 0)), torch.arange(values.shape[1])
    starts, ends = (
        (frames - _CONTEXT_FRAMES // 2).clamp(min=0),
        (frames + _CONTEXT_FRAMES // 2 + 1).clamp(max=len(frames)),
    )
    return ((sums[:, ends] - sums[:, starts]) / (ends - starts)[:, None]).to(values.dtype)
