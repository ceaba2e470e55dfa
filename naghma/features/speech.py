"""Find the spoken parts of a recording, and leave singing alone.

Silero VAD says where there is a voice, sung or spoken. A singer holds pitches and vowels and sings through the
syllables, and a speaker does not, so a voice is speech only where it does not sing.
"""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from naghma.features.spectra import spectrogram
from naghma.features.voice_activity import HOP, voice_probabilities

SPEECH_RATE = 16_000
"""The sample rate, in Hz, of the audio that the speech filters take."""

# The cues come from 64 ms spectra. These bins are 80 to 2,500 Hz, 625 to 2,500 Hz, and 30 to 4,000 Hz.
_VOICE_BAND, _UPPER_BAND, _WIDE_BAND = slice(5, 160), slice(40, 160), slice(2, 250)
# The first bins of the bands whose levels tell one vowel or consonant from another.
_TIMBRE_BANDS = (5, 20, 35, 55, 80, 120, 170, 250, 380)
# 128 to 224 ms: longer than most spoken vowels, and one of these is a whole cycle of any vibrato.
_HELD_LAGS = range(4, 8)
_SYLLABLE_FRAMES = 9
_PHRASE_FRAMES = 157
_SUREST_LOGIT = 8

# The log odds of speech: a logistic regression on the means of `_cues`, rounded. docs/speech.md names its data.
_WEIGHTS = {"sureness": 6, "steady": -11.5, "unbroken": -12, "background": 10, "timbre change": 11}
_BIAS = -1.9
# As either cue rises across its range, the probability of speech is scaled down to 0, whatever the other cues are.
# Speech measures about 0.55 and 0.3.
_SUNG = {"held": (0.76, 0.84), "steady": (0.62, 0.72)}

_LEAST_SCORE = 0.35
_LEAST_SPEECH_S = 1.5
_LONGEST_PAUSE_S = 2


def speech_scores(samples: np.ndarray) -> np.ndarray:
    """The share of each second of one block that is spoken: (ceil(seconds),) float32 from 0 to 1.

    `samples` is mono float32 at `SPEECH_RATE`. Nothing is remembered between calls. A block shorter than a second
    scores 0, since a drum stroke and a syllable cannot be told apart in so little.
    """
    seconds = -(-len(samples) // SPEECH_RATE)
    if len(samples) < SPEECH_RATE:
        return np.zeros(seconds, np.float32)
    probabilities = voice_probabilities(samples)
    # Only probabilities above 0.5 count: Silero gives middling ones to staccato reeds, and nearly 1 to speech.
    voice = np.maximum(2 * probabilities - 1, 0)
    scores = by_second(voice, seconds)
    if scores.max() >= _LEAST_SCORE:
        scores = by_second(voice * _spoken(samples, probabilities), seconds)
    return scores


def find_speech(scores: np.ndarray) -> np.ndarray:
    """Which seconds of a recording are speech, as (seconds,) bool, from the joined scores of all its blocks.

    A passage needs a second and a half of speech in all, or less in a recording of a few seconds. It takes in pauses
    of up to two seconds, within it and between it and either end of the recording.
    """
    speech = np.zeros(len(scores), bool)
    spoken = np.flatnonzero(scores >= _LEAST_SCORE)
    least_s = np.clip(_LEAST_SCORE * len(scores), 1, _LEAST_SPEECH_S)
    for passage in np.split(spoken, np.flatnonzero(np.diff(spoken) > _LONGEST_PAUSE_S + 1) + 1):
        if scores[passage].sum() >= least_s:
            start, end = passage[0], passage[-1] + 1
            start = start if start > _LONGEST_PAUSE_S else 0
            end = end if len(scores) - end > _LONGEST_PAUSE_S else len(scores)
            speech[start:end] = True
    return speech


def _spoken(samples: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(frames,) the probability that the voice in the five seconds around each frame is speaking.

    Loud frames weigh more, so music beneath an announcer hardly counts.
    """
    # Each spectrum is centred on the middle of one of the network's frames.
    centred = np.pad(samples, (0, HOP))[HOP // 2 :]
    spectra = spectrogram(centred, window=2 * HOP, hop=HOP, size=2 * HOP)[: len(probabilities)]
    loudness = np.linalg.norm(spectra[:, _VOICE_BAND], axis=1) + 1e-20
    cues = _cues(spectra, loudness) | {"sureness": logit(probabilities).clip(0, _SUREST_LOGIT) / _SUREST_LOGIT}
    weights = loudness * (probabilities > 0.5)
    *sums, total = ndimage.correlate1d(
        [*(weights * cue for cue in cues.values()), weights], np.ones(_PHRASE_FRAMES), mode="constant"
    )
    means = dict(zip(cues, np.divide(sums, total + 1e-30), strict=True))
    sung = np.max([np.interp(means[name], turn, (0, 1)) for name, turn in _SUNG.items()], axis=0)
    return (1 - sung) * expit(_BIAS + sum(weight * means[name] for name, weight in _WEIGHTS.items()))


def _cues(spectra: np.ndarray, loudness: np.ndarray) -> dict[str, np.ndarray]:
    """Measures of each frame, from 0 to about 1, that differ between speech and singing."""
    roots = np.sqrt(spectra[:, : _WIDE_BAND.stop])
    timbre = np.add.reduceat(spectra**2, _TIMBRE_BANDS, axis=1) ** 0.25
    timbre /= np.linalg.norm(timbre, axis=1, keepdims=True) + 1e-20
    return {
        "held": _held(spectra[:, _VOICE_BAND], _HELD_LAGS),
        # Even a staccato note keeps its upper partials in place for 64 ms. A spoken pitch glides.
        "steady": _held(roots[:, _UPPER_BAND], [2]),
        "unbroken": _unbroken(loudness),
        # Noise and reverberation also fill the dips between syllables, and fill them most in the faint bins.
        "background": _unbroken(roots[:, _WIDE_BAND].sum(axis=1) + 1e-20),
        "timbre change": np.pad(np.linalg.norm(timbre[3:] - timbre[:-3], axis=1), (1, 2)),
    }


def _unbroken(levels: np.ndarray) -> np.ndarray:
    """(frames,) the share of each level that lasts for longer than a long syllable."""
    return ndimage.grey_opening(levels, _SYLLABLE_FRAMES) / levels


def _held(spectra: np.ndarray, lags: Iterable[int]) -> np.ndarray:
    """(frames,) how well the partials match those `lags` earlier or later. No pitch needs to be tracked."""
    # Without its envelope, a spectrum says where the partials are and not which vowel they make.
    partials = spectra - ndimage.uniform_filter1d(spectra, 15, axis=1)
    partials /= np.linalg.norm(partials, axis=1, keepdims=True) + 1e-20
    held = np.zeros(len(spectra))
    for lag in lags:
        match = np.einsum("fb,fb->f", partials[lag:], partials[:-lag])
        for side in (held[lag:], held[:-lag]):
            np.maximum(side, match, out=side)
    return held


def by_second(frames: np.ndarray, seconds: int) -> np.ndarray:
    """Values for 32 ms frames as (seconds,) means. A last, partial second counts for only what it holds."""
    sums = np.bincount(np.arange(len(frames)) * HOP // SPEECH_RATE, weights=frames, minlength=seconds)
    return np.minimum(sums * HOP / SPEECH_RATE, 1).astype(np.float32)
