"""Reading a TensorFlow checkpoint without TensorFlow.

A checkpoint is two files. The index is an uncompressed LevelDB table, which maps each tensor's name to a protocol
buffer with its type, shape and position. The data file holds the tensors' bytes, one after another.
"""

from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO

import numpy as np

_FOOTER_BYTES = 48
_MAGIC = bytes.fromhex("57fb808b247547db")
# Field numbers of TensorFlow's BundleEntryProto and TensorShapeProto, and its number for float32.
_DTYPE, _SHAPE, _OFFSET, _DIMENSION, _SIZE, _FLOAT32 = 1, 2, 4, 2, 1, 1
# Protocol buffers' wire types.
_VARINT, _DELIMITED = 0, 2


def read_checkpoint(index: bytes, data: bytes) -> dict[str, np.ndarray]:
    """The float32 tensors by name, given the two files' content. Raises `ValueError` if either is damaged."""
    if len(index) < _FOOTER_BYTES or not index.endswith(_MAGIC):
        raise ValueError("its index is not that of a TensorFlow checkpoint")
    footer = BytesIO(index[-_FOOTER_BYTES:])
    # The footer first locates a block of metadata, which checkpoints leave empty.
    _block(index, footer)
    tensors = {}
    for _, handle in _entries(_block(index, footer)):
        for name, entry in _entries(_block(index, BytesIO(handle))):
            numbers, messages = _fields(entry)
            # The entry without a name is the header.
            if name and numbers[_DTYPE] == _FLOAT32:
                dimensions = _fields(b"".join(messages[_SHAPE]))[1][_DIMENSION]
                shape = [_fields(dimension)[0][_SIZE] for dimension in dimensions]
                values = np.frombuffer(data, "<f4", int(np.prod(shape)), numbers[_OFFSET])
                tensors[name.decode()] = values.reshape(shape).astype(np.float32)
    return tensors


def _block(table: bytes, handle: BytesIO) -> bytes:
    """The block whose offset and size come next in `handle`."""
    offset, size = _varint(handle), _varint(handle)
    if table[offset + size : offset + size + 1] != b"\0":
        raise ValueError("its index is compressed or cut short")
    return table[offset : offset + size]


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A block's keys and values. Each key is stored as its difference from the one before."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    stream, key = BytesIO(block), b""
    while stream.tell() < end:
        shared, added, size = _varint(stream), _varint(stream), _varint(stream)
        key = key[:shared] + stream.read(added)
        yield key, stream.read(size)


def _fields(message: bytes) -> tuple[dict[int, int], dict[int, list[bytes]]]:
    """A protocol buffer's integers and its nested messages, by field number."""
    stream, numbers, messages = BytesIO(message), defaultdict[int, int](int), defaultdict[int, list[bytes]](list)
    while stream.tell() < len(message):
        field, kind = divmod(_varint(stream), 8)
        if kind == _VARINT:
            numbers[field] = _varint(stream)
        elif kind == _DELIMITED:
            messages[field].append(stream.read(_varint(stream)))
        else:
            # The only other field is a checksum of four bytes.
            stream.read(4)
    return numbers, messages


def _varint(stream: BytesIO) -> int:
    value = shift = 0
    while byte := stream.read(1):
        value, shift = value | (byte[0] & 0x7F) << shift, shift + 7
        if byte[0] < 0x80:
            return value
    raise ValueError("its index is cut short")
