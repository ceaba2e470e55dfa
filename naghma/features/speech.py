"""Find the spoken parts of a recording, and leave singing alone.

Silero VAD says where there is a voice, sung or spoken. A singer holds pitches and sings through the
syllables, and a speaker does neither, so a voice is speech only where it does not sing.
"""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.torch import load_file
from scipy import fft, ndimage
from torch import nn

SPEECH_RATE = 16_000
"""The sample rate, in Hz, of the audio that the speech filters take."""

# The network's frames: 32 ms, each with a little of the one before.
_HOP = 512
_CONTEXT = 64
_HANN = np.hanning(257)[:-1].astype(np.float32)

# Held pitch is judged on 64 ms spectra from 80 to 2,500 Hz.
_WINDOW = np.hanning(2 * _HOP).astype(np.float32)
_BAND = slice(5, 160)
# 128 to 224 ms: longer than most spoken vowels, and one of these is a whole cycle of any vibrato.
_LAGS = range(4, 8)
# A note too short for those still keeps its upper partials, from 625 Hz, in place for 64 ms. A spoken pitch glides.
_UPPER, _SHORT_LAG = slice(35, None), 2
_SYLLABLE_FRAMES = 9
_PHRASE_FRAMES = 157
# A voice turns from spoken to sung across each range. Speech measures about 0.55 and 0.3, singing 0.85 and 0.75.
_HELD = (0.76, 0.84)
_HELD_UNBROKEN = (0.48, 0.56)
# Speech measures about 0.2, and staccato notes 0.8.
_STEADY = (0.62, 0.72)

_LEAST_SCORE = 0.35
_LEAST_SPEECH_S = 1.0
_LONGEST_PAUSE_S = 2


def speech_scores(samples: np.ndarray) -> np.ndarray:
    """The share of each second of one block that is spoken: (ceil(seconds),) float32 from 0 to 1.

    `samples` is mono float32 at `SPEECH_RATE`. Nothing is remembered between calls. A block shorter than a second
    scores 0, since a drum stroke and a syllable cannot be told apart in so little.
    """
    seconds = -(-len(samples) // SPEECH_RATE)
    if len(samples) < SPEECH_RATE:
        return np.zeros(seconds, np.float32)
    # Only what lies above even odds counts: the network wavers over staccato reeds, and is sure of speech.
    voice = np.maximum(2 * voice_probabilities(samples) - 1, 0)
    scores = by_second(voice, seconds)
    if scores.max() >= _LEAST_SCORE:
        scores = by_second(voice * (1 - _singing(samples, voice > 0)), seconds)
    return scores


def find_speech(scores: np.ndarray) -> np.ndarray:
    """Which seconds of a recording are speech, as (seconds,) bool, from the joined scores of all its blocks.

    A passage needs a second of speech in all. It takes in pauses of up to two seconds, within it and between it and
    either end of the recording.
    """
    speech = np.zeros(len(scores), bool)
    spoken = np.flatnonzero(scores >= _LEAST_SCORE)
    for passage in np.split(spoken, np.flatnonzero(np.diff(spoken) > _LONGEST_PAUSE_S + 1) + 1):
        if scores[passage].sum() >= _LEAST_SPEECH_S:
            start, end = passage[0], passage[-1] + 1
            start = start if start > _LONGEST_PAUSE_S else 0
            end = end if len(scores) - end > _LONGEST_PAUSE_S else len(scores)
            speech[start:end] = True
    return speech


@torch.inference_mode()
def voice_probabilities(samples: np.ndarray) -> np.ndarray:
    """Silero VAD's probability of a voice in each 32 ms of `samples`, as (ceil(samples / 512),) float32."""
    padded = np.pad(samples.astype(np.float32, copy=False), (_CONTEXT, -len(samples) % _HOP))
    frames = np.pad(sliding_window_view(padded, _CONTEXT + _HOP)[::_HOP], ((0, 0), (0, _CONTEXT)), mode="reflect")
    spectra = np.abs(fft.rfft(sliding_window_view(frames, len(_HANN), axis=1)[:, :: len(_HANN) // 2] * _HANN))
    return _network()(torch.from_numpy(spectra).transpose(1, 2)).numpy()


class _Silero(nn.Module):
    """Silero VAD's 16 kHz network, taking all frames of a block at once where the package steps through them."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(129, 128, 3, padding=1)
        self.conv2 = nn.Conv1d(128, 64, 3, stride=2, padding=1)
        self.conv3 = nn.Conv1d(64, 64, 3, stride=2, padding=1)
        self.conv4 = nn.Conv1d(64, 128, 3, padding=1)
        self.lstm_cell = nn.LSTM(128, 128)
        self.final_conv = nn.Conv1d(128, 1, 1)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        """From (frames, 129, 4) magnitude spectra to (frames,) probabilities."""
        for convolution in (self.conv1, self.conv2, self.conv3, self.conv4):
            hidden = convolution(hidden).relu_()
        hidden, _ = self.lstm_cell(hidden[:, :, 0])
        return self.final_conv(hidden.relu().T)[0].sigmoid()


@cache
def _network() -> _Silero:
    # Importing silero_vad would set torch to one thread for the whole process, so only its weights are read.
    weights = load_file(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")))
    del weights["stft_conv.weight"]  # A Fourier transform, which an FFT does faster.
    with torch.device("meta"):  # Random initial weights would use up draws of a seeded run.
        network = _Silero()
    network.load_state_dict(
        {f"{name}_l0" if name.startswith("lstm") else name: tensor for name, tensor in weights.items()}, assign=True
    )
    return network.eval()


def _singing(samples: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """How far the voice sings in the five seconds around each frame, as (frames,) from 0 to 1.

    It sings if its pitch is well held, or fairly well held with no dips between syllables, as in a fast run, or quite
    steady while it lasts, as in staccato. Loud frames weigh more, so music beneath an announcer hardly counts.
    """
    padded = np.pad(samples, (_HOP // 2, _HOP // 2 + -len(samples) % _HOP))
    spectra = np.abs(fft.rfft(sliding_window_view(padded, len(_WINDOW))[::_HOP] * _WINDOW)[:, _BAND])
    held, steady = _held(spectra, _LAGS), _held(np.sqrt(spectra[:, _UPPER]), [_SHORT_LAG])
    loudness = np.linalg.norm(spectra, axis=1)
    # An opening levels every peak that is shorter than a long syllable.
    unbroken = ndimage.grey_opening(loudness, _SYLLABLE_FRAMES)
    cues = np.stack([held * loudness, held * unbroken, steady * loudness, loudness])
    *sums, total = ndimage.correlate1d(voiced * cues, np.ones(_PHRASE_FRAMES), mode="constant")
    # Where no voice is clear enough to judge, nothing is called speech.
    means = np.divide(sums, total, out=np.ones_like(sums), where=total > 0)
    ranges = (_HELD, _HELD_UNBROKEN, _STEADY)
    return np.max([np.interp(mean, turn, (0, 1)) for mean, turn in zip(means, ranges, strict=True)], axis=0)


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
    sums = np.bincount(np.arange(len(frames)) * _HOP // SPEECH_RATE, weights=frames, minlength=seconds)
    return np.minimum(sums * _HOP / SPEECH_RATE, 1).astype(np.float32)
