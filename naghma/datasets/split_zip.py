"""Single members of a zip that is split over several files, read from only the parts that hold them.

`zipfile` cannot read such an archive, and joining its parts first needs all of them and twice the disk. Field
layouts are those of PKWARE's APPNOTE, sections 4.3 and 4.5.3.
"""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from naghma.errors import DownloadError

Parts = Callable[[int], Path]
"""Gives the file of a part by its number: 0 for `.z01`, and the highest for `.zip`."""

_END = struct.Struct("<4sHHHHLLH")
_END64_LOCATOR = struct.Struct("<4sLQL")
_END64 = struct.Struct("<4sQHHLLQQQQ")
_ENTRY = struct.Struct("<4s6xH4xLLLHHHH6xL")
_HEADER = struct.Struct("<4s22xHH")
_LONGEST_END = _END64_LOCATOR.size + _END.size + 0xFFFF
_STORED, _DEFLATED = 0, 8


@dataclass(frozen=True)
class Entry:
    parts: range
    """The parts that its bytes may lie in."""
    offset: int
    """Where it starts in the first of them."""
    method: int
    crc: int
    packed_size: int
    size: int


def read_directory(parts: Parts, last: int) -> dict[str, Entry]:
    """Every member by name, given the number of the `last` part."""
    try:
        tail_start = max(parts(last).stat().st_size - _LONGEST_END, 0)
        tail = _read(parts, last, tail_start, parts(last).stat().st_size - tail_start)
        end = tail.rindex(b"PK\x05\x06")
        _, _, first, _, count, size, offset, _ = _END.unpack_from(tail, end)
        if tail[: max(end - _END64_LOCATOR.size + 4, 0)].endswith(b"PK\x06\x07"):
            _, part, start, _ = _END64_LOCATOR.unpack_from(tail, end - _END64_LOCATOR.size)
            *_, first, _, count, size, offset = _END64.unpack(_read(parts, part, start, _END64.size))
        directory, position, rows = _read(parts, first, offset, size), 0, []
        for _ in range(count):
            position, row = _directory_row(directory, position)
            rows.append(row)
    except (ValueError, IndexError, struct.error) as error:
        raise DownloadError(f"{parts(last)} is not the last part of a split zip") from error
    # A member ends no later than the next one starts.
    rows.sort()
    ends = [row[0] for row in rows[1:]] + [first]
    return {
        name: Entry(range(part, end + 1), start, *facts)
        for (part, start, name, *facts), end in zip(rows, ends, strict=False)
    }


def read_member(parts: Parts, entry: Entry) -> bytes:
    """A member's content, checked against its CRC."""
    signature, name_size, extra_size = _HEADER.unpack(_read(parts, entry.parts[0], entry.offset, _HEADER.size))
    start = entry.offset + _HEADER.size + name_size + extra_size
    try:
        if signature == b"PK\x03\x04" and entry.method in (_STORED, _DEFLATED):
            packed = _read(parts, entry.parts[0], start, entry.packed_size)
            content = zlib.decompress(packed, -zlib.MAX_WBITS) if entry.method == _DEFLATED else packed
            if zlib.crc32(content) == entry.crc:
                return content
        raise zlib.error("wrong signature, method or checksum")
    except zlib.error as error:
        raise DownloadError(f"the member at byte {entry.offset} of {parts(entry.parts[0])} is damaged") from error


def _directory_row(directory: bytes, position: int) -> tuple[int, tuple[int, int, str, int, int, int, int]]:
    """The position of the next row, and this one's part, offset, name, method, CRC, packed size and size."""
    signature, method, crc, packed_size, size, name_size, extra_size, comment_size, part, offset = _ENTRY.unpack_from(
        directory, position
    )
    if signature != b"PK\x01\x02":
        raise ValueError("not a row of the central directory")
    position += _ENTRY.size + name_size
    name, extra = directory[position - name_size : position], directory[position : position + extra_size]
    while len(extra) >= 4 and extra[:2] != b"\x01\x00":
        extra = extra[4 + int.from_bytes(extra[2:4], "little") :]
    # ZIP64: each field that is all ones has its true value in the extra field, in this order.
    fields, extra = [size, packed_size, offset, part], extra[4:]
    for index, (full, width) in enumerate([(0xFFFFFFFF, 8)] * 3 + [(0xFFFF, 4)]):
        if fields[index] == full:
            fields[index], extra = int.from_bytes(extra[:width], "little"), extra[width:]
    size, packed_size, offset, part = fields
    row = (part, offset, name.decode(errors="replace"), method, crc, packed_size, size)
    return position + extra_size + comment_size, row


def _read(parts: Parts, part: int, offset: int, size: int) -> bytes:
    """`size` bytes from `offset` in `part`, running on into the parts that follow."""
    content = b""
    while len(content) < size:
        with parts(part).open("rb") as file:
            file.seek(offset)
            content += file.read(size - len(content))
        offset = max(offset - parts(part).stat().st_size, 0)
        part += 1
    return content
