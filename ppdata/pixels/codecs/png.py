"""The common kinds of PNG, through libdeflate. Inflating is most of decoding, and zlib takes twice as long."""

import struct

import deflate
import numpy as np
from numba import boolean, int64, typeof, uint8

from ppdata.base.jit import helper, kernel, writes
from ppdata.base.limits import MAX_PIXELS, MAX_SIDE

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_IHDR, _IDAT, _IEND, _TRNS, _EXIF, _ACTL = (
    int.from_bytes(kind, "big") for kind in b"IHDR IDAT IEND tRNS eXIf acTL".split()
)
_IHDR_LENGTH = 13
_SUB, _UP, _AVERAGE, _PAETH = 1, 2, 3, 4
_VECTOR = 64  # pixels
_NUMBER = struct.Struct(">I").unpack_from


def decode_plain_png(content: bytes, mode: str) -> np.ndarray | None:
    """The pixels of an intact, opaque, 8-bit, non-interlaced PNG; None from any other, or in mode L from color."""
    width, height, channels, start, stop = _survey(content)
    if not channels or (mode == "L" and channels > 1) or deflate.crc32(content[12:29]) != _NUMBER(content, 29)[0]:
        return None
    if not 0 < width * height <= MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE:
        return None
    view, pieces = memoryview(content), []
    while start < stop:
        end = start + 8 + _NUMBER(content, start)[0]
        if deflate.crc32(view[start + 4 : end]) != _NUMBER(content, end)[0]:
            return None
        pieces.append(view[start + 8 : end])
        start = end + 4
    size = height * (width * channels + 1)
    try:
        rows = deflate.zlib_decompress(pieces[0] if len(pieces) == 1 else b"".join(pieces), size)
    except deflate.DeflateError:
        return None
    if isinstance(rows, bytes):  # deflate 0.7 gives bytes, but `_reconstruct` changes the rows in place.
        rows = bytearray(rows)
    image = np.empty((height, width, 1 if mode == "L" else 3), np.uint8)
    return image if len(rows) == size and _reconstruct(rows, channels, mode == "BGR", image) else None


@helper
def _number(content: bytes, at: int) -> int:
    return np.int64((content[at] << 24) | (content[at + 1] << 16) | (content[at + 2] << 8) | content[at + 3])


@kernel((typeof(b""),))
def _survey(content: bytes) -> tuple[int, int, int, int, int]:
    """The width, height and channels, and where the run of IDAT chunks starts and stops. Zeros if it is not plain."""
    other = 0, 0, 0, 0, 0
    if (
        len(content) < 33
        or _number(content, 8) != _IHDR_LENGTH
        or _number(content, 12) != _IHDR
        or content[24] != 8
        or content[26] | content[27] | content[28]
    ):
        return other
    width, height, color_type = _number(content, 16), _number(content, 20), content[25]
    channels = 1 if color_type == 0 else 3 if color_type == 2 else 4 if color_type == 6 else 0
    at, start, stop = 33, 0, 0
    while at + 12 <= len(content):
        kind, following = _number(content, at + 4), at + 12 + _number(content, at)
        if kind == _IEND and start:
            return width, height, channels, start, stop
        if kind in (_TRNS, _EXIF, _ACTL) or (kind == _IDAT and start and stop != at):
            break
        if kind == _IDAT:
            start, stop = start or at, following
        at = following
    return other


@helper
def _paeth(left: int, above: int, corner: int) -> int:
    """The PNG predictor, arranged to compile without branches."""
    threshold = 3 * corner - left - above
    low, high = min(left, above), max(left, above)
    nearer = low if high <= threshold else corner
    return high if threshold <= low else nearer


@helper
def _predict(method: int, left: int, above: int, corner: int) -> int:
    if method == _SUB:
        return left
    return (left + above) >> 1 if method == _AVERAGE else _paeth(left, above, corner)


@helper
def _unfilter(row: np.ndarray, above: np.ndarray, width: int, channels: int, method: int) -> None:
    # Each byte waits for its left neighbor. Locals keep that wait short, and let the channels overlap.
    left0 = left1 = left2 = left3 = corner0 = corner1 = corner2 = corner3 = 0
    for x in range(width):
        at = x * channels
        left0 = (row[at] + _predict(method, left0, np.int64(above[at]), corner0)) & 255
        row[at], corner0 = left0, np.int64(above[at])
        if channels >= 3:
            left1 = (row[at + 1] + _predict(method, left1, np.int64(above[at + 1]), corner1)) & 255
            left2 = (row[at + 2] + _predict(method, left2, np.int64(above[at + 2]), corner2)) & 255
            row[at + 1], corner1 = left1, np.int64(above[at + 1])
            row[at + 2], corner2 = left2, np.int64(above[at + 2])
        if channels == 4:
            left3 = (row[at + 3] + _predict(method, left3, np.int64(above[at + 3]), corner3)) & 255
            row[at + 3], corner3 = left3, np.int64(above[at + 3])


@helper
def _store(row: np.ndarray, out: np.ndarray, width: int, step: int, first: int, second: int, third: int) -> None:
    for x in range(width):
        out[3 * x] = row[step * x + first]
        out[3 * x + 1] = row[step * x + second]
        out[3 * x + 2] = row[step * x + third]


@kernel((typeof(bytearray()), int64, boolean, writes(uint8, 3)))
def _reconstruct(inflated: bytearray, channels: int, bgr: bool, image: np.ndarray) -> bool:
    """Undo the row filters, in place, and fill `image`. False if a filter is unknown or a pixel is not opaque."""
    rows, (height, width, _) = np.frombuffer(inflated, np.uint8), image.shape
    stride = width * channels + 1
    pixels = image.reshape(-1)
    above = np.zeros(stride - 1, np.uint8)
    for y in range(height):
        method, row = rows[y * stride], rows[y * stride + 1 : (y + 1) * stride]
        # Constant arguments give each case a loop of its own.
        if method == _SUB:
            _unfilter(row, above, width, channels, _SUB)
        elif method == _UP:
            for x in range(len(row)):
                row[x] += above[x]
        elif method == _AVERAGE:
            _unfilter(row, above, width, channels, _AVERAGE)
        elif method == _PAETH:
            _unfilter(row, above, width, channels, _PAETH)
        elif method != 0:
            return False
        # Running on into the next row, which is written later, spares a short row the loop's slow tail.
        count = min(-(-width // _VECTOR) * _VECTOR, (height - y) * width)
        source, out = rows[y * stride + 1 :], pixels[y * width * image.shape[2] :]
        if image.shape[2] == 1:
            for x in range(count):
                out[x] = source[x]
        elif channels == 1:
            _store(source, out, count, 1, 0, 0, 0)
        elif channels == 3 and bgr:
            _store(source, out, count, 3, 2, 1, 0)
        elif channels == 3:
            _store(source, out, count, 3, 0, 1, 2)
        else:
            for x in range(width):
                if row[4 * x + 3] != 255:
                    return False
            _store(source, out, count, 4, 2 if bgr else 0, 1, 0 if bgr else 2)
        above = row
    return True
