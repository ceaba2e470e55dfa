"""Anything that FFmpeg reads, as one continuous stream of mono float32 samples."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr
from av.audio.plane import AudioPlane

from naghma.errors import AudioError

logger = logging.getLogger(__name__)

# Python's cost is by the frame, so codec frames of about 25 ms are gathered into large ones.
_LARGE_FRAME = 1 << 15
# A stream is labelled as it arrives, so there FFmpeg may neither read ahead nor gather much.
_LIVE_FRAME = 1 << 10
_LIVE_OPTIONS = {"probesize": "4096", "analyzeduration": "1", "max_size": "4096"}
# Float files may pass full scale, but not by 24 dB. Far beyond it, a power would overflow.
_LOUDEST = 16.0
# A lower rate comes from a damaged header, and would turn seconds into days.
_LOWEST_RATE = 1000
# Frames' times waver by less than the first, and a jump beyond the second is a clock that was reset.
_JITTER_S, _LONGEST_GAP_S = 0.1, 60
_FORM = attrgetter("format.name", "layout.nb_channels", "sample_rate")
# For each of FFmpeg's sample formats: the type, the value of silence, and full scale.
_SAMPLES = {
    "u8": ("u1", 2**7, 2**7),
    "s16": ("i2", 0, 2**15),
    "s32": ("i4", 0, 2**31),
    "s64": ("i8", 0, 2**63),
    "flt": ("f4", 0, 1),
    "dbl": ("f8", 0, 1),
}


def stream(source: Path | BinaryIO, *, rate: int, start_s: float = 0.0) -> Iterator[np.ndarray]:
    """Yield `source` as mono pieces of uneven length at `rate` Hz, on one scale (full scale is 1) for all formats.

    Nothing is taken from the header's duration. Damaged stretches become silence and a cut-off file yields what it
    has, each with a warning. `start_s` seeks, to within a codec frame. Raises `AudioError` if there is no sound at all.
    """
    resampler, source_rate = None, 0
    for channels, frame_rate in _frames(source, start_s):
        if frame_rate < _LOWEST_RATE:
            raise AudioError(f"its header gives a sample rate of {frame_rate} Hz, which cannot be right")
        if frame_rate != source_rate:
            if resampler is not None:
                yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
            resampler, source_rate = soxr.ResampleStream(frame_rate, rate, 1), frame_rate
        assert resampler is not None
        yield resampler.resample_chunk(_mono(channels))
    if resampler is None:
        raise AudioError("it holds no sound that can be decoded")
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def blocks(pieces: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Cut a stream into blocks of `size` samples. The last is shorter, and none is empty."""
    held, samples = [np.empty(0, np.float32)], 0
    for piece in pieces:
        held.append(piece)
        samples += len(piece)
        if samples >= size:
            *whole, rest = np.split(np.concatenate(held), range(size, samples + 1, size))
            yield from whole
            held, samples = [rest], len(rest)
    if samples:
        yield np.concatenate(held)


def excerpt(path: Path, *, rate: int, start_s: float, duration_s: float) -> np.ndarray:
    """Up to `duration_s` of a recording from `start_s`, without decoding the rest."""
    return next(blocks(stream(path, rate=rate, start_s=start_s), round(duration_s * rate)), np.empty(0, np.float32))


def _frames(source: Path | BinaryIO, start_s: float) -> Iterator[tuple[np.ndarray, int]]:
    """Yield (channels, samples) arrays with their sample rate."""
    size = _LIVE_FRAME if _is_live(source) else _LARGE_FRAME
    # Broadcast captures change rate and channels midway.
    for (_, _, rate), run in groupby(_decoded(source, start_s), _FORM):
        held, samples = [], 0
        for frame in run:
            held.append(frame)
            samples += frame.samples
            if samples >= size:
                yield _joined(held), rate
                held, samples = [], 0
        if samples:
            yield _joined(held), rate


