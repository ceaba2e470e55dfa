"""Bring a very loud or very quiet recording to a usual level, so that its features do not depend on its gain."""

import numpy as np

from naghma.features.activity import find_sound
from naghma.features.demux import Findings
from naghma.features.stored import SILENT_DB
from naghma.features.texture import Texture

# Between these levels, the range of the stored spectrogram and the speech filter both suit a recording as it is.
_QUIETEST_DB, _LOUDEST_DB = -45, 0
_USUAL_DB = -20


def levelling_gain(loudness_db: np.ndarray, textures: np.ndarray, findings: Findings) -> float:
    """What to multiply a recording by: 1 for most. A blank recording is not raised."""
    shift_db = 0.0
    if loudness_db.max() <= SILENT_DB and findings.high_resolution and (textures == Texture.EVENTFUL).any():
        shift_db = _USUAL_DB - loudness_db.max()
    sounding, level_db = find_sound(loudness_db + shift_db, textures)
    if not sounding.any():
        return 1.0
    top_db = float(level_db[sounding].max() - shift_db)
    return 1.0 if _QUIETEST_DB <= top_db <= _LOUDEST_DB else 10 ** ((_USUAL_DB - top_db) / 20)


def with_gain(samples: np.ndarray, rate: int, gain: float) -> np.ndarray:
    """`samples` times a `levelling_gain`. A loud moment gets less, or it would overload the stored spectrogram."""
    if gain == 1:
        return samples
    seconds = np.split(samples, range(rate, len(samples), rate))
    most = [10 ** (_USUAL_DB / 20) / (np.sqrt(np.square(second, dtype=float).mean()) + 1e-20) for second in seconds]
    return np.concatenate([second * np.float32(min(gain, own)) for second, own in zip(seconds, most, strict=True)])
