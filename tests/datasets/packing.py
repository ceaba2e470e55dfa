"""Archives in memory, from {name: bytes or text}."""

import io
import struct
import tarfile
import zipfile
import zlib


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def tarred(members):
    """A member given as (type, target) is a link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                entry.type, entry.linkname = content
                archive.addfile(entry)
            else:
                entry.size = len(_bytes(content))
                archive.addfile(entry, io.BytesIO(_bytes(content)))
    return buffer.getvalue()


def split_zipped(members, count):
    """The `count` parts of a split zip, first to last. Members run across their ends; the last holds the directory."""
    body, rows = bytearray(b"PK\x07\x08"), []
    for name, content in members.items():
        packed = zlib.compress(content, 1, wbits=-15)
        facts = struct.pack("<5H3L2H", 20, 0, 8, 0, 33, zlib.crc32(content), len(packed), len(content), len(name), 0)
        rows.append((len(body), facts, name.encode()))
        body += b"PK\x03\x04" + facts + name.encode() + packed
    size = len(body) // count + 1
    parts = [bytes(body[number * size : (number + 1) * size]) for number in range(count)]
    directory = b"".join(
        b"PK\x01\x02\x14\x00" + facts + struct.pack("<3H2L", 0, start // size, 0, 0, start % size) + name
        for start, facts, name in rows
    )
    end = struct.pack("<4H2LH", count - 1, count - 1, len(rows), len(rows), len(directory), len(parts[-1]), 0)
    return [*parts[:-1], parts[-1] + directory + b"PK\x05\x06" + end]


def write_files(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_bytes(content))
