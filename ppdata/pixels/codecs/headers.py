"""The size and the EXIF block of a PNG, JPEG or BMP file. The first bytes of the file are enough to read them."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_PIXELS, MAX_SIDE
from ppdata.pixels.codecs import jpeg_segments, png
from ppdata.pixels.codecs.orientation import EXIF_PREFIX

BMP_SIGNATURE = b"BM"
TOO_LARGE_FIX = f"Shrink or divide it: the limit is {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} on a side."

MIN_BMP_HEADER_BYTES = 40  # The older, shorter header has another layout.
_PNG_HEADER_START = png.SIGNATURE + b"\0\0\0\x0dIHDR"
_PNG_HEADER_END = 33
_BMP_SIZES = struct.Struct("<14xIii")  # The length of the info header, the width and the height.


class Header(NamedTuple):
    """What the start of a file tells. The size is that of the stored pixels, before they are turned."""

    height: int
    width: int
    exif: bytes = b""


def read_header(content: bytes) -> Header | None:
    """The result is None for another format, and for a header that is damaged or is not all in `content`."""
    header = None
    if content.startswith(_PNG_HEADER_START):
        header = _read_png_header(content)
    elif content.startswith(jpeg_segments.SIGNATURE):
        header = _read_jpeg_header(content)
    elif content.startswith(BMP_SIGNATURE):
        header = _read_bmp_header(content)
    if header is None or header.height <= 0 or header.width <= 0:
        return None
    return header


def may_end_with_orientation(start: bytes | bytearray) -> bool:
    """A PNG may have its EXIF block after its pixels. So the start of the file cannot show that it is not turned."""
    return start.startswith(png.SIGNATURE)


def is_too_large(width: int, height: int) -> bool:
    return width * height > MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE


def check_size(width: int, height: int) -> None:
    if is_too_large(width, height):
        raise BadSample("image too large", f"{width}x{height}", TOO_LARGE_FIX)


def without_png_exif(content: bytes) -> bytes:
    """Remove a PNG's eXIf chunks. If one is damaged, Pillow and some versions of libpng refuse the whole file."""
    if not content.startswith(png.SIGNATURE):
        return content
    kept = []
    kept_from = 0
    for kind, start, end in _png_chunks(content):
        if kind == b"eXIf":
            kept.append(content[kept_from:start])
            kept_from = end
    kept.append(content[kept_from:])
    return b"".join(kept)


def _png_chunks(content: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The kind, start and end of each chunk. The last chunk may end after the end of `content`."""
    start = len(png.SIGNATURE)
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        end = start + 12 + length  # The length, the kind and the checksum have 4 bytes each.
        yield kind, start, end
        if kind == b"IEND":
            return
        start = end


def _has_right_checksum(png_chunk: bytes) -> bool:
    return zlib.crc32(png_chunk[4:-4]) == int.from_bytes(png_chunk[-4:], "big")


def _read_png_header(content: bytes) -> Header | None:
    if len(content) < _PNG_HEADER_END or not _has_right_checksum(content[len(png.SIGNATURE) : _PNG_HEADER_END]):
        return None
    width, height = struct.unpack_from(">II", content, len(_PNG_HEADER_START))
    has_reached_pixels = False
    for kind, start, end in _png_chunks(content):
        if kind == b"IDAT":
            has_reached_pixels = True
        # OpenCV obeys this chunk both before and after the pixels.
        if kind == b"eXIf" and end > len(content):
            return None
        if kind == b"eXIf" and _has_right_checksum(content[start:end]):
            return Header(height, width, content[start + 8 : end - 4])
    return Header(height, width) if has_reached_pixels else None


def _read_jpeg_header(content: bytes) -> Header | None:
    height = width = 0
    exif = b""
    for marker, body, _ in jpeg_segments.read_segments(content, header_only=True):
        if marker == jpeg_segments.START_OF_SCAN:
            return Header(height, width, exif)
        if marker in jpeg_segments.FRAMES and len(body) >= 5:
            height, width = struct.unpack_from(">HH", body, 1)
        if marker == jpeg_segments.APP1 and body.startswith(EXIF_PREFIX) and not exif:
            exif = body.removeprefix(EXIF_PREFIX)
    return None


def _read_bmp_header(content: bytes) -> Header | None:
    if len(content) < _BMP_SIZES.size:
        return None
    header_size, width, height = _BMP_SIZES.unpack_from(content)
    if header_size < MIN_BMP_HEADER_BYTES:
        return None
    # A negative height means that the rows are stored from the top down.
    return Header(abs(height), width)
