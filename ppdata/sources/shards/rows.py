"""The table that says where each sample's bytes are. It has one row of a fixed size for each sample.

The index of a tar file has such a table, and so has each piece in the cache.
"""

import struct
from typing import NamedTuple

import deflate
import numpy as np

ROW = struct.Struct("<qi6iII")
MISSING = -1  # the size of a field that a sample does not have


class Row(NamedTuple):
    start: int  # of the sample, in its file
    size: int
    # These three offsets count from `start`.
    image_offset: int
    image_size: int
    label_offset: int
    label_size: int
    name_offset: int
    name_size: int
    label_is_json: int  # 1 if the text must still be taken out of a JSON value, and otherwise 0
    checksum: int


class Field(NamedTuple):
    """A sample's image, label or name."""

    start: int  # in the file
    content: bytes


def pack_row(image: Field | None, label: Field | None, name: Field | None, label_is_json: bool = False) -> bytes:
    fields = [field for field in (image, label, name) if field is not None]
    start = min(field.start for field in fields)
    stop = max(field.start + len(field.content) for field in fields)
    offsets_and_sizes: list[int] = []
    for field in (image, label, name):
        offsets_and_sizes += (0, MISSING) if field is None else (field.start - start, len(field.content))
    checksum = checksum_of(image.content if image else b"", label.content if label else b"")
    return ROW.pack(start, stop - start, *offsets_and_sizes, label_is_json, checksum)


def row_at(table: bytes, number: int) -> Row:
    return Row._make(ROW.unpack_from(table, number * ROW.size))


def checksum_of(image: bytes, label: bytes) -> int:
    return deflate.crc32(label, deflate.crc32(image))


def moved(table: bytes, distance: int) -> bytes:
    """The table for the same samples, if they lie `distance` bytes later in their file."""
    rows = np.frombuffer(bytearray(table), [("start", "<i8"), ("rest", f"V{ROW.size - 8}")])
    rows["start"] += distance
    return rows.tobytes()
