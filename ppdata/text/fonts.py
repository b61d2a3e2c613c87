"""Drawing text."""

from functools import cached_property
from io import BytesIO
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ppdata.base.errors import DataError

_HERSHEY_FACES = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX)
_MIN_CONTRAST = 90


class Font:
    @cached_property
    def characters(self) -> frozenset[str]:
        return frozenset(map(chr, range(32, 127)))

    def coverage(self, text: str, size: int) -> np.ndarray:
        """How much ink each pixel gets, from 0 to 255. The height follows the font, not the text."""
        raise NotImplementedError


class PillowFont(Font):
    """A TrueType or OpenType file, or else the font built into Pillow."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._faces: dict[int, Any] = {}
        if path:
            try:
                self._content = path.read_bytes()
                self.characters, self.at_size(12)
            except Exception as error:  # both libraries raise many types
                raise DataError(f"Cannot read the font {path}: {error}") from None

    @cached_property
    def characters(self) -> frozenset[str]:
        from fontTools.ttLib import TTFont

        content = self._content if self._path else self.at_size(12).font_bytes
        glyphs = TTFont(BytesIO(content), fontNumber=0, lazy=True).getBestCmap()
        return frozenset(chr(code) for code, name in glyphs.items() if name != ".notdef")

    def at_size(self, size: int) -> Any:
        if size not in self._faces:
            self._faces[size] = (
                ImageFont.truetype(str(self._path), size) if self._path else ImageFont.load_default(size)
            )
        return self._faces[size]

    def coverage(self, text: str, size: int) -> np.ndarray:
        face = self.at_size(size)
        ascent, descent = face.getmetrics()
        left, top, right, bottom = face.getbbox(text)
        left, top = min(left, 0), min(top, 0)
        canvas = Image.new("L", (max(1, right - left), max(bottom, ascent + descent) - top))
        ImageDraw.Draw(canvas).text((-left, -top), text, 255, face)
        return np.asarray(canvas)


class OpenCVFont(Font):
    def __init__(self, face: int) -> None:
        self.face = face

    def coverage(self, text: str, size: int) -> np.ndarray:
        scale, thickness = size / 30, 1 + size // 28
        (width, _), _ = cv2.getTextSize(text, self.face, scale, thickness)
        canvas = np.zeros((round(size * 1.25), width + 2), np.uint8)
        cv2.putText(canvas, text, (1, round(size * 0.92)), self.face, scale, (255,), thickness, cv2.LINE_AA)
        return canvas


BUILT_IN_FONTS = (PillowFont(), *map(OpenCVFont, _HERSHEY_FACES))


def paper(height: int, width: int, rng: Random, darkest: int = 0) -> np.ndarray:
    """A background of one color that drifts a little."""
    level = rng.uniform(darkest, 255)
    color = [level + rng.uniform(-25, 25) for _ in range(3)]
    corners = np.array([[value + rng.uniform(-12, 12) for value in color] for _ in range(4)]).reshape(2, 2, 3)
    return cv2.resize(corners.clip(0, 255).astype(np.uint8), (width, height))


def print_on(background: np.ndarray, coverage: np.ndarray, rng: Random) -> np.ndarray:
    """Lay ink over a background of the same size, in a color that stands out from it."""
    level = float(np.mean(cv2.mean(background)[:3]))
    ink = rng.uniform(0, level - _MIN_CONTRAST) if level > 127 else rng.uniform(level + _MIN_CONTRAST, 255)
    color = np.clip([ink + rng.uniform(-20, 20) for _ in range(3)], 0, 255).astype(np.uint8)
    share = coverage.astype(np.float32) / 255
    return cv2.blendLinear(np.full_like(background, color), background, share, 1 - share)


def with_margins(coverage: np.ndarray, rng: Random) -> np.ndarray:
    reach = len(coverage) // 8
    top, bottom, left, right = (rng.randint(0, reach) + extra for extra in (0, 0, 1, 1))
    return cv2.copyMakeBorder(coverage, top, bottom, left, right, cv2.BORDER_CONSTANT)
