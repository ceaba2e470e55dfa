"""Log-mel spectrograms, the same whether a recording comes whole or in blocks, kept as one byte a value."""

from functools import cache

import numpy as np
import torch
from torchaudio.functional import melscale_fbanks

from naghma.features.stored import DB_PER_STEP

FLOOR_DB = -90.0
"""What byte 0 stands for: the noise of 16-bit audio. Byte 255 is about what a full-scale tone gives."""
LOWEST_HZ = 25.0
# So many spectra fit in the processor's cache.
_CACHED_FRAMES = 128


@cache
def filter_bank(rate: int, fft: int, mels: int, lowest_hz: float = LOWEST_HZ) -> torch.Tensor:
    """(fft // 2 + 1, mels) Slaney filters, as librosa's."""
    return melscale_fbanks(fft // 2 + 1, lowest_hz, rate / 2, mels, rate, norm="slaney", mel_scale="slaney")


@cache
def _hann(size: int) -> torch.Tensor:
    return torch.hann_window(size)


def power_spectra(frames: torch.Tensor) -> torch.Tensor:
    """From (..., fft) samples to (..., fft // 2 + 1) power under a Hann window."""
    parts = torch.view_as_real(torch.fft.rfft(frames * _hann(frames.shape[-1]))).square_()
    return parts[..., 0] + parts[..., 1]


class MelStream:
    """Turns consecutive blocks of samples into frames that are centred on multiples of `hop`."""

    def __init__(self, *, rate: int, fft: int, hop: int, mels: int) -> None:
        self._bank, self._fft, self._hop = filter_bank(rate, fft, mels), fft, hop
        self._held = np.zeros(fft // 2, np.float32)

    def push(self, samples: np.ndarray, *, last: bool) -> np.ndarray:
        """The (frames, mels) bytes that `samples` completes."""
        held = np.concatenate([self._held, samples, np.zeros(self._fft // 2 if last else 0, np.float32)])
        count = max((len(held) - self._fft) // self._hop + 1, 0)
        self._held = held[count * self._hop :]
        if not count:
            return np.empty((0, self._bank.shape[1]), np.uint8)
        frames = torch.from_numpy(held).unfold(0, self._fft, self._hop)
        power = torch.cat([power_spectra(part) @ self._bank for part in frames.split(_CACHED_FRAMES)])
        steps = power.clamp_(min=1e-20).log10_().mul_(10 / DB_PER_STEP).sub_(FLOOR_DB / DB_PER_STEP)
        return steps.round_().clamp_(0, 255).to(torch.uint8).numpy()
