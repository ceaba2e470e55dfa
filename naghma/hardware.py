"""Where networks run, and in what precision."""

import logging
import os
import re
from contextlib import AbstractContextManager
from functools import cache

import torch

from naghma.errors import SettingsError

logger = logging.getLogger(__name__)

_may_accelerate = True


def leave_accelerator() -> None:
    """Keep this process on the processor. It is for a new worker, since one on each core would fill a GPU's memory."""
    global _may_accelerate
    _may_accelerate = False


@cache
def device() -> torch.device:
    """The device that `$NAGHMA_DEVICE` names, or else the first GPU that torch can run on, or else the processor."""
    wanted = os.environ.get("NAGHMA_DEVICE", "").strip().lower()
    if wanted == "cpu" or not _may_accelerate:
        return torch.device("cpu")
    usable = [*_usable_accelerators(), torch.device("cpu")]
    for one in usable:
        if wanted in ("", one.type, str(one)):
            return one
    raise SettingsError(
        f"NAGHMA_DEVICE is '{wanted}', and the devices that can be used are {', '.join(map(str, usable))}"
    )


def _usable_accelerators() -> list[torch.device]:
    found = torch.accelerator.current_accelerator(check_available=True)
    if found is None or found.type != "cuda":
        return [found] if found else []
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count()) if _has_kernels(index)]


def _has_kernels(index: int) -> bool:
    """torch calls a card available even if it was built without code for it, and fails at the first operation."""
    card = torch.cuda.get_device_capability(index)
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list())):
        # Compiled code serves later cards of its own generation, and PTX serves all later cards.
        if (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0]):
            return True
    if torch.version.hip:
        return True
    logger.warning("%s is passed over: this build of torch has no code for it", torch.cuda.get_device_name(index))
    return False


@cache
def fast_dtype() -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it would be slower than float32."""
    if device().type == "cuda":
        with torch.cuda.device(device()):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def fast_precision() -> AbstractContextManager[object]:
    """A block in which matrix products run in `fast_dtype`."""
    return torch.autocast(device().type, torch.bfloat16, enabled=fast_dtype() is torch.bfloat16)
