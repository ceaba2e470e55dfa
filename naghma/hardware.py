"""Where networks run, and in what precision."""

from contextlib import AbstractContextManager
from functools import cache

import torch

_may_accelerate = True


def leave_accelerator() -> None:
    """Keep this process on the processor. It is for a new worker, since one on each core would fill a GPU's memory."""
    global _may_accelerate
    _may_accelerate = False


@cache
def device() -> torch.device:
    """CUDA or MPS where present, otherwise the processor."""
    return (_may_accelerate and torch.accelerator.current_accelerator(check_available=True)) or torch.device("cpu")


@cache
def fast_dtype() -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it would be slower than float32."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def fast_precision() -> AbstractContextManager[object]:
    """A block in which matrix products run in `fast_dtype`."""
    return torch.autocast(device().type, torch.bfloat16, enabled=fast_dtype() is torch.bfloat16)
