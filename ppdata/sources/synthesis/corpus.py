"""Lines of a corpus, drawn anew each time that they are read."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.samples import Sample
from ppdata.base.text_files import utf8_chunks
from ppdata.pixels.codecs.decode import decode_image
from ppdata.sources.lines import Lines
from ppdata.text.fonts import Font, paper, print_on, with_margins
from ppdata.text.graphemes import graphemes


class RenderedCorpus(Lines):
    def __init__(
        self,
        path: Path,
        encoding: str,
        fonts: Sequence[Font],
        sizes: tuple[int, int],
        backgrounds: Sequence[np.ndarray],
        max_length: int,
    ) -> None:
        super().__init__(str(path), utf8_chunks(path, encoding))
        self._fonts, self._sizes, self._backgrounds, self._max_length = fonts, sizes, backgrounds, max_length

    def read(self, index: int, context: Context) -> Sample:
        rng = context.rng
        text = _excerpt(self.label(index), self._max_length, rng)
        if not (fonts := [font for font in self._fonts if font.characters.issuperset(text)]):
            lacking = min((set(text) - font.characters for font in self._fonts), key=len)
            raise BadSample("no font has its characters", repr("".join(sorted(lacking))), "Add such a font to `fonts`.")
        coverage = with_margins(rng.choice(fonts).coverage(text, rng.randint(*self._sizes)), rng)
        image = print_on(self._background(coverage.shape[0], coverage.shape[1], rng), coverage, rng)
        # As a file's bytes, so that it can share `transforms` with other datasets.
        content, place = cv2.imencode(".bmp", image)[1].tobytes(), self.locate(index)
        return {"img_path": place, "filename": place, "label": text, "image": content}

    def label(self, index: int) -> str:
        return " ".join(self.line(index).split())

    def _background(self, height: int, width: int, rng: Random) -> np.ndarray:
        if not self._backgrounds:
            return paper(height, width, rng)
        image = rng.choice(self._backgrounds)
        top, left = rng.randint(0, max(0, len(image) - height)), rng.randint(0, max(0, image.shape[1] - width))
        return cv2.resize(image[top : top + height, left : left + width], (width, height))


def load_background(path: Path, longest_side: int = 1024) -> np.ndarray:
    image = decode_image(path.read_bytes(), "BGR")
    scale = min(1, longest_side / max(image.shape))
    return cv2.resize(image, [max(1, round(side * scale)) for side in image.shape[1::-1]], interpolation=cv2.INTER_AREA)


def _excerpt(text: str, length: int, rng: Random) -> str:
    """Of a long line, a run of whole words; or of whole characters, where it has no short words."""
    if len(text) <= length:
        return text
    pieces, separator = text.split(), " "
    if len(pieces[start := rng.randrange(len(pieces))]) > length:
        pieces, separator = graphemes(pieces[start]), ""
        start = rng.randrange(len(pieces))
    excerpt = pieces[start]
    for piece in pieces[start + 1 :]:
        if len(excerpt) + len(separator) + len(piece) > length:
            break
        excerpt += separator + piece
    return excerpt
