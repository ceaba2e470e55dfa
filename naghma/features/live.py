"""Features of a stream, made anew each second from what has just been heard."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from naghma.catalog.scan import is_pitch_track
from naghma.features import decode
from naghma.features.activity import BELOW_PEAK_DB
from naghma.features.extract import extract_samples, from_pitch, sample_rate
from naghma.features.pitch import PITCH_RATE, read_pitch_track
from naghma.features.speech import find_speech
from naghma.features.stored import SILENT_DB, Features
from naghma.settings.features import Features as Settings

# The speech filter needs a few syllables, the pitch tracker must tell a held note from a drone, and a mode is slow.
_SPEECH_S, _PITCH_S, _MELODY_S = 3, 6, 120
_PEAK_S = 30


@dataclass(frozen=True)
class Now:
    features: Features
    """Of a stretch that ends with the present second."""
    music: np.ndarray
    """(slices,) those of the stretch that are to be judged. The last is the present."""
    spoken: bool


def live_features(source: Path | BinaryIO, settings: Settings, *, window_s: int, keep_speech: bool) -> Iterator[Now]:
    """Yield a `Now` as each second of `source` ends. With `keep_speech`, speech counts as music."""
    melody = settings.kind == "pitch"
    levels: deque[float] = deque(maxlen=_PEAK_S)
    music: deque[bool] = deque(maxlen=_MELODY_S if melody else window_s)
    pitches: deque[np.ndarray] = deque(maxlen=_MELODY_S)
    drones: deque[np.ndarray] = deque(maxlen=_MELODY_S)
    for features in _stretches(source, settings, _PITCH_S if melody else max(window_s, _SPEECH_S)):
        levels.append(features.loudness_db[-1])
        spoken = not keep_speech and bool(find_speech(features.speech)[-1])
        music.append(not spoken and levels[-1] > max(SILENT_DB, max(levels) - BELOW_PEAK_DB))
        if melody:
            pitches.append(features.pitch_hz[(len(features.speech) - 1) * PITCH_RATE :])
            drones.extend(features.drone)
            features = replace(from_pitch(np.concatenate(pitches)), drone=np.array(drones))
        yield Now(features, np.pad(np.array(music), (len(features.speech) - len(music), 0)), spoken)


def _stretches(source: Path | BinaryIO, settings: Settings, length_s: int) -> Iterator[Features]:
    """For each second, the features of up to `length_s` that end with it."""
    if isinstance(source, Path) and is_pitch_track(source) and settings.kind == "pitch":
        yield from map(from_pitch, decode.blocks([read_pitch_track(source)], PITCH_RATE))
        return
    rate = sample_rate(settings)
    seconds: deque[np.ndarray] = deque(maxlen=length_s)
    for second in decode.blocks(decode.stream(source, rate=rate), rate):
        seconds.append(second)
        yield extract_samples(np.concatenate(seconds), settings, pretrained_from_s=len(seconds) - 1)
