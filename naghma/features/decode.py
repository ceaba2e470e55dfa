"""Anything that FFmpeg reads, as one continuous stream of mono float32 samples."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, zip_longest
from math import ceil, log2
from operator import attrgetter
from pathlib import Path

import av
import numpy as np
import soxr
from av.audio.plane import AudioPlane

from naghma.errors import AudioError
from naghma.features.demux import DAMAGED, Findings, Source, is_live, open_container, track_frames
from naghma.store import file_signature

# Samples may pass full scale, but not by over 24 dB. Far beyond it, a power would overflow.
_LOUDEST = 16.0
# Python's cost is by the frame, so codec frames of about 25 ms are gathered into large ones, and fewer in a stream.
_LARGE_FRAME, _LIVE_FRAME = 1 << 15, 1 << 10
# Floats may be on the scale of 32-bit integers. Anything larger is damage.
_LARGEST_SCALE = 2.0**33
# More than this share of samples beyond `_LOUDEST` is another scale, and not a click.
_OVERLOAD_SHARE = 0.01
# A lower rate comes from a damaged header, and would turn seconds into days.
_LOWEST_RATE = 1000
# A channel that correlates with another below this is wired in reverse.
_REVERSED = -0.9
# A track with less than this share of the strongest track's energy is empty.
_EMPTY_TRACK, _SURVEY_RATE = 1e-4, 16_000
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


def stream(
    source: Source, *, rate: int, start_s: float = 0.0, findings: Findings | None = None
) -> Iterator[np.ndarray]:
    """Yield `source` as mono pieces of uneven length at `rate` Hz, on one scale (full scale is 1) for all formats.

    Nothing is taken from the header's duration. Damaged stretches become silence and a cut-off file yields what it
    has; `findings` is told of both. `start_s` seeks, to within a codec frame. Raises `AudioError` if there is no sound.
    """
    findings = findings or Findings()
    with open_container(source) as container:
        best = container.streams.best("audio")
        if not isinstance(best, av.AudioStream):
            raise AudioError("it has no sound track")
        if len(container.streams.audio) == 1 or not isinstance(source, Path) or is_live(source):
            yield from _resampled(source, track_frames(source, container, best, start_s, findings), rate, findings)
            return
        chosen = _chosen_tracks(source.absolute(), file_signature(source), best.index)
    tracks = [blocks(_track(source, index, rate, start_s, findings), _LARGE_FRAME) for index in chosen]
    for pieces in zip_longest(*tracks, fillvalue=np.empty(0, np.float32)):
        length = max(map(len, pieces))
        yield mono(np.stack([np.pad(piece, (0, length - len(piece))) for piece in pieces]))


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


@lru_cache(16)
def _chosen_tracks(path: Path, signature: str, best: int) -> list[int]:
    """Which of a file's several tracks to mix. Empty ones are left out.

    Mono tracks of one language are the channels of one recording, as in broadcast files. Other tracks are alternatives,
    such as a commentary or another programme, and the default one is preferred.
    """
    with open_container(path) as container:
        is_mono = {track.index: track.codec_context and track.channels == 1 for track in container.streams.audio}
        language = {track.index: track.language for track in container.streams.audio}
    energy = dict.fromkeys([best, *is_mono], 0.0)
    for index in energy:
        with suppress(AudioError):
            energy[index] = sum(float(piece @ piece) for piece in _track(path, index, _SURVEY_RATE, 0, Findings()))
    first, *others = [index for index in energy if energy[index] >= _EMPTY_TRACK * max(energy.values())]
    return [
        first,
        *(index for index in others if is_mono[first] and is_mono[index] and language[index] == language[first]),
    ]


def _track(path: Path, index: int, rate: int, start_s: float, findings: Findings) -> Iterator[np.ndarray]:
    with open_container(path) as container:
        track = next(track for track in container.streams.audio if track.index == index)
        yield from _resampled(path, track_frames(path, container, track, start_s, findings), rate, findings)


def _resampled(source: Source, frames: Iterable[av.AudioFrame], rate: int, findings: Findings) -> Iterator[np.ndarray]:
    resampler, source_rate = None, 0
    for channels, frame_rate in _gathered(frames, _LIVE_FRAME if is_live(source) else _LARGE_FRAME):
        if frame_rate < _LOWEST_RATE:
            raise AudioError(f"its header gives a sample rate of {frame_rate} Hz, which cannot be right")
        if frame_rate != source_rate:
            if resampler is not None:
                yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
            resampler, source_rate = soxr.ResampleStream(frame_rate, rate, 1), frame_rate
        assert resampler is not None
        yield resampler.resample_chunk(mono(_in_range(channels, findings)))
    if resampler is None:
        raise AudioError("it holds no sound that can be decoded")
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def _gathered(frames: Iterable[av.AudioFrame], size: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yield (channels, samples) arrays of about `size` samples, with their sample rate."""
    # Broadcast captures change rate and channels midway.
    for (_, _, rate), run in groupby(frames, _FORM):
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


def _in_range(channels: np.ndarray, findings: Findings) -> np.ndarray:
    """The samples, finite and within `_LOUDEST`. Floats on an integer scale lower `findings.scale` from here on."""
    limit, peak = _LOUDEST / findings.scale, float(np.maximum(channels.max(), -channels.min()))
    if not peak <= _LARGEST_SCALE:
        findings.damage = findings.damage or DAMAGED
        channels = np.where(np.abs(channels) <= limit, channels, 0)
    elif peak > limit:
        if findings.high_resolution and (np.abs(channels) > limit).any(axis=0).mean() > _OVERLOAD_SHARE:
            findings.scale = 2.0 ** -ceil(log2(peak))
        else:
            channels = channels.clip(-limit, limit)
    return channels if findings.scale == 1 else channels * np.float32(findings.scale)


def mono(channels: np.ndarray) -> np.ndarray:
    """The mean of the channels, after inverting any that would cancel an earlier one."""
    rows = list(channels)
    if len(rows) == 1:
        return rows[0]
    # Every fourth sample is enough to find a reversed channel.
    sparse = np.ascontiguousarray(channels[:, ::4])
    products = np.einsum("ai,bi->ab", sparse, sparse)
    sizes, signs = np.sqrt(products.diagonal()), np.ones(len(rows))
    for row in range(1, len(rows)):
        if (signs[:row] * products[row, :row] < _REVERSED * sizes[row] * sizes[:row]).any():
            signs[row], rows[row] = -1, -rows[row]
    return sum(rows[1:], rows[0]) / len(rows)
