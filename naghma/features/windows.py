"""Stretches of a recording as the networks and the spectral embedding take them."""

from dataclasses import dataclass
from functools import cache
from math import ceil

import numpy as np
import torch
from torchaudio.functional import create_dct

from naghma.features.activity import by_window, slice_weights
from naghma.features.chroma import roll_to_tonic
from naghma.features.extract import frame_rate
from naghma.features.stored import DB_PER_STEP, Features
from naghma.features.tonic import estimate_tonic
from naghma.settings.features import Features as Settings

PEAK = 160
"""Each window is shifted so that its peak is this byte value, which removes the gain and keeps 80 dB of range."""
_CEPSTRA = 40
# The attack is described by the spectrum in each of these spans of frames after it.
_ATTACK_FRAMES = (0, 2, 4, 8, 16)


@dataclass(frozen=True)
class Windows:
    """Some windows of one recording."""

    starts_s: np.ndarray
    """(windows,) whole seconds."""
    frames: np.ndarray
    """(windows, frames, bins) bytes from 0 to `PEAK`. What lies past the recording's end is 0."""
    weights: np.ndarray
    """(windows,) weights for averaging over windows, which grow with a window's loudness and its length."""
    pretrained: np.ndarray
    """(windows, dimensions) the pretrained embeddings of the nearest slice that has any; there may be no columns."""


def window_shape(settings: Settings, window_s: int) -> tuple[int, int]:
    """(frames, bins)"""
    return ceil(window_s * frame_rate(settings) - 1e-6), settings.mels if settings.kind == "mel" else 12


def read_windows(
    features: Features, music: np.ndarray, starts_s: np.ndarray, settings: Settings, *, window_s: int, tonic_hz: float
) -> Windows:
    """The windows at `starts_s`, which are sorted multiples of `window_s`. Chroma is rolled to `tonic_hz`."""
    length, bins = window_shape(settings, window_s)
    firsts = np.rint(starts_s * frame_rate(settings)).astype(int)
    frames = np.zeros((len(starts_s), length, bins), np.uint8)
    for run in np.split(np.arange(len(firsts)), np.flatnonzero(np.diff(firsts) > 4 * length) + 1):
        read = features.read_frames(firsts[run[0]], firsts[run[-1]] + length)
        for row in run:
            own = read[firsts[row] - firsts[run[0]] :][:length]
            frames[row, : len(own)] = own
    if settings.kind == "chroma":
        frames = (frames * np.float32(PEAK / 255)).astype(np.uint8)
        frames = frames if np.isnan(tonic_hz) else roll_to_tonic(frames, tonic_hz)
    else:
        peaks = frames.max(axis=(1, 2), keepdims=True)
        lowest = np.maximum(peaks, PEAK) - PEAK
        frames = (np.maximum(frames, lowest) - lowest + (PEAK - np.minimum(peaks, PEAK))) * (frames > 0)

    weights = by_window(music * slice_weights(features), window_s).sum(axis=1)
    pretrained = np.zeros((len(starts_s), 0), np.float16)
    if len(features.embedded):
        between = (features.embedded[1:] + features.embedded[:-1]) / 2
        pretrained = features.pretrained[np.searchsorted(between, starts_s + (window_s - 1) / 2)]
    return Windows(starts_s, frames, weights[starts_s // window_s] + 1e-12, pretrained)


def chroma_tonic(features: Features, given_hz: float, settings: Settings) -> float:
    """The tonic that a recording's chroma is rolled to: the given one, or else one found from its melody."""
    if settings.kind != "chroma" or not np.isnan(given_hz):
        return given_hz
    return estimate_tonic(features.pitch_hz, features.drone)


@torch.inference_mode()
def spectral_statistics(frames: np.ndarray) -> np.ndarray:
    """(windows, dimensions) statistics of (windows, frames, bins) bytes: cepstra, change, contrast, range, attack."""
    steps = torch.from_numpy(frames)
    decibels = steps.float().sub_(PEAK).mul_(DB_PER_STEP)
    level = decibels.amax(2)
    weights = ((level + 40) / 20).clamp_(0, 1).add_(1e-6)
    weights = (weights / weights.sum(1, keepdim=True))[:, None]

    def mean(values: torch.Tensor) -> torch.Tensor:
        return (weights @ values)[:, 0]

    def log_spread(values: torch.Tensor) -> torch.Tensor:
        return mean((values - mean(values)[:, None]).square_()).add_(1e-3).log_()

    coarse = decibels @ _coarsening(decibels.shape[2])
    cepstra = decibels @ create_dct(min(_CEPSTRA, decibels.shape[2]), decibels.shape[2], "ortho")
    fours = steps.unflatten(2, (-1, 4)).unbind(3)
    highest = torch.maximum(torch.maximum(*fours[:2]), torch.maximum(*fours[2:]))
    onsets = (level > -10).byte().argmax(1)
    following = (onsets[:, None] + torch.arange(_ATTACK_FRAMES[-1])).clamp_(max=level.shape[1] - 1)
    attack = coarse[torch.arange(len(coarse))[:, None], following]
    parts = [
        mean(cepstra),
        log_spread(cepstra),
        log_spread(cepstra.diff(dim=1, prepend=cepstra[:, :1])),
        (mean(decibels.diff(dim=1, prepend=decibels[:, :1]).abs_()) @ _coarsening(decibels.shape[2])).add_(0.05).log_(),
        mean(highest * DB_PER_STEP - coarse),
        coarse.amax(1),
        # The noise floor, which padding would hide.
        coarse.masked_fill(level[..., None] <= -PEAK * DB_PER_STEP, 0).amin(1),
        *(span.mean(1) for span in attack.tensor_split(list(_ATTACK_FRAMES[1:-1]), dim=1)),
    ]
    return torch.cat(parts, dim=1).numpy()


@cache
def _coarsening(bins: int) -> torch.Tensor:
    """(bins, bins // 4) the mean of each four bands."""
    return torch.eye(bins // 4).repeat_interleave(4, dim=0) / 4
