"""The common kinds of PNG, through libdeflate. Inflating is most of decoding, and zlib takes twice as long."""

import struct

import deflate
import numpy as np
from numba import boolean, int64, uint8

from ppdata.kernels.jit import helper, kernel, writes
from ppdata.limits import MAX_PIXELS, MAX_SIDE

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_HEADER = struct.Struct(">I4sIIBB3sI").unpack_from
_CHUNK = struct.Struct(">I4s").unpack_from
_CHECKSUM = struct.Struct(">I").unpack_from
_CHANNELS = {0: 1, 2: 3, 6: 4}  # by colour type: grey, RGB, RGBA
_CHUNKS_THAT_CHANGE_THE_PICTURE = frozenset({b"tRNS", b"eXIf", b"acTL"})
_IDAT_CRC = deflate.crc32(b"IDAT")
_SUB, _UP, _AVERAGE, _PAETH = 1, 2, 3, 4


def decode_plain_png(content: bytes, mode: str) -> np.ndarray | None:
    """The pixels of an intact, opaque, 8-bit, non-interlaced PNG; None from any other, or in mode L from colour."""
    try:
        _, kind, width, height, depth, colour_type, methods, checksum = _HEADER(content, 8)
        channels = _CHANNELS.get(colour_type)
        if not (kind == b"IHDR" and channels and depth == 8 and methods == b"\0\0\0") or (mode == "L" and channels > 1):
            return None
        if not 0 < width * height <= MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE:
            return None
        if deflate.crc32(content[12:29]) != checksum:
            return None
        pieces = []
        start = 33
        while kind != b"IEND":
            length, kind = _CHUNK(content, start)
            end = start + 8 + length
            if kind == b"IDAT":
                piece = content[start + 8 : end]
                if deflate.crc32(piece, _IDAT_CRC) != _CHECKSUM(content, end)[0]:
                    return None
                pieces.append(piece)
            elif kind in _CHUNKS_THAT_CHANGE_THE_PICTURE:
                return None
            start = end + 4
        size = height * (width * channels + 1)
        rows = deflate.zlib_decompress(b"".join(pieces), size)
    except (struct.error, deflate.DeflateError):
        return None
    if len(rows) != size:
        return None
    image = np.empty((height, width, 1 if mode == "L" else 3), np.uint8)
    return image if _reconstruct(np.frombuffer(rows, np.uint8), channels, mode == "BGR", image) else None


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
    # Each byte waits for its left neighbour. Locals keep that wait short, and let the channels overlap.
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


@kernel((writes(uint8, 1), int64, boolean, writes(uint8, 3)))
def _reconstruct(rows: np.ndarray, channels: int, bgr: bool, image: np.ndarray) -> bool:
    """Undo the row filters, in place, and fill `image`. False if a filter is unknown or a pixel is not opaque."""
    height, width, _ = image.shape
    stride = width * channels + 1
    pixels = image.reshape(height, -1)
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
        if image.shape[2] == 1:
            out = pixels[y]
            for x in range(width):
                out[x] = row[x]
        elif channels == 1:
            _store(row, pixels[y], width, 1, 0, 0, 0)
        elif channels == 3 and bgr:
            _store(row, pixels[y], width, 3, 2, 1, 0)
        elif channels == 3:
            _store(row, pixels[y], width, 3, 0, 1, 2)
        else:
            for x in range(width):
                if row[4 * x + 3] != 255:
                    return False
            _store(row, pixels[y], width, 4, 2 if bgr else 0, 1, 0 if bgr else 2)
        above = row
    return True
