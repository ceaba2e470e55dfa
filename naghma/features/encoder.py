"""What every pretrained encoder offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

RATE = 16_000
PATCH_S = 3


@dataclass(frozen=True)
class Encoder:
    embed: Callable[[Sequence[np.ndarray]], torch.Tensor]
    """From clips at `RATE` to (clips, embeddings, dimensions).

    An encoder gives an embedding for each of its layers or models. The last is the one that serves most archives best.
    """
    by_slice: bool
    """Whether a clip is a slice, of one second. If not, it is a patch of `PATCH_S`, brought to a standard level.

    Either is shorter if the recording is.
    """
    late_patch_s: float = PATCH_S
    """The length of a patch after a recording's first block. It is shorter where that saves time."""
