"""Image files to pixels, as a person sees them."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Literal

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ppdata.errors import BadSample
from ppdata.kernels import png
from ppdata.kernels.headers import read_header
from ppdata.kernels.orientation import UPRIGHT, orientation_in_exif, turn_size
from ppdata.limits import MAX_PIXELS, MAX_SIDE

ColourMode = Literal["BGR", "RGB", "GRAY", "L"]

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_BMP_HEADER = struct.Struct("<14xIii2xH")
_GREY_PALETTE = b"".join(bytes([level, level, level, 0]) for level in range(256))
_FROM_RGB = {"BGR": cv2.COLOR_RGB2BGR, "L": cv2.COLOR_RGB2GRAY}
_FIX = "Replace the image, or remove the sample."
_TOO_LARGE_FIX = f"Shrink or divide it: the limit is {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} on a side."


def decode_image(content: bytes, mode: ColourMode, orient: bool = True, least_side: int = 0) -> np.ndarray:
    """HxWx3 uint8, or in mode L, HxW. Outside that mode, opaque images have the very pixels of `cv2.imdecode`.

    With `least_side`, a JPEG may come at a half, a quarter or an eighth of its size, if both sides keep that many.
    """
    image, own_mode = None, "L" if mode == "GRAY" else mode
    if content.startswith(png.SIGNATURE):
        image = png.decode_plain_png(content, own_mode)
        if image is None and mode == "L" and (colour := png.decode_plain_png(content, "BGR")) is not None:
            image = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
    elif content.startswith(_JPEG_SIGNATURE):
        image = _decode_plain_jpeg(content, own_mode, orient, least_side)
    elif content.startswith(b"BM"):
        image = _decode_plain_bmp(content, own_mode)
    image = _decode_any(content, own_mode, orient) if image is None else image
    if mode == "GRAY":
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    return image.reshape(image.shape[:2]) if mode == "L" else image


def image_size(content: bytes, orient: bool = True) -> tuple[int, int]:
    """The height and width that `decode_image` would give, from the header."""
    with _opened(content) as picture:
        # For a PNG without an eXIf chunk before its pixels, `getexif` would decode them to look for one after.
        may_turn = orient and picture.format != "TIFF" and (picture.format != "PNG" or b"eXIf" in content)
        is_on_side = may_turn and picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return picture.size if is_on_side else picture.size[::-1]


def image_size_from_start(start: bytes, orient: bool) -> tuple[int, int] | None:
    """What `image_size` gives for a PNG, JPEG or BMP file, from only the first bytes of the file.

    The result is None if these bytes are not enough, or if the file has another format. This never raises an error.

    One rare case cannot be seen from the start: a PNG may have its EXIF block after its pixels. If that block lies
    beyond `start` and turns the image on its side, the height and the width are swapped.
    """
    header = read_header(start)
    if header is None or _is_too_large(header.width, header.height):
        return None
    orientation = orientation_in_exif(header.exif) if orient else UPRIGHT
    return turn_size(header.height, header.width, orientation)


@contextmanager
def _opened(content: bytes) -> Iterator[Image.Image]:
    if not content:
        raise BadSample("unreadable image", "the file is empty", _FIX)
    try:
        picture = Image.open(BytesIO(content))
        _check_size(*picture.size)
        yield picture
    except UnidentifiedImageError:
        raise BadSample("unreadable image", f"not an image file; it starts with {content[:16]!r}", _FIX) from None
    except Image.DecompressionBombError as error:
        raise BadSample("image too large", str(error), _TOO_LARGE_FIX) from None
    except BadSample:
        raise
    except Exception as error:  # Pillow's format plugins raise many types on damaged files
        raise BadSample("unreadable image", str(error), _FIX) from None


def _is_too_large(width: int, height: int) -> bool:
    return width * height > MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE


def _check_size(width: int, height: int) -> None:
    if _is_too_large(width, height):
        raise BadSample("image too large", f"{width}x{height}", _TOO_LARGE_FIX)


def _decode_plain_jpeg(content: bytes, mode: str, orient: bool, least_side: int) -> np.ndarray | None:
    """None for a JPEG that is turned, or that libjpeg has any doubt about."""
    try:
        if orient and b"Exif\0\0" in content and _is_turned(Image.open(BytesIO(content))):
            return None
        height, width, _, _ = simplejpeg.decode_jpeg_header(content)
        _check_size(width, height)
        colours = "GRAY" if mode == "L" else mode
        if least_side and min(width, height) >= 2 * least_side:
            factor = next(factor for factor in (8, 4, 2) if min(width, height) >= factor * least_side)
            return simplejpeg.decode_jpeg(
                content, colours, min_height=-(-height // factor), min_width=-(-width // factor)
            )
        return simplejpeg.decode_jpeg(content, colours)
    except (ValueError, OSError, Image.DecompressionBombError):
        return None


def _decode_plain_bmp(content: bytes, mode: str) -> np.ndarray | None:
    """None for one that may be transparent. Opening it with Pillow would take longer than decoding it."""
    header_size, width, height, bits = _BMP_HEADER.unpack_from(content.ljust(_BMP_HEADER.size))
    if header_size < 40 or bits > 24:
        return None
    _check_size(abs(width), abs(height))
    if bits == 8 and mode == "L" and content[14 + header_size :].startswith(_GREY_PALETTE) and content[30] == 0 < width:
        start, stride = int.from_bytes(content[10:14], "little"), -(-width // 4) * 4
        if len(content) >= start + stride * height > start:
            return np.frombuffer(content, np.uint8, stride * height, start).reshape(-1, stride)[::-1, :width].copy()
    return _decode_by_opencv(content, mode, orient=False)


def _decode_by_opencv(content: bytes, mode: str, orient: bool) -> np.ndarray | None:
    flags = (cv2.IMREAD_GRAYSCALE if mode == "L" else cv2.IMREAD_COLOR) | (
        0 if orient else cv2.IMREAD_IGNORE_ORIENTATION
    )
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error:
        return None
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if image is not None and mode == "RGB" else image


def _is_turned(picture: Image.Image) -> bool:
    return picture.getexif().get(ExifTags.Base.Orientation, 1) != 1


def _decode_any(content: bytes, mode: str, orient: bool) -> np.ndarray:
    with _opened(content) as picture:
        # OpenCV drops transparency, fills the rest of a cut-off JPEG with grey, and in some builds lacks other formats.
        if not picture.has_transparency_data and picture.format in ("PNG", "BMP", "TIFF", "WEBP", "PPM"):
            if (image := _decode_by_opencv(content, mode, orient)) is None:
                raise OSError(f"the {picture.format} data is damaged, cut off or of a kind that OpenCV lacks")
            return image
        rgb = _flatten(ImageOps.exif_transpose(picture) if orient else picture)
    return rgb if mode == "RGB" else cv2.cvtColor(rgb, _FROM_RGB[mode])


def _flatten(picture: Image.Image) -> np.ndarray:
    """RGB, with anything transparent laid over white or black, whichever stands out from what is drawn."""
    if not picture.has_transparency_data:
        return np.array(picture.convert("RGB"))
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey
        levels = np.asarray(picture)
        opaque = levels != picture.info["transparency"]
        picture = Image.fromarray(np.dstack([levels >> 8, opaque * 255]).astype(np.uint8))
    picture = picture.convert("RGBA")
    grey, alpha = cv2.split(np.asarray(picture.convert("LA")))
    is_light = alpha.any() and np.average(grey, weights=alpha) > 127
    background = Image.new("RGBA", picture.size, "black" if is_light else "white")
    return np.array(Image.alpha_composite(background, picture).convert("RGB"))
