"""Features of a stream, made anew each second from its last few seconds."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from naghma.catalog.scan import is_pitch_track
from naghma.features import decode
from naghma.features.activity import find_sound
from naghma.features.applause import find_applause
from naghma.features.demux import Findings, is_live
from naghma.features.extract import extract_samples, from_pitch, measure_slices, sample_rate
from naghma.features.gain import levelling_gain, with_gain
from naghma.features.pitch import PITCH_RATE, read_pitch_track
from naghma.features.speech import find_speech
from naghma.features.stored import SILENT_DB, Features
from naghma.features.texture import Texture
from naghma.settings.features import Features as Settings

logger = logging.getLogger(__name__)

# The speech filter needs a few syllables, the pitch tracker must tell a held note from a drone, and a mode is slow.
_SPEECH_S, _PITCH_S, _MELODY_S = 3, 6, 120
# Silence and gain are judged on this many seconds.
_LEVEL_S = 30

Second = tuple[np.ndarray, Findings]
"""Its samples, and what the decoder has found out by its end."""


@dataclass(frozen=True)
class Now:
    features: Features
    """Of a stretch that ends with the present second."""
    music: np.ndarray
    """(slices,) those of the stretch that are to be judged. The last is the present."""
    set_aside: str
    """`speech` or `applause`, if the present second is that and is not to be judged; otherwise empty."""


def decoded_seconds(source: Path | BinaryIO, rate: int) -> Iterator[Second]:
    """The seconds of `source` as they arrive."""
    findings = Findings()
    for samples in decode.blocks(decode.stream(source, rate=rate, findings=findings), rate):
        yield samples, findings
    if findings.damage and not is_live(source):
        logger.warning("%s is damaged: %s", source, findings.damage)


def live_features(
    source: Path | BinaryIO,
    decoded: Iterator[Second],
    settings: Settings,
    *,
    window_s: int,
    keep_speech: bool,
    keep_applause: bool = False,
) -> Iterator[Now]:
    """Yield a `Now` as each second of `source` ends. Speech and applause that are kept count as music.

    `decoded` is its `decoded_seconds`, which several models may share. It is not read if `source` is a pitch track.
    """
    melody = settings.kind == "pitch"
    music: deque[bool] = deque(maxlen=_MELODY_S if melody else window_s)
    pitches: deque[np.ndarray] = deque(maxlen=_MELODY_S)
    drones: deque[np.ndarray] = deque(maxlen=_MELODY_S)
    for features, sounding in _stretches(source, decoded, settings, _PITCH_S if melody else max(window_s, _SPEECH_S)):
        spoken = not keep_speech and bool(find_speech(features.speech)[-1])
        clapped = not keep_applause and sounding and bool(find_applause(features)[-1])
        set_aside = "speech" if spoken else "applause" if clapped else ""
        music.append(sounding and not set_aside)
        if melody:
            pitches.append(features.pitch_hz[(len(features.speech) - 1) * PITCH_RATE :])
            drones.extend(features.drone)
            features = replace(from_pitch(np.concatenate(pitches)), drone=np.array(drones))
        yield Now(features, np.pad(np.array(music), (len(features.speech) - len(music), 0)), set_aside)


def _stretches(
    source: Path | BinaryIO, decoded: Iterator[Second], settings: Settings, length_s: int
) -> Iterator[tuple[Features, bool]]:
    """For each second, the features of up to `length_s` that end with it, and whether it holds sound."""
    if isinstance(source, Path) and is_pitch_track(source) and settings.kind == "pitch":
        for pitch_hz in decode.blocks([read_pitch_track(source)], PITCH_RATE):
            yield from_pitch(pitch_hz), bool(pitch_hz.any())
        return
    rate = sample_rate(settings)
    seconds: deque[np.ndarray] = deque(maxlen=length_s)
    measures: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_LEVEL_S)
    for second, findings in decoded:
        seconds.append(second)
        measures.append(measure_slices(second, rate))
        loudness_db, textures = map(np.concatenate, zip(*measures, strict=True))
        # A stream cannot wait to find out whether a test tone is all that it holds.
        loudness_db[textures == Texture.TEST_TONE] = 2 * SILENT_DB
        gain = levelling_gain(loudness_db, textures, findings)
        sounding, _ = find_sound(loudness_db + 20 * np.log10(gain), textures)
        samples = with_gain(np.concatenate(seconds), rate, gain)
        features = extract_samples(samples, settings, pretrained_from_s=len(seconds) - 1)
        yield features, bool(sounding[-1])
