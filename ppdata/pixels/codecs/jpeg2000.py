"""JPEG 2000 files with more than 8 bits in a channel. Pillow turns the white in such a color image into black."""

import cv2
import numpy as np
from PIL import Image

# The codestream starts with the markers SOC and SIZ. The SIZ segment has the bit depth (ITU-T T.800, section A.5.1).
_CODESTREAM_START = b"\xff\x4f\xff\x51"
_DEPTH_OFFSET = 42


def open_deep_jpeg2000(content: bytes) -> Image.Image | None:
    """Decode the image and scale it to 8 bits. The result is None if it has only 8 bits, or OpenCV cannot read it."""
    depth_byte = content[content.index(_CODESTREAM_START) + _DEPTH_OFFSET]
    bits = (depth_byte & 0x7F) + 1
    if bits <= 8:
        return None
    try:
        levels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        return None
    if levels is None or levels.dtype != np.uint16:
        return None
    pixels: np.ndarray = np.right_shift(levels, bits - 8).astype(np.uint8)
    if pixels.ndim == 3 and pixels.shape[2] == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    elif pixels.ndim == 3 and pixels.shape[2] == 4:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA)
    return Image.fromarray(pixels)
