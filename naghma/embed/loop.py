"""The one optimisation loop: epochs of steps, a schedule, early stopping, and a record of the losses."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch

from naghma.embed.networks import Network
from naghma.progress import track
from naghma.settings.learning import TrainEncoder

HISTORY = ["phase", "step", "loss", "validation_loss"]
"""The columns of a table of training curves."""

_WEIGHT_DECAY = 0.05
_WARM_UP = 0.1


@dataclass
class Trainer:
    """Trains networks by `settings`, and keeps the curves of all its phases."""

    settings: TrainEncoder
    rng: np.random.Generator
    _rows: list[tuple[str, int, float, float]] = field(default_factory=list)

    def run(
        self,
        phase: str,
        network: Network,
        loss: Callable[[], torch.Tensor],
        *,
        epochs: int,
        steps: int,
        watched: Callable[[float], float] | None = None,
        frozen: bool = False,
        before: Callable[[int], None] | None = None,
    ) -> None:
        """Minimise `loss`, which draws its own batch, for `epochs` of `steps`. `frozen` freezes the encoder.

        `watched` maps an epoch's training loss to the loss that early stopping monitors. If it is given, training stops
        once that has not improved for `patience` epochs, and the best weights are restored. `before` is called with
        each epoch's number as it starts.
        """
        settings = self.settings
        network.encoder.requires_grad_(not frozen)
        decay = _WEIGHT_DECAY if settings.anneal else 0
        optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate, weight_decay=decay, fused=True)
        done = max((step for name, step, *_ in self._rows if name == phase), default=0)
        best, best_epoch, best_state, total = np.inf, 0, None, torch.zeros(())
        for step in track(range(epochs * steps), phase.capitalize()):
            if step % steps == 0:
                if before:
                    before(step // steps)
                network.train()
                network.encoder.train(not frozen)
            optimiser.param_groups[0]["lr"] = self._rate((step + 0.5) / (epochs * steps))
            optimiser.zero_grad()
            (value := loss()).backward()
            optimiser.step()
            total = total + value.detach()
            if (step + 1) % steps:
                continue
            epoch, mean, total = step // steps, float(total) / steps, torch.zeros(())
            with torch.no_grad():
                network.eval()
                deciding = watched(mean) if watched else mean
            self._rows.append((phase, done + step + 1, mean, np.nan if deciding == mean else deciding))
            if watched and deciding < best:
                best, best_epoch, best_state = deciding, epoch, deepcopy(network.state_dict())
            elif watched and epoch - best_epoch >= settings.patience:
                break
        if best_state is not None:
            network.load_state_dict(best_state)

    @property
    def history(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows, columns=HISTORY)

    def _rate(self, progress: float) -> float:
        if not self.settings.anneal:
            return self.settings.learning_rate
        return self.settings.learning_rate * min(progress / _WARM_UP, (1 + np.cos(np.pi * progress)) / 2)
