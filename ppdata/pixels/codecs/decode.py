"""Turn the bytes of an image file into pixels, as an image viewer would show them.

Ordinary PNG, JPEG and BMP files have quick decoders. For any other file, Pillow tells the format. Then OpenCV decodes
it if it is opaque, and Pillow decodes it if it has transparency or if OpenCV may lack the format.
"""

import struct
from collections.abc import Mapping
from io import BytesIO
from typing import Any, Literal, cast

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from ppdata.base.errors import BadSample
from ppdata.pixels.codecs import jpeg_segments, png
from ppdata.pixels.codecs.color_modes import from_rgb, opaque_rgb
from ppdata.pixels.codecs.headers import (
    BMP_SIGNATURE,
    MIN_BMP_HEADER_BYTES,
    TOO_LARGE_FIX,
    check_size,
    is_too_large,
    read_header,
    without_png_exif,
)
from ppdata.pixels.codecs.jpeg import decode_jpeg
from ppdata.pixels.codecs.jpeg2000 import open_deep_jpeg2000
from ppdata.pixels.codecs.orientation import (
    EXIF_PREFIX,
    UPRIGHT,
    orientation_in_exif,
    orientation_in_webp_exif,
    turn,
    turn_size,
)

ColorMode = Literal["BGR", "RGB", "GRAY", "L"]

# The offset of the pixels, the length of the info header, width, height, bits per pixel, and compression.
_BMP_HEADER = struct.Struct("<10xIIii2xHI")
_BMP_INFO_START = 14
_UNCOMPRESSED = 0
_GRAY_PALETTE = b"".join(bytes([level, level, level, 0]) for level in range(256))
# OpenCV drops transparency, and some of its builds lack the other formats.
_OPAQUE_FORMATS_FOR_OPENCV = ("PNG", "BMP", "TIFF", "WEBP", "PPM")
_FIX = "Replace the image, or remove the sample."


def decode_image(content: bytes, mode: ColorMode, orient: bool = True, least_side: int = 0) -> np.ndarray:
    """Decode a file to uint8 pixels. Mode L gives HxW. The other modes give HxWx3, and GRAY has three equal channels.

    In modes BGR and RGB, an opaque image has exactly the pixels of `cv2.imdecode`.
    With `orient`, the image is turned as its EXIF block says.
    With `least_side`, a JPEG may be decoded at a half, a quarter or an eighth of its size, which is quicker. Both of
    its sides then still have at least `least_side` pixels.

    The only error that a file can cause is `BadSample`.
    """
    decode_mode = "L" if mode == "GRAY" else mode
    image = None
    try:
        if content.startswith(png.SIGNATURE):
            image = png.decode_plain_png(content, decode_mode)
            if image is None and mode == "L":
                image = _color_png_as_gray(content)
        elif content.startswith(jpeg_segments.SIGNATURE):
            image = decode_jpeg(content, decode_mode, orient, least_side)
        elif content.startswith(BMP_SIGNATURE):
            image = _decode_plain_bmp(content, decode_mode)
        if image is None:
            image = _decode_any(content, decode_mode, orient)
    except Exception as error:  # The libraries raise many types of error for damaged files.
        raise _as_bad_sample(error, content) from None
    if mode == "GRAY":
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    return image.reshape(image.shape[:2]) if mode == "L" else image


def image_size(content: bytes, orient: bool = True) -> tuple[int, int]:
    """Read from the header the height and width that `decode_image` would give. The only error is `BadSample`."""
    size = image_size_from_start(content, orient)
    if size is not None:
        return size
    try:
        picture = _open(content)
        if picture.format == "TIFF":
            return _tiff_size(picture)
        orientation = _orientation(picture, content) if orient else UPRIGHT
        return turn_size(picture.height, picture.width, orientation)
    except Exception as error:
        raise _as_bad_sample(error, content) from None


def image_size_from_start(start: bytes, orient: bool) -> tuple[int, int] | None:
    """What `image_size` gives for a PNG, JPEG or BMP file, from only the first bytes of the file.

    The result is None if these bytes are not enough, or if the file has another format. This never raises an error.

    One rare case cannot be seen from the start: a PNG may have its EXIF block after its pixels. If that block lies
    beyond `start` and turns the image on its side, the height and the width are swapped.
    """
    header = read_header(start)
    if header is None or is_too_large(header.width, header.height):
        return None
    orientation = orientation_in_exif(header.exif) if orient else UPRIGHT
    return turn_size(header.height, header.width, orientation)


