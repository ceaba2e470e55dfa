"""One audio track's decoded frames, with silence in the place of what damage has taken, so that times hold."""

import mmap
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from naghma.errors import AudioError

Source = Path | BinaryIO

DAMAGED = "part of it cannot be decoded, and is treated as silence"
TRUNCATED = "it is cut off before its end"

# A stream is labelled as it arrives, so there FFmpeg may not read ahead.
_LIVE_OPTIONS = {"probesize": "4096", "analyzeduration": "1", "max_size": "4096"}
# Frames' times waver by less than this.
_JITTER_S = 0.1
# In a broadcast capture, a longer jump is a clock that was reset.
_BROADCAST_FORMATS, _LONGEST_GAP_S = {"mpegts", "mpeg"}, 60
# Encoders' delay and padding make a track differ from its stated length by less than this.
_LENGTH_TOLERANCE_S = 0.3
# Formats that are frames in a row with no timestamps. FFmpeg skips unreadable bytes, or joins them to a frame.
_BARE_FORMATS = {"mp3", "aac", "ac3", "eac3"}
_LARGEST_BARE_FRAME = 8192
_TAG = re.compile(rb"ID3[\x02-\x04]\x00|APETAGEX|LYRICSBEGIN|^TAG")
# Other bytes may pass for a frame by chance, but not for this many in a row.
_FRAMES_IN_SYNC = 4
_RECENT_FRAMES = 400
_ERRORS_IN_A_ROW = 100
_OGG_PAGE, _OGG_FIRST_PAGE, _OGG_END_FLAG = b"OggS\x00", b"OggS\x00\x02" + bytes(8), 4


@dataclass
class Findings:
    """What decoding has found out about a recording so far."""

    damage: str = ""
    """A sentence for the report; empty if the recording is whole."""
    high_resolution: bool = False
    """Its samples are stored without loss in over 16 bits, so they may be on any scale."""
    scale: float = 1.0
    """What its samples are multiplied by. It falls when they prove to be far beyond full scale."""


def is_live(source: Source) -> bool:
    """An open stream, or a path such as a named pipe's."""
    return not (isinstance(source, Path) and source.is_file())


