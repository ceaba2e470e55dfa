"""From one recording to its features, block by block, so that memory does not grow with its length."""

import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soxr

from naghma.catalog.scan import is_pitch_track
from naghma.errors import AudioError
from naghma.features import chroma, decode, drone, pitch, speech
from naghma.features.applause import applause_scores
from naghma.features.comb_tracker import track_by_combs
from naghma.features.demux import Findings
from naghma.features.gain import levelling_gain, with_gain
from naghma.features.mel import MelStream
from naghma.features.panns import panns_speech_scores
from naghma.features.pretrained import embed_slices, load_pretrained
from naghma.features.stored import LONGEST_S, SILENT_DB, Features
from naghma.features.texture import textures
from naghma.features.tracker import track_block
from naghma.settings.features import Features as Settings

BLOCK_S = 30
_RATE = 16_000
"""What every analysis but the mel spectrogram takes."""
# After a recording's first block, the pretrained encoder embeds only the loudest of each five slices.
_PRETRAINED_STRIDE = 5
_SPECTROGRAM_FRAMES = 938

Output = tuple[Settings, BinaryIO]
"""One kind of features to extract, and the file that is to hold its frames."""


def sample_rate(settings: Settings) -> int:
    """The rate at which recordings are decoded."""
    return settings.sample_rate if settings.kind == "mel" else _RATE


def frame_rate(settings: Settings) -> float:
    """Stored frames a second."""
    return settings.sample_rate / settings.hop if settings.kind == "mel" else _SPECTROGRAM_FRAMES / BLOCK_S


def is_sound(path: Path) -> bool:
    """Whether `path` is to be decoded, unlike a pitch track or a spectrogram."""
    return not is_pitch_track(path) and path.suffix.lower() != ".npy"


def extract(path: Path, settings: Settings, frames: BinaryIO) -> Features:
    """The features of a sound file, a pitch track or a spectrogram. Frames go to `frames`, not into the result."""
    return extract_together(path, [(settings, frames)])[0]


def extract_together(path: Path, outputs: Sequence[Output]) -> list[Features]:
    """`extract` for several settings of one `sample_rate`, which share the decoding and the speech filter.

    A recording that proves to be at an unusual level or on another scale is extracted again at a usual one.
    """
    if not is_sound(path):
        _rewind(outputs)
        read = _from_pitch_track if is_pitch_track(path) else _from_spectrogram
        return [read(path, settings, frames) for settings, frames in outputs]
    rate, findings = sample_rate(outputs[0][0]), Findings()

    def at_gain(gain: float) -> list[Features]:
        _rewind(outputs)
        blocks = decode.blocks(decode.stream(path, rate=rate, findings=findings), BLOCK_S * rate)
        return _from_blocks((with_gain(block, rate, gain) for block in blocks), outputs)

    found = at_gain(1)
    if findings.scale != 1:
        found = at_gain(1)
    if (gain := levelling_gain(found[0].loudness_db, found[0].textures, findings)) != 1:
        found = at_gain(gain)
    return [replace(features, damage=findings.damage) for features in found]


def _rewind(outputs: Sequence[Output]) -> None:
    for _, frames in outputs:
        frames.seek(0)
        frames.truncate()


def extract_samples(samples: np.ndarray, settings: Settings, *, pretrained_from_s: int = 0) -> Features:
    """The features, frames included, of some samples at `sample_rate`. The pretrained encoder may start late."""
    frames = io.BytesIO()
    blocks = decode.blocks([samples], BLOCK_S * sample_rate(settings))
    [features] = _from_blocks(blocks, [(settings, frames)], pretrained_from_s)
    return replace(features, frames=np.frombuffer(frames.getvalue(), np.uint8).reshape(-1, features.bins))


def measure_slices(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """`Features.loudness_db` and `Features.textures` of some samples."""
    slices, lengths = _slices(samples, rate)
    loudness_db = 10 * np.log10(np.einsum("si,si->s", slices, slices) / lengths + 1e-20)
    return loudness_db.astype(np.float32), textures(slices, lengths)


def from_pitch(pitch_hz: np.ndarray) -> Features:
    """The features of a pitch track, in which a second without a pitch is silence."""
    sounding = _slices(pitch_hz, pitch.PITCH_RATE)[0].max(axis=1) > 0
    return _without_sound(len(pitch_hz) / pitch.PITCH_RATE, sounding, pitch_hz)


@dataclass(frozen=True)
class _Block:
    """Up to `BLOCK_S` of a recording, with what is the same for all settings."""

    start_s: int
    last: bool
    samples: np.ndarray
    """At the rate of decoding."""
    plain: np.ndarray
    """At `_RATE`."""
    loudness_db: np.ndarray
    textures: np.ndarray
    speech_by_filter: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)

    def speech(self, settings: Settings) -> np.ndarray:
        which = settings.speech, settings.panns_checkpoint
        if which not in self.speech_by_filter:
            self.speech_by_filter[which] = _speech(self.plain, settings, len(self.loudness_db))
        return self.speech_by_filter[which]

    @cached_property
    def applause(self) -> np.ndarray:
        return applause_scores(self.plain)