def _joined(frames: list[av.AudioFrame]) -> np.ndarray:
    """Frames of one form as (channels, samples) float32. FFmpeg's converter would cost half as much as decoding."""
    form, channels = frames[0].format, frames[0].layout.nb_channels
    (kind, silence, full), planes = _SAMPLES[form.packed.name], channels if form.is_planar else 1
    width = form.bytes * channels // planes
    data = bytearray().join(
        [memoryview(AudioPlane(frame, plane))[: width * frame.samples] for plane in range(planes) for frame in frames]
    )
    samples = np.frombuffer(data, kind).astype(np.float32, copy=False)
    if full != 1:
        samples = (samples - silence) / np.float32(full)
    return samples.reshape(channels, -1) if form.is_planar else samples.reshape(-1, channels).T


def _is_live(source: Path | BinaryIO) -> bool:
    """An open stream, or a path such as a named pipe's."""
    return not (isinstance(source, Path) and source.is_file())


def _decoded(source: Path | BinaryIO, start_s: float) -> Iterator[av.AudioFrame]:
    # A playlist renamed as audio must not make FFmpeg open the network.
    options = {"protocol_whitelist": "file"} | (_LIVE_OPTIONS if _is_live(source) else {})
    name = f"file:{source}" if isinstance(source, Path) else source
    try:
        container = av.open(name, "r", options=options, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        raise AudioError(f"it cannot be opened as audio ({error.strerror})") from error
    with container:
        track = container.streams.best("audio")
        if not isinstance(track, av.AudioStream):
            raise AudioError("it has no sound track")
        # A broadcast capture's clock does not start at 0.
        seek_s = start_s + float((track.start_time or 0) * (track.time_base or 0)) if start_s else None
        damaged = heard = False
        for frame in _mended(_frames_or_damage(container, track, seek_s)):
            if frame is None:
                damaged = True
            elif seek_s is None or frame.time is None or frame.time + frame.samples / frame.sample_rate > seek_s:
                heard = True
                yield frame
    if damaged and heard and not _is_live(source):
        logger.warning("%s is damaged or cut off; the part that decodes is used", source)


def _frames_or_damage(
    container: av.container.InputContainer, track: av.AudioStream, seek_s: float | None
) -> Iterator[av.AudioFrame | None]:
    """The track's frames, with None wherever FFmpeg reports damage."""
    try:
        if seek_s is not None:
            container.seek(round(seek_s * av.time_base))
        for packet in container.demux(track):
            if packet.is_corrupt:
                yield None
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None


def _mended(frames: Iterable[av.AudioFrame | None]) -> Iterator[av.AudioFrame | None]:
    """Put silence where the frames' times show that sound was lost, so that what follows keeps its place."""
    end_s: float | None = None
    least_s = _JITTER_S
    for frame in frames:
        if frame is None:
            least_s = 0.0
        else:
            start_s, rate = end_s if frame.time is None else frame.time, frame.sample_rate
            if start_s is not None and end_s is not None and least_s + 1 / rate < start_s - end_s <= _LONGEST_GAP_S:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, round((start_s - end_s) * rate)), "f"), "flt", "mono")
                silence.sample_rate = rate
                yield from (None, silence)
            end_s, least_s = None if start_s is None else start_s + frame.samples / rate, _JITTER_S
        yield frame


def _mono(channels: np.ndarray) -> np.ndarray:
    """The mean of the channels, or the first one where they cancel, as they do when one is wired in reverse."""
    if not -_LOUDEST <= channels.min() <= channels.max() <= _LOUDEST:
        channels = np.nan_to_num(channels, nan=0.0, posinf=0.0, neginf=0.0).clip(-_LOUDEST, _LOUDEST)
    first = channels[0]
    if len(channels) == 1:
        return first
    mix = sum(channels[1:], first) / len(channels)
    cancelled = np.einsum("i,i", mix, mix) < 0.05 * np.einsum("i,i", first, first)
    return np.ascontiguousarray(first) if cancelled else mix
