"""The example `formulas`. As in the dataset CROHME, they are white on black, and lie in a zip file."""

import zipfile
from pathlib import Path
from random import Random

import cv2
import numpy as np

from ppdata.base.atomic_files import write_lines
from ppdata.examples.common import encoded, wobbled
from ppdata.text.fonts import BUILT_IN_FONTS

_SYMBOLS = "0123456789abnxy"
_SIGNS = "+-="
_FORMULA_COUNTS = {"train": 3200, "test": 200}
# A random number from 0 to 1 decides the kind of a term. Above both of these limits, the term is one symbol.
_FRACTION_BELOW = 0.2
_POWER_UP_TO = 0.45
_GAP = 2  # pixels after each symbol


def write_formulas(folder: Path, rng: Random) -> None:
    """Write `dictionary.txt` and `data.zip`. In the zip, each part has its images and a `caption.txt`."""
    write_lines(folder / "dictionary.txt", ["eos", "sos", *_SYMBOLS, *_SIGNS, "^", "{", "}", "\\frac"])
    seen_captions: set[str] = set()
    with zipfile.ZipFile(folder / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part, count in _FORMULA_COUNTS.items():
            lines: list[str] = []
            while len(lines) < count:
                caption, image = _invent_formula(rng)
                if caption in seen_captions:
                    continue
                seen_captions.add(caption)
                name = f"{part}_{len(lines)}"
                archive.writestr(f"{part}/{name}.bmp", encoded(wobbled(image, rng), ".bmp"))
                lines.append(f"{name}\t{caption}\n")
            archive.writestr(f"{part}/caption.txt", "".join(lines))


def _invent_formula(rng: Random) -> tuple[str, np.ndarray]:
    """Two or three terms, such as `x ^ { 2 } + 1`. This gives the caption and the image."""
    formula = _Formula(rng)
    for term_number in range(rng.randint(2, 3)):
        if term_number > 0:
            formula.add_symbol(rng.choice(_SIGNS))
        first = rng.choice(_SYMBOLS)
        second = rng.choice(_SYMBOLS)
        kind = rng.random()
        if kind < _FRACTION_BELOW:
            formula.add_fraction(first, second)
        elif kind <= _POWER_UP_TO:
            formula.add_symbol(first)
            formula.add_exponent(second)
        else:
            formula.add_symbol(first)
    return formula.caption(), formula.image()


class _Formula:
    """Builds the image and the caption together, from left to right."""

    def __init__(self, rng: Random) -> None:
        self._font = rng.choice(BUILT_IN_FONTS)
        self._font_size = rng.randint(18, 22)
        self._canvas = np.zeros((2 * self._font_size + 4, 12 * self._font_size), np.uint8)
        self._tokens: list[str] = []
        self._left = 3  # where the next symbol starts

    def add_symbol(self, symbol: str) -> None:
        self._tokens.append(symbol)
        self._left += self._draw(symbol, top=self._font_size // 2)

    def add_exponent(self, symbol: str) -> None:
        self._tokens += ["^", "{", symbol, "}"]
        self._left += self._draw(symbol, top=1, scale=0.75)

    def add_fraction(self, numerator: str, denominator: str) -> None:
        self._tokens += ["\\frac", "{", numerator, "}", "{", denominator, "}"]
        bar_y = self._font_size + 2
        upper_width = self._draw(numerator, top=0, scale=0.85)
        lower_width = self._draw(denominator, top=bar_y, scale=0.85)
        width = max(upper_width, lower_width)
        cv2.line(self._canvas, (self._left, bar_y), (self._left + width - _GAP, bar_y), (255,))
        self._left += width

    def caption(self) -> str:
        return " ".join(self._tokens)

    def image(self) -> np.ndarray:
        return self._canvas[:, : self._left + _GAP]

    def _draw(self, symbol: str, top: int, scale: float = 1) -> int:
        """This returns the width that the symbol takes."""
        ink = self._font.coverage(symbol, round(self._font_size * scale))
        height, width = ink.shape
        area = self._canvas[top : top + height, self._left : self._left + width]
        np.maximum(area, ink[: len(area)], out=area)  # the bottom of the canvas may cut the symbol off
        return int(width) + _GAP
