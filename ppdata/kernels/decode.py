"""Image files to pixels, as a person sees them."""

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
from ppdata.limits import MAX_PIXELS, MAX_SIDE

ColourMode = Literal["BGR", "RGB", "GRAY"]

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_FROM_RGB = {"BGR": cv2.COLOR_RGB2BGR, "GRAY": cv2.COLOR_RGB2GRAY}
_FIX = "Replace the image, or remove the sample."
_TOO_LARGE_FIX = f"Shrink or divide it: the limit is {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} on a side."


def decode_image(content: bytes, mode: ColourMode, orient: bool = True) -> np.ndarray:
    """An HxWx3 uint8 array, in every mode. Opaque images have the very pixels that `cv2.imdecode` gives."""
    image = None
    if content.startswith(png.SIGNATURE):
        if mode != "GRAY":
            image = png.decode_plain_png(content, mode == "BGR")
    elif content.startswith(_JPEG_SIGNATURE):
        image = _decode_plain_jpeg(content, mode, orient)
    if image is None:
        image = _decode_any(content, mode, orient)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if mode == "GRAY" else image


def image_size(content: bytes, orient: bool = True) -> tuple[int, int]:
    """The height and width that `decode_image` would give, from the header."""
    with _opened(content) as picture:
        # For a PNG without an eXIf chunk before its pixels, `getexif` would decode them to look for one after.
        may_turn = orient and picture.format != "TIFF" and (picture.format != "PNG" or b"eXIf" in content)
        is_on_side = may_turn and picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return picture.size if is_on_side else picture.size[::-1]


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


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise BadSample("image too large", f"{width}x{height}", _TOO_LARGE_FIX)


def _decode_plain_jpeg(content: bytes, mode: ColourMode, orient: bool) -> np.ndarray | None:
    """None for a JPEG that is turned, or that libjpeg has any doubt about."""
    try:
        if orient and b"Exif\0\0" in content and _is_turned(Image.open(BytesIO(content))):
            return None
        height, width, _, _ = simplejpeg.decode_jpeg_header(content)
        _check_size(width, height)
        return simplejpeg.decode_jpeg(content, mode)
    except (ValueError, OSError, Image.DecompressionBombError):
        return None


def _is_turned(picture: Image.Image) -> bool:
    return picture.getexif().get(ExifTags.Base.Orientation, 1) != 1


def _decode_any(content: bytes, mode: ColourMode, orient: bool) -> np.ndarray:
    with _opened(content) as picture:
        # OpenCV drops transparency, and fills the rest of a cut-off JPEG with grey.
        if not picture.has_transparency_data and not content.startswith(_JPEG_SIGNATURE):
            flags = cv2.IMREAD_GRAYSCALE if mode == "GRAY" else cv2.IMREAD_COLOR
            flags |= 0 if orient else cv2.IMREAD_IGNORE_ORIENTATION
            image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
            if image is None:
                raise OSError(f"the {picture.format} data is damaged, cut off or of a kind that OpenCV lacks")
            return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if mode == "RGB" else image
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