def open_container(
    source: Source, *, span: tuple[int, int] | None = None, **options: str
) -> av.container.InputContainer:
    """Open `source`, or only the bytes of a file from `span[0]` up to `span[1]`, with FFmpeg's `options`."""
    # A playlist renamed as audio must not make FFmpeg open the network.
    options |= {"protocol_whitelist": "file,subfile" if span else "file"} | (_LIVE_OPTIONS if is_live(source) else {})
    part = "subfile,,start,{},end,{},,:".format(*span) if span else ""
    name = f"{part}file:{source}" if isinstance(source, Path) else source
    try:
        return av.open(name, "r", options=options, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        raise AudioError(f"it cannot be opened as audio ({error.strerror})") from error


def track_frames(
    source: Source, container: av.container.InputContainer, track: av.AudioStream, start_s: float, findings: Findings
) -> Iterator[av.AudioFrame]:
    """The frames of `track` from `start_s` on. `container` is `source`, opened."""
    codec = track.codec_context
    findings.high_resolution |= bool(codec and codec.codec.lossless and codec.format and codec.format.bytes > 2)
    links = []
    if container.format.name == "ogg" and isinstance(source, Path) and not is_live(source):
        links = _ogg_links(source, findings)
    if len(links) > 1:
        time_s = 0.0
        for frame in _chained_frames(source, links, findings):
            if (time_s := time_s + frame.samples / frame.sample_rate) > start_s:
                yield frame
        return

    if container.format.name == "aac" and not start_s and not is_live(source):
        # The parser would hide how many bytes were passed over, but seeking needs it.
        with open_container(source, fflags="+noparse") as unparsed:
            yield from _mended(unparsed, unparsed.streams.audio[0], None, findings)
        return

    # A broadcast capture's clock does not start at 0.
    seek_s = start_s + float((track.start_time or 0) * (track.time_base or 0)) if start_s else None
    length_s = 0.0
    for frame in _mended(container, track, seek_s, findings):
        frame_s = frame.samples / frame.sample_rate
        length_s += frame_s
        if seek_s is None or frame.time is None or frame.time + frame_s > seek_s:
            yield frame
    if not start_s and not is_live(source) and length_s < _stated_length_s(container, track) - _LENGTH_TOLERANCE_S:
        findings.damage = findings.damage or TRUNCATED


def _stated_length_s(container: av.container.InputContainer, track: av.AudioStream) -> float:
    """The length that the header gives, or 0 where FFmpeg can only estimate it."""
    if av.format.Flags.ts_discont in av.format.Flags(container.format.flags):
        return 0.0
    if track.duration and track.time_base:
        length_s = float(track.duration * track.time_base)
    else:
        alone = len(container.streams) == 1
        length_s = ((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base if alone else 0.0
    # An estimate is the file's size divided by the bit rate, so it never asks for more bytes than there are.
    if container.format.name in _BARE_FORMATS and length_s * (track.bit_rate or 0) / 8 <= 1.001 * (container.size or 0):
        return 0.0
    return length_s


def _ogg_links(path: Path, findings: Findings) -> list[tuple[int, int]]:
    """The byte ranges of an Ogg chain's links. FFmpeg stops at a link whose rate, channels or codec differ."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        firsts = [found.start() for found in re.finditer(_OGG_FIRST_PAGE, data)]
        # The tracks of one link have their first pages in a row.
        starts = [first for first in firsts if data.rfind(_OGG_PAGE, 0, first) not in firsts]
        last = data[max(data.rfind(_OGG_PAGE), 0) :][: 1 << 16]
        size = len(data)
    # A page is 27 bytes that end in a count of segments, then the segments' sizes, then the segments.
    if len(last) < 27 or not last[5] & _OGG_END_FLAG or len(last) < 27 + last[26] + sum(last[27 : 27 + last[26]]):
        findings.damage = TRUNCATED
    return list(zip_longest(starts, starts[1:], fillvalue=size))


def _chained_frames(source: Source, links: list[tuple[int, int]], findings: Findings) -> Iterator[av.AudioFrame]:
    for span in links:
        try:
            with open_container(source, span=span) as container:
                for track in container.streams.audio[:1]:
                    yield from _mended(container, track, None, findings)
        except AudioError:
            findings.damage = DAMAGED


def _mended(
    container: av.container.InputContainer, track: av.AudioStream, seek_s: float | None, findings: Findings
) -> Iterator[av.AudioFrame]:
    packets, name = _packets(container, track, seek_s, findings), container.format.name
    if name in _BARE_FORMATS:
        return _mended_by_byte_rate(packets, findings)
    length_s = 0 if name in _BROADCAST_FORMATS else (container.duration or 0) / av.time_base
    return _mended_by_time(packets, max(length_s, _LONGEST_GAP_S), findings)


def _packets(
    container: av.container.InputContainer, track: av.AudioStream, seek_s: float | None, findings: Findings
) -> Iterator[av.Packet]:
    """The track's packets. Reading goes on after an error, unless errors are all that is left."""
    errors = 0
    while errors < _ERRORS_IN_A_ROW:
        try:
            if seek_s is not None:
                container.seek(round(seek_s * av.time_base))
                seek_s = None
            for packet in container.demux(track):
                errors = 0
                yield packet
            return
        except av.FFmpegError:
            errors, findings.damage = errors + 1, DAMAGED


def _decode(packet: av.Packet) -> list[av.AudioFrame] | None:
    """The packet's frames, or None if it is damaged."""
    try:
        return packet.decode()
    except av.FFmpegError:
        return None


def _mended_by_time(packets: Iterable[av.Packet], longest_gap_s: float, findings: Findings) -> Iterator[av.AudioFrame]:
    """Put silence where the frames' times show that sound was lost."""
    end_s: float | None = None
    least_s = _JITTER_S
    for packet in packets:
        frames = _decode(packet)
        if frames is None or packet.is_corrupt:
            findings.damage, least_s = findings.damage or DAMAGED, 0.0
        for frame in frames or ():
            start_s, rate = end_s if frame.time is None else frame.time, frame.sample_rate
            if start_s is not None and end_s is not None and least_s + 1 / rate < start_s - end_s <= longest_gap_s:
                findings.damage = DAMAGED
                yield from _silence(start_s - end_s, rate)
            end_s, least_s = None if start_s is None else start_s + frame.samples / rate, _JITTER_S
            yield frame


def _mended_by_byte_rate(packets: Iterable[av.Packet], findings: Findings) -> Iterator[av.AudioFrame]:
    """Put silence for unreadable bytes, as long as they would play at the recent byte rate. Tags take no time."""
    recent: deque[tuple[int, float]] = deque(maxlen=_RECENT_FRAMES)
    lost, in_sync, in_tag, end = 0, 0, False, None
    for packet in packets:
        # Among whole frames, a few skipped bytes are a tag.
        if end and packet.pos and packet.pos - end > (0 if lost else _LARGEST_BARE_FRAME):
            lost, findings.damage = lost + packet.pos - end, DAMAGED
        end = packet.pos and packet.pos + packet.size
        frames = _decode(packet)
        if frames is None or packet.size > _LARGEST_BARE_FRAME:
            in_sync, in_tag = 0, in_tag or bool(_TAG.search(bytes(packet)))
            if not in_tag:
                lost, findings.damage = lost + packet.size, DAMAGED
        elif frames:
            in_sync += 1
            if in_sync >= _FRAMES_IN_SYNC:
                in_tag = False
                recent.append((packet.size, frames[0].samples / frames[0].sample_rate))
                if lost:
                    size, length_s = np.sum(recent, axis=0)
                    yield from _silence(lost * length_s / size, frames[0].sample_rate)
                    lost = 0
        yield from frames or ()


def _silence(length_s: float, rate: int) -> Iterator[av.AudioFrame]:
    """Frames of up to a second each, so that a long gap takes no memory."""
    for remaining in range(round(length_s * rate), 0, -rate):
        frame = av.AudioFrame.from_ndarray(np.zeros((1, min(remaining, rate)), "f"), "flt", "mono")
        frame.sample_rate = rate
        yield frame
