"""The structure of a JPEG file (ITU-T T.81, annex B): a row of segments, each of which starts with a marker."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SIGNATURE = b"\xff\xd8\xff"

HUFFMAN_TABLES = 0xC4
END_OF_IMAGE = 0xD9
START_OF_SCAN = 0xDA
APP0, APP1, APP14 = 0xE0, 0xE1, 0xEE
METADATA = frozenset([*range(0xE0, 0xF0), 0xFE])
SEQUENTIAL_FRAMES = frozenset([0xC0, 0xC1])
PROGRESSIVE_FRAME = 0xC2
FRAMES = frozenset(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}

# After FF, 00 is part of a scan's data, FF is padding, and 01 and D0 to D8 are markers that start no segment.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


class Segment(NamedTuple):
    marker: int
    body: bytes
    scan_data: bytes = b""  # The compressed pixels, which follow a START_OF_SCAN segment.


def read_segments(content: bytes, header_only: bool = False) -> Iterator[Segment]:
    """The segments of the first image in the file, up to its end marker or to where the file is cut off.

    Stray bytes between segments are skipped, as libjpeg skips them.
    With `header_only`, the last segment is the first START_OF_SCAN, without its data.
    """
    found = _MARKER.search(content)
    while found:
        start = found.end()
        marker = content[start - 1]
        if marker == END_OF_IMAGE:
            yield Segment(marker, b"")
            return
        length = int.from_bytes(content[start : start + 2], "big")  # It includes its own two bytes.
        end = start + max(length, 2)
        if end > len(content):
            return
        body = content[start + 2 : end]
        if marker == START_OF_SCAN and header_only:
            yield Segment(marker, body)
            return
        found = _MARKER.search(content, end)
        if marker == START_OF_SCAN:
            data_end = found.start() if found else len(content)
            yield Segment(marker, body, content[end:data_end].rstrip(b"\xff"))
        else:
            yield Segment(marker, body)


def join_segments(segments: Iterable[Segment]) -> bytes:
    """Make a JPEG file from these segments. It always has an end marker."""
    parts = [b"\xff\xd8"]
    for marker, body, scan_data in segments:
        if marker != END_OF_IMAGE:
            parts += [bytes([0xFF, marker]), (len(body) + 2).to_bytes(2, "big"), body, scan_data]
    parts.append(b"\xff\xd9")
    return b"".join(parts)
