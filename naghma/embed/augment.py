"""Random changes that keep a window's class. They act on decibels, as the same changes to the sound would."""

import numpy as np
import torch

from naghma.embed.networks import INPUT_FLOOR, INPUT_SCALE
from naghma.features.mel import filter_bank
from naghma.features.stored import DB_PER_STEP
from naghma.hardware import device, fast_dtype
from naghma.settings.sections import Settings

_SHIFTS = 49
_TILTS = 5
_PER_DB = INPUT_SCALE / DB_PER_STEP


class Augmenter:
    """Draws changed copies of (windows, frames, bins) bytes, as a network's input."""

    def __init__(self, frames: np.ndarray, settings: Settings) -> None:
        self._settings = settings.train_encoder.augment
        self._rows, self._length = torch.from_numpy(frames).flatten(0, 1), frames.shape[1]
        bins = frames.shape[2]
        shifts = pitch_shifts(np.linspace(-1, 1, _SHIFTS) * self._settings.semitones, settings)
        self._shifts = (shifts * INPUT_SCALE).to(device(), fast_dtype())
        orders = torch.arange(_TILTS)[:, None]
        self._tilts = torch.cos(orders * torch.linspace(0, torch.pi, bins)) / orders.clamp(min=1).sqrt()

    def __call__(self, windows: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        settings, length, count = self._settings, self._length, len(windows)

        def placed(values: np.ndarray | torch.Tensor) -> torch.Tensor:
            return torch.as_tensor(values).to(fast_dtype()).to(device())

        speeds, moves = rng.uniform(-1, 1, (2, count, 1))
        times = np.rint(np.arange(length) * np.exp(settings.stretch * speeds) + settings.shift * length * moves)
        rows = torch.from_numpy(windows[:, None] * length + times.clip(0, length - 1).astype(int))
        steps = self._rows.index_select(0, rows.flatten()).unflatten(0, (count, length))
        steps[torch.from_numpy((times < 0) | (times >= length))] = 0

        gains = torch.from_numpy(rng.standard_normal((count, 1, _TILTS), np.float32)) @ self._tilts
        shifts = self._shifts.index_select(0, torch.from_numpy(rng.integers(_SHIFTS, size=count)).to(device()))
        changed = torch.baddbmm(placed(gains * (settings.gain_db * _PER_DB) + INPUT_FLOOR), placed(steps), shifts)
        # In decibels the sum of two sounds is close to the louder.
        floors = (
            INPUT_FLOOR + (rng.random((count, 1, 1)) < settings.noise) * rng.uniform(20, 50, (count, 1, 1)) * _PER_DB
        )
        return torch.maximum(changed, placed(floors))


def pitch_shifts(semitones: np.ndarray, settings: Settings) -> torch.Tensor:
    """(shifts, bins, bins) matrices that multiply every frequency of a spectrum by the same ratio.

    Mel bands are evenly spaced below 1 kHz, so moving them all by one step would not keep partials harmonic.
    """
    features = settings.features
    if features.kind == "chroma":
        return torch.stack([torch.eye(12).roll(round(shift), dims=1) for shift in semitones])
    bank = filter_bank(features.sample_rate, features.fft, features.mels).numpy()
    centres = np.maximum.accumulate(np.arange(len(bank)) @ bank / (bank.sum(axis=0) + 1e-12))
    bands = np.arange(features.mels)
    sources = np.interp(centres * 2 ** (-semitones[:, None] / 12), centres, bands)
    return torch.from_numpy(np.maximum(1 - np.abs(sources[:, None, :] - bands[:, None]), 0)).float()
