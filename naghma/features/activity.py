"""Which seconds of a recording are music, which are speech, and which are silence."""

import numpy as np

from naghma.features.speech import find_speech
from naghma.features.stored import SILENT_DB, Features

BELOW_PEAK_DB = 40
_SHORTEST_TAIL_S = 0.25
# What is left between the sentences of a talk is breath and room, not music.
TALK_SHARE, _TALK_REST_S = 0.8, 10


def activity(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Two (slices,) masks: where there is sound, and where there is speech, its pauses included."""
    loudness = features.loudness_db
    sounding = loudness > max(SILENT_DB, loudness.max(initial=SILENT_DB) - BELOW_PEAK_DB)
    if sounding[:-1].any() and features.duration_s - (len(sounding) - 1) < _SHORTEST_TAIL_S:
        sounding[-1] = False
    speech = find_speech(features.speech)
    rest = (sounding & ~speech).sum()
    if rest < _TALK_REST_S and rest <= (1 - TALK_SHARE) * sounding.sum():
        speech |= sounding
    return sounding, speech


def by_window(values: np.ndarray, window_s: int) -> np.ndarray:
    """(slices,) values as (windows, window_s), padded with zeros."""
    return np.pad(values, (0, -len(values) % window_s)).reshape(-1, window_s)
