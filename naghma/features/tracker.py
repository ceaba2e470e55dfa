"""Track the pitch of the leading melody in audio."""

from functools import cache
from numbers import Real
from pathlib import Path

import numpy as np
import soxr
import torch
from numpy.typing import ArrayLike
from safetensors.torch import load_file
from scipy.ndimage import binary_opening

from naghma.errors import InputError
from naghma.features.decode import mono
from naghma.features.pitch import PITCH_RATE, SAMPLE_RATE
from naghma.features.pitch_candidates import LOWEST_HZ, find_candidates
from naghma.features.pitch_network import PitchNetwork

_WEIGHTS = Path(__file__).with_name("pitch_network.safetensors")
_HOP = SAMPLE_RATE // PITCH_RATE
_BLOCK_FRAMES = 30 * PITCH_RATE
# A frame is voiced where the network gives a melody this probability, for at least this many frames.
_VOICED, _SHORTEST_FRAMES = 0.6, 3
_LOWEST_RATE, _HIGHEST_RATE = 1000, 1_000_000
_MOST_CHANNELS = 64


def track_pitch(samples: ArrayLike, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """The pitch of the leading voice or instrument, 50 times a second, from 65 to 1,560 Hz.

    `samples` holds audio at `rate` Hz, as integers or floats on any scale. It is (samples,), (samples, channels) or
    (channels, samples), and channels are mixed. Returns two (frames,) arrays: the time of each frame's centre in
    seconds, and its pitch in Hz, which is 0 where there is no melody.
    """
    sound = _as_mono(samples)
    if not isinstance(rate, Real) or not _LOWEST_RATE <= rate <= _HIGHEST_RATE:
        raise InputError(
            f"rate must be the sample rate in Hz, from {_LOWEST_RATE:,} to {_HIGHEST_RATE:,}, not {rate!r}"
        )
    sound = soxr.resample(sound, float(rate), SAMPLE_RATE)
    frames = -(-len(sound) // _HOP)
    # Blocks of equal length, since a drone cannot be told from a note in a short last one.
    starts = np.linspace(0, frames, -(-frames // _BLOCK_FRAMES) + 1).astype(int)[1:-1] * _HOP
    return np.arange(frames) / PITCH_RATE, np.concatenate([track_block(block) for block in np.split(sound, starts)])


@torch.inference_mode()
def track_block(samples: np.ndarray) -> np.ndarray:
    """The pitch track, ceil(len / 320) frames long, of one block of mono audio at `SAMPLE_RATE`.

    Blocks of about 30 s suit it: in much shorter ones a held note looks like a drone.
    """
    if not np.any(samples):
        return np.zeros(-(-len(samples) // _HOP), np.float32)
    found = find_candidates(samples)
    logits = _network()(torch.from_numpy(found.inputs)[None], torch.from_numpy(found.cents)[None])[0]
    probabilities = logits.softmax(dim=1).numpy()
    cents = found.cents[np.arange(len(logits)), probabilities[:, :-1].argmax(axis=1)]
    voiced = binary_opening(probabilities[:, -1] < 1 - _VOICED, np.ones(_SHORTEST_FRAMES))
    return np.where(voiced, LOWEST_HZ * 2 ** (cents / 1200), 0).astype(np.float32)


@cache
def _network() -> PitchNetwork:
    with torch.device("meta"):  # Random initial weights would use up draws of a seeded run.
        network = PitchNetwork()
    network.load_state_dict(load_file(_WEIGHTS), assign=True)
    return network.float().eval()


def _as_mono(samples: ArrayLike) -> np.ndarray:
    """(samples,) float32 with no constant offset, and a peak of about 1."""
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"samples must be an array of numbers ({error})") from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"samples must be integers or floats, not {array.dtype.name}; read a file with soundfile.read")
    if array.ndim not in (1, 2) or (array.ndim == 2 and min(array.shape) > _MOST_CHANNELS):
        raise InputError(f"samples must be (samples,), (samples, channels) or (channels, samples), not {array.shape}")
    if not array.size:
        return np.zeros(0, np.float32)
    lowest, highest = float(array.min()), float(array.max())
    if not np.isfinite([lowest, highest]).all():
        raise InputError("samples holds NaN or infinite values")
    channels = np.atleast_2d(array.T if array.shape[0] > array.shape[-1] else array)
    scaled = np.empty(channels.shape, np.float32)
    np.divide(channels, max(highest, -lowest) or 1, out=scaled, dtype=np.float64, casting="same_kind")
    scaled -= scaled.mean(axis=1, keepdims=True)
    return mono(scaled)
