"""Training examples from mixtures, and the loop that fits the pitch network to them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from naghma.features.pitch_candidates import CANDIDATES, LOWEST_HZ, find_candidates
from naghma.features.pitch_network import PitchNetwork
from naghma.progress import track
from pitch_training.band import Band
from pitch_training.mixtures import mixture

# A candidate this near the true pitch is the melody.
_NEAR_CENTS = 80
_BATCH = 6
_LEARNING_RATE = 4e-3


@dataclass(frozen=True)
class Example:
    inputs: torch.Tensor
    cents: torch.Tensor
    targets: torch.Tensor
    """(frames,) the candidate that is the melody, or `CANDIDATES` where none is."""

    @classmethod
    def render(cls, band: Band, seed: int) -> "Example":
        samples, hz = mixture(band, np.random.default_rng(seed))
        found = find_candidates(samples)
        errors = np.abs(1200 * np.log2(np.maximum(hz, 1) / LOWEST_HZ)[:, None] - found.cents)
        targets = np.where(errors.min(axis=1) < _NEAR_CENTS, errors.argmin(axis=1), CANDIDATES)
        return cls(torch.from_numpy(found.inputs).half(), torch.from_numpy(found.cents), torch.from_numpy(targets))


def train(examples: list[Example], steps: int, seed: int) -> PitchNetwork:
    torch.manual_seed(seed)
    network, rng = PitchNetwork(), np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
    for _ in track(range(steps), "Training the pitch network", total=steps):
        # Excerpts of every length, since a recording's last block may be a fraction of a second.
        frames = len(examples[0].cents)
        length = rng.choice([frames // 16, frames // 4, frames // 2, frames // 2, frames])
        count = _BATCH * frames // (2 * length)
        batch = zip(rng.integers(len(examples), size=count), rng.integers(frames - length + 1, size=count), strict=True)
        excerpts = [[part[start : start + length] for part in vars(examples[row]).values()] for row, start in batch]
        optimiser.zero_grad()
        _loss(network, *map(torch.stack, zip(*excerpts, strict=True))).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    return network


def _loss(network: PitchNetwork, inputs: torch.Tensor, cents: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(inputs.bfloat16(), cents)
    return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
