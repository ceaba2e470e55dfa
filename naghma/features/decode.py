"""Anything that FFmpeg reads, as one continuous stream of mono float32 samples."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr

from naghma.errors import AudioError

logger = logging.getLogger(__name__)

# Python's cost is by the frame, so codec frames of about 25 ms are gathered into large ones.
_LARGE_FRAME = 1 << 17
# A stream is labelled as it arrives, so there FFmpeg may neither read ahead nor gather much.
_LIVE_FRAME = 1 << 10
_LIVE_OPTIONS = {"probesize": "4096", "analyzeduration": "1", "max_size": "4096"}
# Float files may pass full scale, but not by 24 dB. Far beyond it, a power would overflow.
_LOUDEST = 16.0
# A lower rate comes from a damaged header, and would turn seconds into days.
_LOWEST_RATE = 1000


def stream(source: Path | BinaryIO, *, rate: int, start_s: float = 0.0) -> Iterator[np.ndarray]:
    """Yield `source` as mono pieces of uneven length at `rate` Hz, on one scale (full scale is 1) for all formats.

    Nothing is taken from the header's duration. Damaged packets are passed over and a cut-off file yields what it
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
    held = np.empty(0, np.float32)
    for piece in pieces:
        held = np.concatenate([held, piece])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if len(held):
        yield held


def excerpt(path: Path, *, rate: int, start_s: float, duration_s: float) -> np.ndarray:
    """Up to `duration_s` of a recording from `start_s`, without decoding the rest."""
    return next(blocks(stream(path, rate=rate, start_s=start_s), round(duration_s * rate)), np.empty(0, np.float32))


def _frames(source: Path | BinaryIO, start_s: float) -> Iterator[tuple[np.ndarray, int]]:
    """Yield (channels, samples) arrays with their sample rate."""
    size = _LIVE_FRAME if _is_live(source) else _LARGE_FRAME
    converter, form = None, None
    for frame in _decoded(source, start_s):
        # Broadcast captures change rate and channels midway, and a converter is tied to one form.
        own = frame.format.name, frame.layout.name, frame.sample_rate
        if own != form:
            yield from _convert(converter, None)
            converter, form = av.AudioResampler(format="flt", frame_size=size), own
        frame.pts = None
        yield from _convert(converter, frame)
    yield from _convert(converter, None)


def _convert(converter: av.AudioResampler | None, frame: av.AudioFrame | None) -> Iterator[tuple[np.ndarray, int]]:
    try:
        converted = converter.resample(frame) if converter else []
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(f"its samples cannot be converted ({error})") from error
    for large in converted:
        yield large.to_ndarray().reshape(large.samples, -1).T, large.sample_rate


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
    damaged = heard = False
    with container:
        track = container.streams.best("audio")
        if not isinstance(track, av.AudioStream):
            raise AudioError("it has no sound track")
        try:
            if start_s:
                # A broadcast capture's clock does not start at 0.
                start_s += float((track.start_time or 0) * (track.time_base or 0))
                container.seek(round(start_s * av.time_base))
            for packet in container.demux(track):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    damaged = True
                    continue
                damaged |= packet.is_corrupt
                for frame in frames:
                    if not start_s or frame.time is None or frame.time + frame.samples / frame.sample_rate > start_s:
                        heard = True
                        yield frame
        except av.FFmpegError:
            damaged = True
    if damaged and heard and not _is_live(source):
        logger.warning("%s is damaged or cut off; the part that decodes is used", source)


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