def _as_bad_sample(error: Exception, content: bytes) -> BadSample:
    if isinstance(error, BadSample):
        return error
    if not content:
        return BadSample("unreadable image", "the file is empty", _FIX)
    if isinstance(error, UnidentifiedImageError):
        return BadSample("unreadable image", f"not an image file; it starts with {content[:16]!r}", _FIX)
    if isinstance(error, Image.DecompressionBombError):
        return BadSample("image too large", str(error), TOO_LARGE_FIX)
    return BadSample("unreadable image", str(error), _FIX)


def _open(content: bytes) -> Image.Image:
    picture = Image.open(BytesIO(without_png_exif(content)))
    check_size(picture.width, picture.height)
    # When Pillow loads a TIFF, it would obey an orientation in XMP. OpenCV does not.
    if picture.format == "TIFF" and ExifTags.Base.Orientation not in _tiff_tags(picture):
        picture.getexif().pop(ExifTags.Base.Orientation, None)
    return picture


def _orientation(picture: Image.Image, content: bytes) -> int:
    """The EXIF orientation that we must still apply to the decoded pixels."""
    if picture.format == "TIFF":
        return UPRIGHT  # Both libraries turn a TIFF themselves, whether we ask for that or not.
    if picture.format == "PNG":
        header = read_header(content)
        return orientation_in_exif(header.exif) if header else UPRIGHT
    exif = picture.info.get("exif", b"")
    if picture.format == "WEBP":
        return orientation_in_webp_exif(exif)
    return orientation_in_exif(exif.removeprefix(EXIF_PREFIX))


def _tiff_tags(picture: Image.Image) -> Mapping[int, Any]:
    return cast(TiffImageFile, picture).tag_v2


def _tiff_size(picture: Image.Image) -> tuple[int, int]:
    """In some versions of Pillow, `picture.size` is already turned, and in others it is not. So we read the tags."""
    tags = _tiff_tags(picture)
    orientation = tags.get(ExifTags.Base.Orientation, UPRIGHT)
    return turn_size(tags[ExifTags.Base.ImageLength], tags[ExifTags.Base.ImageWidth], orientation)


def _color_png_as_gray(content: bytes) -> np.ndarray | None:
    image = png.decode_plain_png(content, "BGR")
    return None if image is None else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _decode_plain_bmp(content: bytes, mode: str) -> np.ndarray | None:
    """Decode a BMP without Pillow, which needs longer to open the file than we need to decode it.

    The result is None if the file may be transparent, or is unusual.
    """
    start, info_bytes, width, height, bits, compression = _BMP_HEADER.unpack_from(content.ljust(_BMP_HEADER.size))
    if info_bytes < MIN_BMP_HEADER_BYTES or bits > 24:
        return None
    check_size(abs(width), abs(height))
    stores_gray_levels = (
        bits == 8 and compression == _UNCOMPRESSED and content.startswith(_GRAY_PALETTE, _BMP_INFO_START + info_bytes)
    )
    if mode == "L" and stores_gray_levels and width > 0 and height > 0:
        # The file's bytes are already the pixels. Its rows go from the bottom up, and are padded to a multiple of 4.
        row_bytes = (width + 3) // 4 * 4
        if start + row_bytes * height <= len(content):
            rows = np.frombuffer(content, np.uint8, row_bytes * height, start).reshape(height, row_bytes)
            return rows[::-1, :width].copy()
    return _decode_by_opencv(content, mode)


def _decode_by_opencv(content: bytes, mode: str) -> np.ndarray | None:
    flags = cv2.IMREAD_GRAYSCALE if mode == "L" else cv2.IMREAD_COLOR
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        return None
    if image is not None and mode == "RGB":
        return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    return image


def _decode_any(content: bytes, mode: str, orient: bool) -> np.ndarray:
    picture = _open(content)
    orientation = _orientation(picture, content) if orient else UPRIGHT
    if picture.format == "JPEG2000":
        picture = open_deep_jpeg2000(content) or picture
    if picture.has_transparency_data or picture.format not in _OPAQUE_FORMATS_FOR_OPENCV:
        return turn(from_rgb(opaque_rgb(picture), mode), orientation)
    image = _decode_by_opencv(without_png_exif(content), mode)
    if image is None:
        raise OSError(f"the {picture.format} data is damaged, cut off or of a kind that OpenCV lacks")
    return turn(image, orientation)
