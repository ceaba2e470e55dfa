"""Magnitude spectrograms, and peaks placed between their bins."""

import numpy as np
import torch
import torchaudio


def spectrogram(samples: np.ndarray, *, window: int, hop: int, size: int) -> np.ndarray:
    """(1 + len // hop, size // 2 + 1) float32 magnitudes of Hann windows centred on the multiples of `hop`."""
    spectra = torchaudio.functional.spectrogram(
        torch.tensor(samples, dtype=torch.float32),
        pad=0,
        window=torch.hann_window(window),
        n_fft=size,
        hop_length=hop,
        win_length=window,
        power=None,
        normalized=False,
        pad_mode="constant",
    )
    # NumPy takes complex magnitudes several times as fast as torch.
    return np.abs(spectra.numpy().T)


def parabolic_offset(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where, within half a step of `peak`, the parabola through three neighbouring values has its top."""
    return np.clip((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-12), -0.5, 0.5)
