"""Images of text that are rendered when they are read."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.samples import Record
from ppdata.base.text_files import utf8_chunks
from ppdata.pixels.codecs.decode import decode_image
from ppdata.sources.lines import Lines
from ppdata.text.direction import to_logical
from ppdata.text.fonts import Font, paper, print_on, with_margins
from ppdata.text.graphemes import graphemes


class RenderedCorpus(Lines):
    """Each line of a text file is a sample. Every read renders it with a random font, size and background.

    `sizes` has the smallest and the largest font size. Of a line that is longer than `max_length` characters, a read
    takes a random excerpt. With `is_visual`, right-to-left lines are already in the order in which they are drawn.
    """

    def __init__(
        self,
        path: Path,
        encoding: str,
        fonts: Sequence[Font],
        sizes: tuple[int, int],
        backgrounds: Sequence[np.ndarray],
        max_length: int,
        is_visual: bool = False,
    ) -> None:
        super().__init__(str(path), utf8_chunks(path, encoding))
        self._fonts = fonts
        self._sizes = sizes
        self._backgrounds = backgrounds
        self._max_length = max_length
        self._is_visual = is_visual

    def read(self, index: int, context: Context) -> Record:
        rng = context.rng
        text = _excerpt(self.label(index), self._max_length, rng)
        font = rng.choice(self._fonts_for(text))
        font_size = rng.randint(*self._sizes)
        typed_text = to_logical(text) if self._is_visual else text
        coverage = with_margins(font.coverage(typed_text, font_size), rng)
        height, width = coverage.shape[:2]
        image = print_on(self._background(height, width, rng), coverage, rng)
        # The record has a file's bytes, so that this dataset can share `transforms` with other datasets.
        _, content = cv2.imencode(".bmp", image)
        location = self.locate(index)
        return {"img_path": location, "filename": location, "label": text, "image": content.tobytes()}

    def label(self, index: int) -> str:
        return " ".join(self.line(index).split())

    def _fonts_for(self, text: str) -> list[Font]:
        fonts = [font for font in self._fonts if font.characters.issuperset(text)]
        if fonts:
            return fonts
        missing_by_font = [set(text) - font.characters for font in self._fonts]
        fewest_missing = min(missing_by_font, key=len)
        characters = "".join(sorted(fewest_missing))
        raise BadSample("no font has its characters", repr(characters), "Add such a font to `fonts`.")

    def _background(self, height: int, width: int, rng: Random) -> np.ndarray:
        if not self._backgrounds:
            return paper(height, width, rng)
        image = rng.choice(self._backgrounds)
        top = rng.randint(0, max(0, image.shape[0] - height))
        left = rng.randint(0, max(0, image.shape[1] - width))
        patch = image[top : top + height, left : left + width]
        return cv2.resize(patch, (width, height))  # the background may be smaller than the text


def load_background(path: Path, longest_side: int = 1024) -> np.ndarray:
    """The image, made smaller if one of its sides is over `longest_side` pixels."""
    image = decode_image(path.read_bytes(), "BGR")
    scale = min(1, longest_side / max(image.shape))
    height = max(1, round(image.shape[0] * scale))
    width = max(1, round(image.shape[1] * scale))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _excerpt(text: str, max_length: int, rng: Random) -> str:
    """As many whole words as fit, starting at a random word.

    If that word is itself too long, as in a script without spaces, the excerpt is a run of its graphemes.
    """
    if len(text) <= max_length:
        return text
    pieces = text.split()
    separator = " "
    start = rng.randrange(len(pieces))
    if len(pieces[start]) > max_length:
        pieces = graphemes(pieces[start])
        separator = ""
        start = rng.randrange(len(pieces))
    excerpt = pieces[start]
    for piece in pieces[start + 1 :]:
        if len(excerpt) + len(separator) + len(piece) > max_length:
            break
        excerpt += separator + piece
    return excerpt
