"""From one recording to its features, block by block, so that memory does not grow with its length."""

import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soxr

from naghma.catalog.scan import is_pitch_track
from naghma.errors import AudioError
from naghma.features import chroma, decode, pitch, speech, tonic
from naghma.features.mel import MelStream
from naghma.features.panns import panns_speech_scores
from naghma.features.pretrained import embed_slices, load_pretrained
from naghma.features.stored import LONGEST_S, SILENT_DB, Features
from naghma.settings.features import Features as Settings

BLOCK_S = 30
_RATE = 16_000
"""What every listener but the mel spectrogram takes."""
# After a recording's first block, the pretrained view hears only the loudest of each five slices.
_PRETRAINED_STRIDE = 5
_SPECTROGRAM_FRAMES = 938


def sample_rate(settings: Settings) -> int:
    """The rate at which recordings are decoded."""
    return settings.sample_rate if settings.kind == "mel" else _RATE


def frame_rate(settings: Settings) -> float:
    """Stored frames a second."""
    return settings.sample_rate / settings.hop if settings.kind == "mel" else _SPECTROGRAM_FRAMES / BLOCK_S


def extract(path: Path, settings: Settings, frames: BinaryIO) -> Features:
    """The features of a sound file, a pitch track or a spectrogram. Frames go to `frames`, not into the result."""
    if is_pitch_track(path):
        return _from_pitch_track(path, settings, frames)
    if path.suffix.lower() == ".npy":
        return _from_spectrogram(path, settings, frames)
    rate = sample_rate(settings)
    return _from_blocks(decode.blocks(decode.stream(path, rate=rate), BLOCK_S * rate), settings, frames)


def extract_samples(samples: np.ndarray, settings: Settings, *, pretrained_from_s: int = 0) -> Features:
    """The features, frames included, of some samples at `sample_rate`. The pretrained view may start late."""
    frames = io.BytesIO()
    blocks = decode.blocks([samples], BLOCK_S * sample_rate(settings))
    features = _from_blocks(blocks, settings, frames, pretrained_from_s)
    return replace(features, frames=np.frombuffer(frames.getvalue(), np.uint8).reshape(-1, features.bins))


def from_pitch(pitch_hz: np.ndarray) -> Features:
    """The features of a pitch track, in which a second without a pitch is silence."""
    sounding = _slices(pitch_hz, pitch.PITCH_RATE)[0].max(axis=1) > 0
    return _without_sound(len(pitch_hz) / pitch.PITCH_RATE, sounding, pitch_hz)


def _from_blocks(
    blocks: Iterable[np.ndarray], settings: Settings, frames: BinaryIO, pretrained_from_s: int = 0
) -> Features:
    rate, samples = sample_rate(settings), 0
    mel = MelStream(rate=rate, fft=settings.fft, hop=settings.hop, mels=settings.mels)
    parts: defaultdict[str, list[np.ndarray]] = defaultdict(list)
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        start_s, samples = samples // rate, samples + len(block)
        if start_s >= LONGEST_S:
            raise AudioError(f"it is longer than the limit of {LONGEST_S // 3600} hours; cut it into parts")
        slices, lengths = _slices(block, rate)
        loudness_db = 10 * np.log10(np.einsum("si,si->s", slices, slices) / lengths + 1e-20)
        plain = (
            block
            if rate == _RATE
            else soxr.resample(np.pad(block, (0, 0 if following is not None else 8)), rate, _RATE)
        )
        plain = plain[: len(slices) * _RATE]
        parts["loudness_db"].append(loudness_db.astype(np.float32))
        parts["speech"].append(_speech(plain, settings, len(slices)))
        if settings.kind == "mel":
            frames.write(mel.push(block, last=following is None).tobytes())
        else:
            parts["pitch_hz"].append(pitch.track_pitch(plain))
            parts["drone"].append(tonic.measure_drone(plain))
        if settings.kind == "chroma":
            frames.write(_chroma_bytes(chroma.chroma(plain)))
        heard = _worth_hearing(loudness_db, first=not start_s)
        heard = heard[start_s + heard >= pretrained_from_s]
        if settings.has_pretrained and len(heard):
            embeddings = embed_slices(load_pretrained(settings), plain, heard)
            parts["pretrained"].append(np.hstack(embeddings))
            parts["pretrained_widths"] = [np.array([own.shape[1] for own in embeddings])]
            parts["heard"].append(start_s + heard)
    if not samples:
        raise AudioError("it holds no sound that can be decoded")
    arrays = {name: np.concatenate(own) for name, own in parts.items()}
    return Features(duration_s=samples / rate, bins=settings.mels if settings.kind == "mel" else 12, **arrays)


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


def _worth_hearing(loudness_db: np.ndarray, *, first: bool) -> np.ndarray:
    stride = 1 if first else _PRETRAINED_STRIDE
    runs = np.pad(loudness_db, (0, -len(loudness_db) % stride), constant_values=-np.inf).reshape(-1, stride)
    loudest = stride * np.arange(len(runs)) + runs.argmax(axis=1)
    return loudest[loudness_db[loudest] > SILENT_DB]


def _chroma_bytes(chromagram: np.ndarray) -> bytes:
    return np.rint(255 * chromagram).astype(np.uint8).tobytes()


def _from_pitch_track(path: Path, settings: Settings, frames: BinaryIO) -> Features:
    if settings.kind == "mel":
        raise AudioError("it is a pitch track, and this recipe listens to timbre")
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
