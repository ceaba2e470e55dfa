"""Magnitude spectrograms, and peaks placed between their bins."""

import numpy as np
import torch
import torchaudio

# So many samples of spectra fit in the processor's cache, where they are computed about twice as fast.
_CACHED = 2**17


def spectrogram(samples: np.ndarray, *, window: int, hop: int, size: int, bins: int | None = None) -> np.ndarray:
    """(1 + len // hop, bins) float32 magnitudes of Hann windows centred on the multiples of `hop`.

    Each is padded to `size` samples. Only the lowest `bins` are kept, if that is given.
    """
    padded = torch.from_numpy(np.pad(samples.astype(np.float32, copy=False), size // 2))
    magnitudes = np.empty((1 + len(samples) // hop, bins or size // 2 + 1), np.float32)
    hann, count = torch.hann_window(window), _CACHED // size
    for first in range(0, len(magnitudes), count):
        part = padded[first * hop : (first + count - 1) * hop + size]
        spectra = torchaudio.functional.spectrogram(part, 0, hann, size, hop, window, None, False, center=False)
        # NumPy takes complex magnitudes several times as fast as torch.
        np.abs(spectra.numpy().T[:, :bins], out=magnitudes[first : first + count])
    return magnitudes


def parabolic_offset(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where, within half a step of `peak`, the parabola through three neighbouring values has its top."""
    return np.clip((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-12), -0.5, 0.5)
