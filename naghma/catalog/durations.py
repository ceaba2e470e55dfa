"""How long a recording is, found without decoding it, so that a table's times can be checked at once."""

import math
import re
from pathlib import Path

import av
from av.stream import Stream

from naghma.catalog.scan import is_pitch_track


def duration_s(path: Path, *, expected_s: float) -> float:
    """The recording's length, or NaN if it cannot be told. A file that cannot be read is reported when it is decoded.

    A header may lie, as an MP3's estimate from its first bit rate does. So if it gives less than `expected_s`, the
    packets are counted too, and the longer result is taken.
    """
    try:
        if is_pitch_track(path):
            return _last_time_s(path)
        # A playlist renamed as audio must not make FFmpeg open the network.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="ignore") as container:
            stated_s = (container.duration or 0) / av.time_base
            if stated_s >= expected_s:
                return stated_s
            counted_s: dict[Stream, float] = dict.fromkeys(container.streams.audio, 0.0)
            for packet in container.demux(*counted_s) if counted_s else ():
                if packet.duration and packet.time_base:
                    counted_s[packet.stream] += float(packet.duration * packet.time_base)
            return round(max(stated_s, *counted_s.values()), 3) if any(counted_s.values()) else math.nan
    except (av.FFmpegError, OSError, LookupError, ValueError):
        return math.nan


def _last_time_s(path: Path) -> float:
    """The time at the start of a pitch track's last row."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4096, 0))
        times = re.findall(rb"[\r\n][ \t]*(\d[\d.eE+-]*)", file.read())
    return float(times[-1])
