"""The simple lettering of the `example:` datasets. Other text is drawn by `drawing.py`.

Saved loader states hold a checksum of the examples' labels, and a page's label depends on the widths of its words.
So these fonts must stay as they are.
"""

from random import Random
from typing import cast

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

_HERSHEY_FACES = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX)
_ANY_SIZE = 12  # for loading a font when its size does not matter

# These are in gray levels, from 0 to 255.
_MIN_CONTRAST = 90  # between the brightness of the paper and that of the ink
_MAX_PAPER_TINT = 25  # how far a channel may be from the paper's brightness
_MAX_PAPER_DRIFT = 12  # how far a corner may be from the paper's color
_MAX_INK_TINT = 20  # how far a channel may be from the ink's brightness
_MIDDLE_GRAY = 127


class Font:
    """Something that can draw a line of text."""

    def coverage(self, text: str, size: int) -> np.ndarray:
        """Draw a text as an HxW image that says how much ink each pixel gets, from 0 to 255.

        The height comes from the font and `size`, so "ace" is as high as "Ag".
        """
        raise NotImplementedError


class PillowFont(Font):
    """The font that is built into Pillow."""

    def __init__(self) -> None:
        self._faces_by_size: dict[int, ImageFont.FreeTypeFont] = {}

    def at_size(self, size: int) -> ImageFont.FreeTypeFont:
        """Pillow's object for this font, at a size in pixels."""
        if size not in self._faces_by_size:
            self._faces_by_size[size] = cast("ImageFont.FreeTypeFont", ImageFont.load_default(size))
        return self._faces_by_size[size]

    def coverage(self, text: str, size: int) -> np.ndarray:
        face = self.at_size(size)
        ascent, descent = face.getmetrics()
        left, top, right, bottom = cast("tuple[int, int, int, int]", face.getbbox(text))
        # The canvas grows where a glyph reaches outside the font's usual line.
        left = min(left, 0)
        top = min(top, 0)
        bottom = max(bottom, ascent + descent)
        canvas = Image.new("L", (max(1, right - left), bottom - top))
        ImageDraw.Draw(canvas).text((-left, -top), text, fill=255, font=face)
        return np.asarray(canvas)


class OpenCVFont(Font):
    """One of the fonts that are built into OpenCV. `face` is a constant such as `cv2.FONT_HERSHEY_SIMPLEX`."""

    def __init__(self, face: int) -> None:
        self.face = face

    def coverage(self, text: str, size: int) -> np.ndarray:
        # These factors make the text about as large as that of a Pillow font of the same size.
        scale = size / 30
        thickness = 1 + size // 28
        height = round(size * 1.25)
        baseline = round(size * 0.92)
        (width, _), _ = cv2.getTextSize(text, self.face, scale, thickness)
        canvas = np.zeros((height, width + 2), np.uint8)  # with one free pixel on the left and one on the right
        cv2.putText(canvas, text, (1, baseline), self.face, scale, (255,), thickness, cv2.LINE_AA)
        return canvas


def built_in_font_file() -> bytes:
    """The font that is built into Pillow. It has only Latin letters."""
    return cast("ImageFont.FreeTypeFont", ImageFont.load_default(_ANY_SIZE)).font_bytes


BUILT_IN_FONTS = (PillowFont(), *map(OpenCVFont, _HERSHEY_FACES))


def paper(height: int, width: int, rng: Random, darkest: int = 0) -> np.ndarray:
    """Make a background of a random color, which changes a little from corner to corner."""
    brightness = rng.uniform(darkest, 255)
    color = [brightness + rng.uniform(-_MAX_PAPER_TINT, _MAX_PAPER_TINT) for _ in range(3)]
    corner_colors = []
    for _ in range(4):
        corner_colors.append([channel + rng.uniform(-_MAX_PAPER_DRIFT, _MAX_PAPER_DRIFT) for channel in color])
    two_by_two_image = np.clip(corner_colors, 0, 255).astype(np.uint8).reshape(2, 2, 3)
    return cv2.resize(two_by_two_image, (width, height))


def print_on(background: np.ndarray, coverage: np.ndarray, rng: Random) -> np.ndarray:
    """Put ink on a background that has the size of `coverage`. The ink gets a random color that is easy to see."""
    paper_brightness = float(np.mean(cv2.mean(background)[:3]))
    if paper_brightness > _MIDDLE_GRAY:
        ink_brightness = rng.uniform(0, paper_brightness - _MIN_CONTRAST)
    else:
        ink_brightness = rng.uniform(paper_brightness + _MIN_CONTRAST, 255)
    ink_color = [ink_brightness + rng.uniform(-_MAX_INK_TINT, _MAX_INK_TINT) for _ in range(3)]
    ink = np.full_like(background, np.clip(ink_color, 0, 255).astype(np.uint8))
    ink_share = coverage.astype(np.float32) / 255
    return cv2.blendLinear(ink, background, ink_share, 1 - ink_share)


def with_margins(coverage: np.ndarray, rng: Random) -> np.ndarray:
    """Add a random empty margin to each side, of up to an eighth of the height. Left and right get one more pixel."""
    max_margin = len(coverage) // 8
    top = rng.randint(0, max_margin)
    bottom = rng.randint(0, max_margin)
    left = rng.randint(0, max_margin) + 1
    right = rng.randint(0, max_margin) + 1
    return cv2.copyMakeBorder(coverage, top, bottom, left, right, cv2.BORDER_CONSTANT)
