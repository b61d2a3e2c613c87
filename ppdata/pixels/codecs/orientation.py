"""The EXIF orientation of an image, which says how to turn or mirror the stored pixels.

Polygons are labeled on the image as OpenCV shows it, so we must turn exactly the images that OpenCV turns. Pillow
does not: it also obeys XMP, and it reads a damaged EXIF block in another way. So we ask OpenCV itself. We put the
EXIF block into a tiny test image, decode that, and see how it was turned.
"""

from functools import cache
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

UPRIGHT = 1
EXIF_PREFIX = b"Exif\0\0"

_SIDEWAYS = (5, 6, 7, 8)
_MIRRORED_LEFT_TO_RIGHT = (2, 3, 6, 7)
_MIRRORED_TOP_TO_BOTTOM = (3, 4, 7, 8)
_MAX_JPEG_SEGMENT_BYTES = 65_533
_TEST_IMAGE = np.array([[0, 50, 100], [150, 200, 250]], np.uint8)


def turn(image: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in _SIDEWAYS:
        image = cv2.transpose(image)
    if orientation in _MIRRORED_LEFT_TO_RIGHT:
        image = cv2.flip(image, 1)
    if orientation in _MIRRORED_TOP_TO_BOTTOM:
        image = cv2.flip(image, 0)
    return image


def turn_size(height: int, width: int, orientation: int) -> tuple[int, int]:
    return (width, height) if orientation in _SIDEWAYS else (height, width)


def orientation_in_exif(exif: bytes) -> int:
    """The orientation, from 1 to 8, in an EXIF block without its prefix. It is `UPRIGHT` if there is none."""
    if not exif:
        return UPRIGHT
    body = (EXIF_PREFIX + exif)[:_MAX_JPEG_SEGMENT_BYTES]
    segment = b"\xff\xe1" + (len(body) + 2).to_bytes(2, "big") + body
    test_file = _test_jpeg()
    return _orientation_of_test_file(test_file[:2] + segment + test_file[2:])


def orientation_in_webp_exif(exif: bytes) -> int:
    """The same for the EXIF block of a WebP file. Older versions of OpenCV ignore that block."""
    if not exif:
        return UPRIGHT
    test_file = BytesIO()
    Image.fromarray(_TEST_IMAGE).save(test_file, "WEBP", lossless=True, exif=EXIF_PREFIX + exif)
    return _orientation_of_test_file(test_file.getvalue())


@cache
def _test_jpeg() -> bytes:
    return cv2.imencode(".jpg", _TEST_IMAGE, [cv2.IMWRITE_JPEG_QUALITY, 100])[1].tobytes()


def _orientation_of_test_file(content: bytes) -> int:
    try:
        decoded = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
    except cv2.error:
        return UPRIGHT
    if decoded is None:
        return UPRIGHT
    for orientation in range(1, 9):
        expected = turn(_TEST_IMAGE, orientation)
        # JPEG may change each level a little.
        if decoded.shape == expected.shape and cv2.norm(decoded, expected, cv2.NORM_INF) < 25:
            return orientation
    return UPRIGHT