class _Extractor:
    """Collects one setting's features from a recording's blocks, which come in order."""

    def __init__(self, settings: Settings, frames: BinaryIO, pretrained_from_s: int) -> None:
        self._settings, self._frames, self._pretrained_from_s = settings, frames, pretrained_from_s
        self._mel = MelStream(rate=sample_rate(settings), fft=settings.fft, hop=settings.hop, mels=settings.mels)
        self._parts: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        """For each array of `Features`, its part from each block."""

    def push(self, block: _Block) -> None:
        settings, parts = self._settings, self._parts
        parts["loudness_db"].append(block.loudness_db)
        parts["textures"].append(block.textures)
        parts["speech"].append(block.speech(settings))
        if settings.speech != "off":
            parts["applause"].append(block.applause)
        if settings.kind == "mel":
            self._frames.write(self._mel.push(block.samples, last=block.last).tobytes())
        else:
            track = track_block if settings.tracker == "network" else track_by_combs
            parts["pitch_hz"].append(track(block.plain))
            parts["drone"].append(drone.measure_drone(block.plain))
        if settings.kind == "chroma":
            self._frames.write(_chroma_bytes(chroma.chroma(block.plain)))
        if settings.has_pretrained:
            self._embed(block)

    def _embed(self, block: _Block) -> None:
        chosen = _slices_to_embed(block.loudness_db, first=not block.start_s)
        chosen = chosen[block.start_s + chosen >= self._pretrained_from_s]
        if len(chosen):
            embeddings = embed_slices(load_pretrained(self._settings), block.plain, chosen, late=block.start_s > 0)
            self._parts["pretrained"].append(np.hstack([own.reshape(len(own), -1) for own in embeddings]))
            self._parts["pretrained_shapes"] = [np.array([own.shape[1:] for own in embeddings])]
            self._parts["embedded"].append(block.start_s + chosen)

    def features(self, duration_s: float) -> Features:
        arrays: dict[str, Any] = {name: np.concatenate(own) for name, own in self._parts.items()}
        return Features(duration_s, bins=self._settings.mels if self._settings.kind == "mel" else 12, **arrays)


def _from_blocks(blocks: Iterable[np.ndarray], outputs: Sequence[Output], pretrained_from_s: int = 0) -> list[Features]:
    rate, count = sample_rate(outputs[0][0]), 0
    extractors = [_Extractor(settings, frames, pretrained_from_s) for settings, frames in outputs]
    for samples, following in pairwise(chain(blocks, [None])):
        assert samples is not None
        start_s, count, last = count // rate, count + len(samples), following is None
        if start_s >= LONGEST_S:
            raise AudioError(f"it is longer than the limit of {LONGEST_S // 3600} hours; cut it into parts")
        loudness_db, own_textures = measure_slices(samples, rate)
        plain = samples if rate == _RATE else soxr.resample(np.pad(samples, (0, 8 if last else 0)), rate, _RATE)
        block = _Block(start_s, last, samples, plain[: len(loudness_db) * _RATE], loudness_db, own_textures)
        for extractor in extractors:
            extractor.push(block)
    if not count:
        raise AudioError("it holds no sound that can be decoded")
    return [extractor.features(count / rate) for extractor in extractors]


def _slices(block: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The block as (slices, rate) samples, padded with silence, and how many samples of each are real."""
    slices = np.pad(block, (0, -len(block) % rate)).reshape(-1, rate)
    return slices, np.minimum(len(block) - rate * np.arange(len(slices)), rate)


def _speech(block: np.ndarray, settings: Settings, slices: int) -> np.ndarray:
    if settings.speech == "off":
        return np.zeros(slices, np.float32)
    if settings.speech == "panns":
        return panns_speech_scores(block, Path(settings.panns_checkpoint))
    return speech.speech_scores(block)


def _slices_to_embed(loudness_db: np.ndarray, *, first: bool) -> np.ndarray:
    stride = 1 if first else _PRETRAINED_STRIDE
    runs = np.pad(loudness_db, (0, -len(loudness_db) % stride), constant_values=-np.inf).reshape(-1, stride)
    loudest = stride * np.arange(len(runs)) + runs.argmax(axis=1)
    return loudest[loudness_db[loudest] > SILENT_DB]


def _chroma_bytes(chromagram: np.ndarray) -> bytes:
    return np.rint(255 * chromagram).astype(np.uint8).tobytes()


def _from_pitch_track(path: Path, settings: Settings, frames: BinaryIO) -> Features:
    if settings.kind == "mel":
        raise AudioError("it is a pitch track, and timbre needs sound")
    pitch_hz = pitch.read_pitch_track(path)
    if settings.kind == "chroma":
        frames.write(_chroma_bytes(chroma.chroma_from_pitch(pitch_hz)))
    return from_pitch(pitch_hz)


def _from_spectrogram(path: Path, settings: Settings, frames: BinaryIO) -> Features:
    if settings.kind != "chroma":
        raise AudioError("it is a spectrogram, which only the preset indian_ragas reads")
    try:
        spectrogram = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise AudioError(f"it cannot be read as a spectrogram ({error})") from error
    for start in range(0, spectrogram.shape[1], _SPECTROGRAM_FRAMES):
        block = spectrogram[:, start : start + _SPECTROGRAM_FRAMES].astype(np.float32)
        frames.write(_chroma_bytes(chroma.chroma_from_spectrogram(block)))
    duration_s = spectrogram.shape[1] * BLOCK_S / _SPECTROGRAM_FRAMES
    return _without_sound(duration_s, np.ones(int(np.ceil(duration_s)), bool), np.empty(0, np.float32))


def _without_sound(duration_s: float, sounding: np.ndarray, pitch_hz: np.ndarray) -> Features:
    loudness_db = np.where(sounding, 0, 2 * SILENT_DB).astype(np.float32)
    return Features(duration_s, loudness_db, np.zeros_like(loudness_db), bins=12, pitch_hz=pitch_hz)
