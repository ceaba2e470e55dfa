"""What kind of sound each second holds, whatever its level. It tells quiet music from hiss, hum and test tones."""

from enum import IntEnum

import numpy as np
import torch

from naghma.features.mel import power_spectra

# A slice is cut into this many frames, so each bin of a spectrum is this many Hz wide at any sample rate.
_FRAMES = 16
# Mains hum and rumble lie below this bin, which is 208 Hz.
_LOWEST_BIN = 13
# A sine wave has this share of its power within so many bins of its peak.
_SINE_SHARE, _SINE_BINS = 0.995, 2
# A test tone's level moves by less than this.
_TONE_RANGE_DB = 0.3
# A partial has this many times the power of the bins at this distance, and a pitched sound has this share in partials.
_PARTIAL_RATIO, _PARTIAL_BINS, _PITCHED_SHARE = 8, 3, 0.15
# Strokes and syllables make the loud frames this much louder than the quiet ones.
_STROKE_DB = 5


class Texture(IntEnum):
    STEADY = 0
    """Silence, or unchanging sound without a pitch, such as hiss and hum."""
    EVENTFUL = 1
    """Notes or strokes."""
    SINE = 2
    """A sine wave whose pitch or level changes."""
    TEST_TONE = 3
    """A sine wave of one pitch and level."""


def textures(slices: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(slices,) `Texture` values for (slices, samples) seconds, of which the first `lengths` samples are real."""
    width = slices.shape[1] // _FRAMES
    frames = torch.from_numpy(slices[:, : _FRAMES * width]).unflatten(1, (_FRAMES, width))
    power = power_spectra(frames).numpy()
    # The first two bins hold any constant offset.
    power[..., :2] = 0
    total = power.sum(axis=2) + 1e-30

    peaks = power.argmax(axis=2)
    near = (peaks[..., None] + np.arange(-_SINE_BINS, _SINE_BINS + 1)).clip(0, power.shape[2] - 1)
    sine = np.take_along_axis(power, near, axis=2).sum(axis=2) > _SINE_SHARE * total
    unchanging = (np.ptp(peaks, axis=1) <= 1) & (np.ptp(10 * np.log10(total), axis=1) < _TONE_RANGE_DB)

    mean, step = power.mean(axis=1), _PARTIAL_BINS
    band, around = (
        mean[:, _LOWEST_BIN:-step],
        (mean[:, _LOWEST_BIN - step : -2 * step] + mean[:, _LOWEST_BIN + step :]) / 2,
    )
    pitched = (band * (band > _PARTIAL_RATIO * around)).sum(axis=1) > _PITCHED_SHARE * total.mean(axis=1)
    levels_db = np.sort(10 * np.log10(power[..., _LOWEST_BIN:].sum(axis=2) + 1e-3 * total), axis=1)
    # The padding of a short slice would pass for the quiet after a stroke.
    struck = (levels_db[:, -2] - levels_db[:, 2] > _STROKE_DB) & (lengths == slices.shape[1])

    mostly_sine = (sine.mean(axis=1) > 0.5) & (np.median(peaks, axis=1) >= _LOWEST_BIN)
    kinds = [sine.all(axis=1) & unchanging & mostly_sine, mostly_sine, pitched | struck]
    return np.select(kinds, [Texture.TEST_TONE, Texture.SINE, Texture.EVENTFUL], Texture.STEADY).astype(np.uint8)
