"""Decode JPEG files through simplejpeg, which wraps libjpeg-turbo.

OpenCV is about as quick, but it does not pass on libjpeg's warnings. So it gives pixels even for a damaged file.
"""

import math
from io import BytesIO

import numpy as np
import simplejpeg
from PIL import Image

from ppdata.pixels.codecs import jpeg_damage, jpeg_segments
from ppdata.pixels.codecs.color_modes import from_rgb
from ppdata.pixels.codecs.headers import check_size, read_header
from ppdata.pixels.codecs.orientation import EXIF_PREFIX, UPRIGHT, orientation_in_exif, turn

# APP0 and APP14 tell the color space. The pixels need no other metadata, and Pillow can fail if it is damaged.
_UNNEEDED_SEGMENTS = jpeg_segments.METADATA - {jpeg_segments.APP0, jpeg_segments.APP14}
# Below this size, searching the whole file for an EXIF block is quicker than reading the header.
_SMALL_FILE_BYTES = 16_000
_MAX_REDUCTION = 8


def decode_jpeg(content: bytes, mode: str, orient: bool, least_side: int) -> np.ndarray:
    """The arguments are those of `decode_image`. This raises OSError if the compressed pixels are damaged."""
    orientation = _read_orientation(content) if orient else UPRIGHT
    image = _decode_ordinary(content, mode, orientation, least_side)
    if image is not None:
        return image

    # The file is either damaged or only unusual. Find out which.
    header = read_header(content)
    if header is None:
        raise OSError("the JPEG header is damaged or cut off")
    check_size(header.width, header.height)
    segments = list(jpeg_segments.read_segments(content))
    if damage := jpeg_damage.find_damage(segments):
        raise OSError(damage)

    repaired = jpeg_segments.join_segments(segment for segment in segments if segment.marker not in _UNNEEDED_SEGMENTS)
    if segments[-1].marker != jpeg_segments.END_OF_IMAGE:
        # Take the same way as the complete file, so that the pixels are the same in every mode.
        image = _decode_ordinary(repaired, mode, orientation, least_side)
        if image is not None:
            return image
    rgb = np.array(Image.open(BytesIO(repaired)).convert("RGB"))
    return turn(from_rgb(rgb, mode), orientation)


def _read_orientation(content: bytes) -> int:
    if len(content) < _SMALL_FILE_BYTES and content.rfind(EXIF_PREFIX) < 0:
        return UPRIGHT
    header = read_header(content)
    return orientation_in_exif(header.exif) if header else UPRIGHT


def _decode_ordinary(content: bytes, mode: str, orientation: int, least_side: int) -> np.ndarray | None:
    """Decode in the quick way. The result is None if there is any doubt about the file."""
    if jpeg_damage.file_has_hole(content):
        return None
    try:
        height, width, color_space, _ = simplejpeg.decode_jpeg_header(content)
        check_size(width, height)
        if orientation != UPRIGHT:
            return _decode_turned(content, mode, orientation, color_space)
        colors = "GRAY" if mode == "L" else mode
        if least_side and min(width, height) >= 2 * least_side:
            return _decode_reduced(content, colors, height, width, least_side)
        return simplejpeg.decode_jpeg(content, colors)
    except (ValueError, KeyError):  # simplejpeg raises KeyError for a subsampling that it has no name for.
        return None


def _decode_reduced(content: bytes, colors: str, height: int, width: int, least_side: int) -> np.ndarray:
    """Decode at a half, a quarter or an eighth of the size: the smallest at which both sides keep `least_side`."""
    factor = _MAX_REDUCTION
    while min(width, height) < factor * least_side:
        factor //= 2
    new_height = math.ceil(height / factor)
    new_width = math.ceil(width / factor)
    return simplejpeg.decode_jpeg(content, colors, min_height=new_height, min_width=new_width)


def _decode_turned(content: bytes, mode: str, orientation: int, color_space: str) -> np.ndarray | None:
    """A turned file must get Pillow's pixels. simplejpeg gives the same ones more quickly, except from CMYK."""
    if color_space in ("CMYK", "YCCK"):
        return None
    if mode == "L":
        return turn(from_rgb(simplejpeg.decode_jpeg(content, "RGB"), mode), orientation)
    return turn(simplejpeg.decode_jpeg(content, mode), orientation)
