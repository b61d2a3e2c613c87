"""A quick decoder for plain PNG files: those that are intact, opaque, 8-bit, not interlaced, and have no palette.

Most of the time goes into decompressing, and libdeflate does that twice as quickly as zlib, which OpenCV uses.

A PNG file is a signature and a row of chunks. A chunk has 4 bytes for its length, 4 for its kind, then its body, and
4 bytes for a checksum. The bodies of the IDAT chunks together are the compressed rows. Each row starts with a byte that
names its filter. A filter predicts each byte from its neighbors, and the row stores only the differences.
"""

import struct

import deflate
import numpy as np
from numba import boolean, int64, typeof, uint8

from ppdata.base.jit import helper, kernel, writes
from ppdata.base.limits import MAX_PIXELS, MAX_SIDE

SIGNATURE = b"\x89PNG\r\n\x1a\n"

# The kinds of chunk, as numbers that a kernel can compare.
_IHDR = int.from_bytes(b"IHDR", "big")
_IDAT = int.from_bytes(b"IDAT", "big")
_IEND = int.from_bytes(b"IEND", "big")
_TRANSPARENCY = int.from_bytes(b"tRNS", "big")
_EXIF = int.from_bytes(b"eXIf", "big")
_ANIMATION = int.from_bytes(b"acTL", "big")

# The first chunk is always IHDR, so its fields have fixed positions in the file.
_IHDR_START = 8
_IHDR_KIND = 12
_WIDTH = 16
_HEIGHT = 20
_BIT_DEPTH = 24
_COLOR_TYPE = 25
_COMPRESSION_METHOD = 26
_FILTER_METHOD = 27
_INTERLACE_METHOD = 28
_IHDR_CHECKSUM = 29
_IHDR_END = 33
_IHDR_BODY_BYTES = 13

_GRAY, _RGB, _RGBA = 0, 2, 6  # The color types.
_NO_FILTER, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_NOT_PLAIN = (0, 0, 0, 0, 0)
_PIXELS_PER_VECTOR_STEP = 64

_unpack_number = struct.Struct(">I").unpack_from


def decode_plain_png(content: bytes, mode: str) -> np.ndarray | None:
    """Give HxWx3 pixels, or HxWx1 in mode L. The result is None if the file is not plain, or has color in mode L."""
    width, height, channels, start, stop = _read_layout(content)
    if channels == 0 or (mode == "L" and channels > 1):
        return None
    if deflate.crc32(content[_IHDR_KIND:_IHDR_CHECKSUM]) != _unpack_number(content, _IHDR_CHECKSUM)[0]:
        return None
    if not 0 < width * height <= MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE:
        return None

    view = memoryview(content)
    bodies = []
    while start < stop:
        body_end = start + 8 + _unpack_number(content, start)[0]
        # The checksum covers the kind and the body.
        if deflate.crc32(view[start + 4 : body_end]) != _unpack_number(content, body_end)[0]:
            return None
        bodies.append(view[start + 8 : body_end])
        start = body_end + 4
    compressed = bodies[0] if len(bodies) == 1 else b"".join(bodies)

    expected_bytes = height * (1 + width * channels)
    try:
        rows = deflate.zlib_decompress(compressed, expected_bytes)
    except deflate.DeflateError:
        return None
    if len(rows) != expected_bytes:
        return None
    if isinstance(rows, bytes):  # deflate 0.7 gives bytes, but `_rows_to_image` changes the rows in place.
        rows = bytearray(rows)
    image = np.empty((height, width, 1 if mode == "L" else 3), np.uint8)
    is_plain = _rows_to_image(rows, channels, mode == "BGR", image)
    return image if is_plain else None


@helper
def _number(content: bytes, start: int) -> int:
    """Read four bytes as a big-endian number."""
    upper_half = (content[start] << 24) | (content[start + 1] << 16)
    return np.int64(upper_half | (content[start + 2] << 8) | content[start + 3])


@helper
def _plain_channels(content: bytes) -> int:
    """The number of channels, or 0 if the IHDR chunk shows that the file is not plain."""
    if len(content) < _IHDR_END:
        return 0
    if _number(content, _IHDR_START) != _IHDR_BODY_BYTES or _number(content, _IHDR_KIND) != _IHDR:
        return 0
    if content[_BIT_DEPTH] != 8:
        return 0
    if content[_COMPRESSION_METHOD] != 0 or content[_FILTER_METHOD] != 0 or content[_INTERLACE_METHOD] != 0:
        return 0
    if content[_COLOR_TYPE] == _GRAY:
        return 1
    if content[_COLOR_TYPE] == _RGB:
        return 3
    return 4 if content[_COLOR_TYPE] == _RGBA else 0


