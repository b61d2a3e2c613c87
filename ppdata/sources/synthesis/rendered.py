"""Sources that draw the texts of another source when they are read."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.samples import Record
from ppdata.sources.base import Source
from ppdata.text.direction import to_logical
from ppdata.text.drawing import has_separate_letters, has_upright_characters
from ppdata.text.font_set import FontSet

_RATIO_OF_A_TALL_CROP = 1.5  # PaddleOCR's inference turns a crop that is so many times as high as wide.
_MAX_MARGIN = 0.28  # as a share of the font's size; most margins are much smaller, as in real crops
_SHARE_OF_STACKED_COLUMNS = 0.5  # of those that mix upright characters with Latin letters or digits
# The strokes of Chinese or Thai lie much closer together than those of English, so the same blur would destroy them.
_DETAIL_OF_OTHER_SCRIPTS = 0.65


class Look(Protocol):
    """What makes black text on white look real. The effects are operators, which a source cannot import."""

    def choose_spacing(self, rng: Random) -> float: ...

    def apply(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray: ...


@dataclass(frozen=True)
class Style:
    """All that decides how a dataset's texts are drawn."""

    fonts: FontSet
    sizes: tuple[int, int]  # the smallest and the largest font size
    looks: Sequence[Look]
    vertical_share: float
    is_visual: bool  # whether right-to-left texts are already in the order in which they are drawn

    def draw(self, text: str, size: int, spacing: float, is_vertical: bool, rng: Random) -> np.ndarray:
        """The ink of a line or a column, from 0 to 255. `rng` chooses the fonts."""
        typed_text = to_logical(text) if self.is_visual else text
        drawer = self.fonts.choose(typed_text, rng)
        if not is_vertical:
            return drawer.draw_tight(typed_text, size, spacing)
        # A column in which all letters lie on their side would be an ordinary line once it is turned.
        is_all_upright = not has_upright_characters(text) or rng.random() < _SHARE_OF_STACKED_COLUMNS
        return drawer.draw_column(typed_text, size, spacing, is_all_upright)


class Rendered(Source):
    """The base class of the sources that have no stored images."""

    max_read_threads = 0  # Drawing waits for no disk, and the fonts must not be used by two threads.


class RenderedLines(Rendered):
    """Draws each text of `texts` as one line. Every read chooses another font, size and look."""

    def __init__(self, texts: Source, style: Style) -> None:
        self.name = texts.name
        self._texts = texts
        self._style = style

    def __len__(self) -> int:
        return len(self._texts)

    def read(self, index: int, context: Context) -> Record:
        record = self._texts.read(index, context)
        text = str(record["label"])
        try:
            image = self._draw(text, context.rng)
        except BadSample as problem:
            if record["img_path"] == self.locate(index):
                raise
            raise BadSample(problem.reason, f"{problem.detail} in {record['img_path']}", problem.fix) from None
        return record_of(image, text, record["img_path"])

    def label(self, index: int) -> str:
        return str(self._texts.label(index))

    def locate(self, index: int) -> str:
        return self._texts.locate(index)

    def fingerprint(self, state_version: int) -> int:
        return self._texts.fingerprint(state_version)

    def _draw(self, text: str, rng: Random) -> np.ndarray:
        style = self._style
        look = rng.choice(style.looks)
        size = rng.randint(*style.sizes)
        is_vertical = rng.random() < style.vertical_share and has_separate_letters(text)
        ink = style.draw(text, size, look.choose_spacing(rng), is_vertical, rng)
        top, bottom, left, right = [1 + int(size * rng.triangular(0, _MAX_MARGIN, 0)) for _ in range(4)]
        ink = cv2.copyMakeBorder(ink, top, bottom, left, right, cv2.BORDER_CONSTANT)
        if is_vertical and ink.shape[0] >= _RATIO_OF_A_TALL_CROP * ink.shape[1]:
            ink = cv2.rotate(ink, cv2.ROTATE_90_COUNTERCLOCKWISE)
        return look.apply(black_on_white(ink), height_for_effects(text, size), rng)


def black_on_white(ink: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(~ink, cv2.COLOR_GRAY2BGR)


def height_for_effects(text: str, size: int) -> float:
    """The sizes of the effects are shares of this height."""
    is_simple = text.isascii() or (has_separate_letters(text) and not has_upright_characters(text))
    return size if is_simple else size * _DETAIL_OF_OTHER_SCRIPTS


def record_of(image: np.ndarray, label: str, location: str) -> Record:
    # The record has a file's bytes, so that this dataset can share `transforms` with other datasets.
    _, content = cv2.imencode(".bmp", image)
    return {"img_path": location, "filename": location, "label": label, "image": content.tobytes()}
