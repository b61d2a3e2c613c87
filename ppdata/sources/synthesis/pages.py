"""Whole pages of text, with a polygon for each line."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Record
from ppdata.sources.base import Source
from ppdata.sources.synthesis.rendered import Rendered, Style, black_on_white, height_for_effects, record_of
from ppdata.text.drawing import has_separate_letters, has_upright_characters
from ppdata.text.graphemes import graphemes

_TRIES_FOR_A_TEXT = 10
_MAX_TEXTS_IN_A_LINE = 30
_SHARE_OF_FIGURES = 0.12  # of the blocks
_SHARE_OF_PARAGRAPHS = 0.55  # of the blocks with text; in the others, each line has one text
_SHARE_OF_FRAMES = 0.15
# The next two are shares of the font's size.
_PADDING = 0.12  # between a line's ink and its polygon
_LINE_GAPS = (0.05, 0.9)  # between two polygons
# The next two are multiples of the largest font size.
_MIN_BLOCK_WIDTH = 8
_MIN_BLOCK_HEIGHT = 3


class _Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def corners(self) -> list[list[int]]:
        """Clockwise from the top left, also for a column. PaddleOCR then turns its crop as it does in inference."""
        right = self.left + self.width
        bottom = self.top + self.height
        return [[self.left, self.top], [right, self.top], [right, bottom], [self.left, bottom]]


class _Line(NamedTuple):
    text: str
    ink: np.ndarray  # with its padding
    left: int = 0
    top: int = 0


class _Lettering(NamedTuple):
    """What the lines of one block share."""

    size: int
    spacing: float
    is_vertical: bool
    is_paragraph: bool
    font_key: int  # the seed for choosing the fonts


class RenderedPages(Rendered):
    """`count` pages. Each is divided into blocks, which have paragraphs, lists, columns of vertical text, or figures.

    The label is in PaddleOCR's format for detection.
    """

    def __init__(self, texts: Sequence[Source], style: Style, size: tuple[int, int], count: int) -> None:
        self.name = "synthetic pages"
        self._texts = texts
        self._ends = list(accumulate(map(len, texts)))
        self._style = style
        self._width, self._height = size
        self._count = count

    def __len__(self) -> int:
        return self._count

    def read(self, index: int, context: Context) -> Record:
        rng = context.rng
        look = rng.choice(self._style.looks)
        page = np.zeros((self._height, self._width), np.uint8)
        label: list[dict[str, object]] = []
        heights = []
        for block in self._blocks(self._inside_margins(rng), rng):
            if label and rng.random() < _SHARE_OF_FIGURES:
                _draw_figure(page, block, rng)
                continue
            lettering = self._choose_lettering(look.choose_spacing(rng), context)
            for line in self._lines_of(block, lettering, context):
                box = _Box(line.left, line.top, width=line.ink.shape[1], height=line.ink.shape[0])
                page[box.top : box.top + box.height, box.left : box.left + box.width] = line.ink
                label.append({"transcription": line.text, "points": box.corners()})
                heights.append(height_for_effects(line.text, lettering.size))
            if rng.random() < _SHARE_OF_FRAMES:
                frame = _Box(block.left - 2, block.top - 2, block.width + 3, block.height + 3)
                cv2.rectangle(page, frame, (rng.randint(100, 255),))
        if not label:
            raise BadSample("no text fits on the page", fix="Lower font_size, or raise page_size.")
        # The effects suit the smallest text, so that all lines can still be read.
        image = look.apply(black_on_white(page), min(heights), rng)
        return record_of(image, json.dumps(label, ensure_ascii=False), self.locate(index))

    def label(self, index: int) -> str:
        return str(self.read(index, Context(int(index)))["label"])

    def image_size(self, index: int) -> tuple[int, int]:
        return self._height, self._width

    def locate(self, index: int) -> str:
        return f"synthetic page {index + 1}"

    def fingerprint(self, state_version: int) -> int:
        return derive_key(self._count, *(texts.fingerprint(state_version) for texts in self._texts))

    def _inside_margins(self, rng: Random) -> _Box:
        left = round(self._width * rng.uniform(0.01, 0.08))
        top = round(self._height * rng.uniform(0.01, 0.08))
        return _Box(left, top, self._width - 2 * left, self._height - 2 * top)

    def _blocks(self, box: _Box, rng: Random) -> Iterator[_Box]:
        """Cut a box in two, again and again. The gap is so wide that two lines beside each other are not one line."""
        largest_size = self._style.sizes[1]
        gap = round(largest_size * rng.uniform(1.2, 2))
        room_across = box.width - gap - 2 * _MIN_BLOCK_WIDTH * largest_size
        room_down = box.height - gap - 2 * _MIN_BLOCK_HEIGHT * largest_size
        is_small = box.width * box.height < self._width * self._height * rng.uniform(0.05, 0.5)
        if is_small or max(room_across, room_down) < 0:
            yield box
        elif room_down < 0 or (room_across >= 0 and rng.random() < 0.4):
            width = _MIN_BLOCK_WIDTH * largest_size + rng.randint(0, room_across)
            yield from self._blocks(box._replace(width=width), rng)
            yield from self._blocks(box._replace(left=box.left + width + gap, width=box.width - width - gap), rng)
        else:
            height = _MIN_BLOCK_HEIGHT * largest_size + rng.randint(0, room_down)
            yield from self._blocks(box._replace(height=height), rng)
            yield from self._blocks(box._replace(top=box.top + height + gap, height=box.height - height - gap), rng)

    def _choose_lettering(self, spacing: float, context: Context) -> _Lettering:
        rng = context.rng
        size = min(rng.randint(*self._style.sizes), rng.randint(*self._style.sizes))  # Most text is small.
        is_vertical = rng.random() < self._style.vertical_share and has_separate_letters(self._random_text(context))
        return _Lettering(size, spacing, is_vertical, rng.random() < _SHARE_OF_PARAGRAPHS, rng.getrandbits(32))

    def _lines_of(self, block: _Box, lettering: _Lettering, context: Context) -> Iterator[_Line]:
        """Lines fill a block from the top, and columns fill it from the right."""
        rng = context.rng
        # `length` runs along a line, and `depth` from one line to the next.
        length, depth = (block.height, block.width) if lettering.is_vertical else (block.width, block.height)
        gap = math.ceil(lettering.size * rng.uniform(*_LINE_GAPS))
        alignment = rng.choice([0, 0, 0.5, 1])  # the share of a line's free room that comes before it
        used = 0
        while used + lettering.size <= depth:
            line = self._line_that_fits(length, lettering, context)
            if line is None:
                used += lettering.size
                continue
            height, width = line.ink.shape
            thickness = width if lettering.is_vertical else height
            if used + thickness > depth:
                return
            if lettering.is_vertical:
                yield line._replace(left=block.left + block.width - used - width, top=block.top)
            else:
                yield line._replace(left=block.left + int(alignment * (length - width)), top=block.top + used)
            used += max(thickness, lettering.size) + gap

    def _line_that_fits(self, length: int, lettering: _Lettering, context: Context) -> _Line | None:
        text = self._random_text(context)
        if lettering.is_paragraph:
            for _ in range(_MAX_TEXTS_IN_A_LINE):
                is_wide = has_upright_characters(text)
                usual_character_width = lettering.size if is_wide else lettering.size / 2
                if len(text) * usual_character_width >= length:
                    break
                separator = "" if is_wide or not self._style.fonts.can_draw(" ") else " "
                text += separator + self._random_text(context)
        if lettering.is_vertical and not has_separate_letters(text):
            return None
        padding = math.ceil(_PADDING * lettering.size)
        while text:
            font_rng = Random(lettering.font_key)  # So the lines of a block have one font.
            ink = self._style.draw(text, lettering.size, lettering.spacing, lettering.is_vertical, font_rng)
            ink = cv2.copyMakeBorder(ink, padding, padding, padding, padding, cv2.BORDER_CONSTANT)
            drawn_length = ink.shape[0] if lettering.is_vertical else ink.shape[1]
            if drawn_length <= length:
                return _Line(text, ink)
            text = _shortened(text, length / drawn_length)
        return None

    def _random_text(self, context: Context) -> str:
        for _ in range(_TRIES_FOR_A_TEXT):
            texts = context.rng.choices(self._texts, cum_weights=self._ends)[0]
            record = texts.read(context.rng.randrange(len(texts)), context)
            text = str(record["label"])
            if self._style.fonts.can_draw(text):
                return text
        detail = f"{text!r} in {record['img_path']}, and {_TRIES_FOR_A_TEXT - 1} other texts"
        raise BadSample("no font has its characters", detail, "Add such a font to `fonts`.")


def _shortened(text: str, share: float) -> str:
    """The start of the text, with less than this share of it. It ends at a whole word if it can."""
    pieces = graphemes(text)
    start = "".join(pieces[: min(len(pieces) - 1, int(share * len(pieces)))])
    return start.rpartition(" ")[0] or start.strip()


def _draw_figure(page: np.ndarray, block: _Box, rng: Random) -> None:
    """Circles, boxes and strokes. A detector must learn that these are not text."""
    area = np.zeros((block.height, block.width), np.uint8)
    for _ in range(rng.randint(0, 8)):
        start = rng.randrange(block.width), rng.randrange(block.height)
        end = rng.randrange(block.width), rng.randrange(block.height)
        color = (rng.randint(60, 255),)
        thickness = rng.choice([1, 2, 3, cv2.FILLED])
        shape = rng.choice(["circle", "box", "stroke"])
        if shape == "circle":
            cv2.circle(area, start, rng.randint(1, 1 + min(area.shape) // 4), color, thickness, cv2.LINE_AA)
        elif shape == "box":
            cv2.rectangle(area, start, ((start[0] + end[0]) // 2, (start[1] + end[1]) // 2), color, thickness)
        else:
            cv2.line(area, start, end, color, abs(thickness), cv2.LINE_AA)
    page[block.top : block.top + block.height, block.left : block.left + block.width] = area