@kernel(typeof(b""))
def _read_layout(content: bytes) -> tuple[int, int, int, int, int]:
    """Give the width, the height, the channels, and where the IDAT chunks start and stop.

    All five are 0 if the file is not plain. This is a kernel because a word's file decodes in a few microseconds, and
    walking through its chunks in Python would add much to that.
    """
    channels = _plain_channels(content)
    if channels == 0:
        return _NOT_PLAIN
    pixels_start = 0
    pixels_stop = 0
    chunk_start = _IHDR_END
    while chunk_start + 12 <= len(content):
        kind = _number(content, chunk_start + 4)
        chunk_end = chunk_start + 12 + _number(content, chunk_start)
        if kind in (_TRANSPARENCY, _EXIF, _ANIMATION):
            return _NOT_PLAIN
        if kind == _IEND and pixels_start > 0:
            return _number(content, _WIDTH), _number(content, _HEIGHT), channels, pixels_start, pixels_stop
        if kind == _IDAT:
            if pixels_start == 0:
                pixels_start = chunk_start
            elif pixels_stop != chunk_start:
                return _NOT_PLAIN  # Another chunk lies between two IDAT chunks.
            pixels_stop = chunk_end
        chunk_start = chunk_end
    return _NOT_PLAIN


@helper
def _paeth(left: int, above: int, corner: int) -> int:
    """Pick the neighbor that is nearest to `left + above - corner`. This form of the rule needs no branches."""
    threshold = 3 * corner - left - above
    low, high = min(left, above), max(left, above)
    nearer = low if high <= threshold else corner
    return high if threshold <= low else nearer


@helper
def _predict(method: int, left: int, above: int, corner: int) -> int:
    if method == _SUB:
        return left
    if method == _AVERAGE:
        return (left + above) >> 1
    return _paeth(left, above, corner)


@helper
def _restore(
    row: np.ndarray, row_above: np.ndarray, index: int, method: int, left: int, corner: int
) -> tuple[int, int]:
    """Add the prediction to one byte. Return the left and the corner neighbor for this channel of the next pixel."""
    above = np.int64(row_above[index])
    value = (row[index] + _predict(method, left, above, corner)) & 255
    row[index] = value
    return value, above


@helper
def _unfilter(row: np.ndarray, row_above: np.ndarray, width: int, channels: int, method: int) -> None:
    """Undo a filter that uses the left neighbor.

    Each byte must wait for that neighbor, so this loop cannot be vectorized. Instead, each channel has variables of its
    own. They stay in registers, and the CPU can work on all channels at the same time.
    """
    left0 = left1 = left2 = left3 = 0
    corner0 = corner1 = corner2 = corner3 = 0
    for x in range(width):
        index = x * channels
        left0, corner0 = _restore(row, row_above, index, method, left0, corner0)
        if channels >= 3:
            left1, corner1 = _restore(row, row_above, index + 1, method, left1, corner1)
            left2, corner2 = _restore(row, row_above, index + 2, method, left2, corner2)
        if channels == 4:
            left3, corner3 = _restore(row, row_above, index + 3, method, left3, corner3)


@helper
def _copy_channels(source: np.ndarray, out: np.ndarray, count: int, step: int, order: tuple[int, int, int]) -> None:
    """Copy `count` pixels of `step` bytes each. `order` says which of those bytes become the three channels."""
    first, second, third = order
    for x in range(count):
        out[3 * x] = source[step * x + first]
        out[3 * x + 1] = source[step * x + second]
        out[3 * x + 2] = source[step * x + third]


@kernel(typeof(bytearray()), int64, boolean, writes(uint8, 3))
def _rows_to_image(decompressed: bytearray, channels: int, is_bgr: bool, image: np.ndarray) -> bool:
    """Undo the filters in place, and fill `image`. Return False if a filter is unknown or a pixel is not opaque."""
    rows = np.frombuffer(decompressed, np.uint8)
    height, width, out_channels = image.shape
    row_bytes = 1 + width * channels
    pixels = image.reshape(-1)
    row_above = np.zeros(width * channels, np.uint8)
    for y in range(height):
        method = rows[y * row_bytes]
        row = rows[y * row_bytes + 1 : (y + 1) * row_bytes]
        # With constant arguments, the compiler makes a separate, quicker loop for each case.
        if method == _SUB:
            _unfilter(row, row_above, width, channels, _SUB)
        elif method == _UP:
            for index in range(len(row)):
                row[index] += row_above[index]
        elif method == _AVERAGE:
            _unfilter(row, row_above, width, channels, _AVERAGE)
        elif method == _PAETH:
            _unfilter(row, row_above, width, channels, _PAETH)
        elif method != _NO_FILTER:
            return False

        # A vectorized loop copies its last few pixels one by one, which is slow for short rows. So we copy whole
        # steps. The extra pixels land in later rows, and the right values overwrite them afterwards.
        steps = (width + _PIXELS_PER_VECTOR_STEP - 1) // _PIXELS_PER_VECTOR_STEP
        count = min(steps * _PIXELS_PER_VECTOR_STEP, (height - y) * width)
        source = rows[y * row_bytes + 1 :]
        out = pixels[y * width * out_channels :]
        if out_channels == 1:
            for x in range(count):
                out[x] = source[x]
        elif channels == 1:
            _copy_channels(source, out, count, 1, (0, 0, 0))
        elif channels == 3 and is_bgr:
            _copy_channels(source, out, count, 3, (2, 1, 0))
        elif channels == 3:
            _copy_channels(source, out, count, 3, (0, 1, 2))
        else:
            for x in range(width):
                if row[4 * x + 3] != 255:
                    return False
            _copy_channels(source, out, count, 4, (2, 1, 0) if is_bgr else (0, 1, 2))
        row_above = row
    return True
