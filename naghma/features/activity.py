"""Which seconds of a recording are music, which are speech, and which are silence."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import binary_closing, binary_dilation

from naghma.features.speech import find_speech
from naghma.features.stored import SILENT_DB, Features
from naghma.features.texture import Texture

# A slice this far below the loudest is silence, unless it is eventful and near the recording's typical level.
_BELOW_PEAK_DB, _AROUND_TYPICAL_DB = 40, 20
# Fewer slices than this say nothing of a typical level, nor that a test tone is not the recording's subject.
_FEWEST_SLICES = 3
# A slice is fading if it is this much quieter than each of the two before it.
_FADING_DB = 0.5
_SHORTEST_TAIL_S = 0.25
# A recording with at least this share of speech, and less than this much other sound, is all speech: the rest is breath
# and room noise. The same share decides whether a labelled passage is speech or applause.
TALK_SHARE, _TALK_REST_S = 0.8, 10


def find_sound(loudness_db: np.ndarray, textures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where there is sound, as (slices,) bool, and the level in dB by which to weigh each slice.

    Silence is judged against the recording's own levels. Test tones, hiss, hum and the tails of notes are not sound. A
    moment far louder than the rest hides nothing, and weighs as much as a typical slice.
    """
    textures = textures if len(textures) else np.full(len(loudness_db), Texture.STEADY)
    audible, tones = loudness_db > SILENT_DB, textures == Texture.TEST_TONE
    # Hiss beside a tone is no reason to drop the tone, and nor are the other notes of a melody of sine waves.
    near_peak = loudness_db > loudness_db.max(initial=SILENT_DB) - _BELOW_PEAK_DB
    other = audible & ~tones & (near_peak | (textures != Texture.STEADY))
    if other.sum() >= _FEWEST_SLICES and (textures[other] == Texture.SINE).mean() < 0.5:
        # A tone starts and ends within the slices beside it, or spills into their spectra.
        audible &= ~binary_dilation(tones)
    loud = audible & (loudness_db > loudness_db[audible].max(initial=SILENT_DB) - _BELOW_PEAK_DB)
    eventful = audible & (textures != Texture.STEADY)

    before = sliding_window_view(np.concatenate([[-np.inf, -np.inf], loudness_db]), 2)[:-1].min(axis=1)
    sustained = (loud | eventful) & (loudness_db > before - _FADING_DB)
    if (sustained & eventful).sum() < _FEWEST_SLICES:
        return loud, loudness_db
    typical_db = np.median(loudness_db[sustained])
    # Dense music has the odd second in which no note or stroke stands out.
    among_events = eventful | binary_closing(eventful, np.ones(_FEWEST_SLICES))
    sounding = loud | (audible & among_events & (loudness_db > typical_db - _AROUND_TYPICAL_DB))
    return sounding, np.where(loudness_db > typical_db + _AROUND_TYPICAL_DB, typical_db, loudness_db)


def slice_weights(features: Features) -> np.ndarray:
    """(slices,) weights for averaging over slices, which grow with a slice's loudness and its length."""
    _, level_db = find_sound(features.loudness_db, features.textures)
    return np.minimum(features.duration_s - np.arange(len(level_db)), 1) * 10 ** (level_db / 40)


def activity(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Two (slices,) masks: where there is sound, and where there is speech, its pauses included."""
    sounding, _ = find_sound(features.loudness_db, features.textures)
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
