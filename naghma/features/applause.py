"""Find applause by rules on its spectrum and level, with no trained model.

Many claps make a noise that goes on without gaps, has no partials, and is strongest between 700 and 2,500 Hz, where
cupped hands resonate. Drums have gaps and low notes, cymbals have partials and are brighter, and hiss is flat in both
frequency and time.
"""

import numpy as np
import torch
from scipy import ndimage

from naghma.features.mel import power_spectra
from naghma.features.speech import SPEECH_RATE
from naghma.features.stored import SILENT_DB, Features

_FRAME = 512
# Bins of 31.25 Hz: 125 to 400 Hz, 700 to 2,500 Hz, 4 to 5.5 kHz, and 400 to 3,500 Hz.
_LOW, _CLAPS, _HIGH, _BROAD = slice(4, 13), slice(22, 80), slice(128, 176), slice(13, 112)
# Each measure, in dB, turns from "not applause" to "applause" across its range.
_OVER_LOW, _OVER_HIGH, _RIPPLE, _GAPS, _PEAKS = (-7, -3), (2, 5), (1.7, 1.3), (12, 8), (9, 5)

_LEAST_SCORE = 0.5
_SHORTEST_S = 2
_LONGEST_PAUSE_S = 2
# Noise this far below a recording's loudest second is its background.
_BELOW_PEAK_DB = 35
# Applause swells and fades. Noise that lasts this long with an interquartile range of level below this is a machine's.
_MACHINE_RANGE_DB, _MACHINE_SHORTEST_S = 0.4, 5


def applause_scores(samples: np.ndarray) -> np.ndarray:
    """How much each second of mono float32 `samples` at `SPEECH_RATE` sounds like applause, from 0 to 1.

    The result is (ceil(seconds),) float32, and a last, partial second scores 0.
    """
    scores, whole = np.zeros(-(-len(samples) // SPEECH_RATE), np.float32), len(samples) // SPEECH_RATE
    frames = samples[: whole * SPEECH_RATE].reshape(whole, SPEECH_RATE)[:, : -(SPEECH_RATE % _FRAME)]
    frames = frames.reshape(whole, SPEECH_RATE // _FRAME, _FRAME)
    if whole:
        scores[:whole] = _score(power_spectra(torch.tensor(frames, dtype=torch.float32)).numpy()[..., : _HIGH.stop])
    return scores


def find_applause(features: Features) -> np.ndarray:
    """Which slices of a recording are applause, as (slices,) bool. None are if it has no scores for applause.

    A passage needs two seconds of applause in all, and takes in pauses of up to two seconds.
    """
    loudness_db, applause = features.loudness_db, np.zeros(len(features.loudness_db), bool)
    if not len(features.applause):
        return applause
    loud = loudness_db > max(loudness_db.max() - _BELOW_PEAK_DB, SILENT_DB)
    found = np.flatnonzero(loud & (features.applause >= _LEAST_SCORE))
    for passage in np.split(found, np.flatnonzero(np.diff(found) > _LONGEST_PAUSE_S + 1) + 1):
        if len(passage) >= _SHORTEST_S and not _is_machine_noise(loudness_db[passage]):
            applause[passage[0] : passage[-1] + 1] = True
    return applause


def _score(power: np.ndarray) -> np.ndarray:
    """(seconds,) scores from (seconds, frames, bins) power. Each is that of its least fitting measure."""
    mean = power.mean(axis=1)
    mean_db, levels = _decibels(mean), power[..., _BROAD].sum(axis=2)
    claps_db = np.median(mean_db[:, _CLAPS], axis=1)
    measures = {
        _OVER_LOW: claps_db - _decibels(mean[:, _LOW].mean(axis=1)),
        _OVER_HIGH: claps_db - np.median(mean_db[:, _HIGH], axis=1),
        _RIPPLE: np.abs(mean_db - ndimage.uniform_filter1d(mean_db, 9, axis=1))[:, _BROAD].mean(axis=1),
        # A few pure partials over faint noise leave little ripple, but hold most of the power.
        _PEAKS: _decibels(mean[:, _LOW.start :].mean(axis=1)) - claps_db,
        _GAPS: _decibels(levels.mean(axis=1)) - _decibels(np.sort(levels, axis=1)[:, levels.shape[1] // 4]),
    }
    return np.min([(values - no) / (yes - no) for (no, yes), values in measures.items()], axis=0).clip(0, 1)


def _is_machine_noise(levels_db: np.ndarray) -> bool:
    """Whether these seconds are too even for an audience, as is hiss that came through a narrow channel."""
    return len(levels_db) >= _MACHINE_SHORTEST_S and np.ptp(np.quantile(levels_db, [0.25, 0.75])) < _MACHINE_RANGE_DB


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-20)
