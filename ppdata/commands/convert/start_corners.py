"""Deciding which side of an outline is the top of its text.

By convention, a polygon goes clockwise from the top left corner of its text, however the text lies on the page. But
people click the corners in any order. Only the points can tell whether the convention was kept, and not always.
"""

from typing import Literal, NamedTuple

import numpy as np

from ppdata.base.context import Note
from ppdata.commands.convert.outlines import Outline, is_clockwise, outline_of
from ppdata.text.graphemes import graphemes

StartCorner = Literal["auto", "listed", "page"]

# PaddleOCR turns a crop before it reads the text, if the height is at least this many times the width. We do the same.
_MIN_RATIO_OF_A_LINE = 1.5
_MAX_UPRIGHT_DEGREES = 45
_MAX_SIDEWAYS_DEGREES = 135
# Without a start corner, a line is read in the direction nearest to this one. So a vertical line is read downward.
_USUAL_DEGREES = 20


class Word(NamedTuple):
    number: int  # of its polygon on the page, from 1
    polygon: np.ndarray
    text: str

    @property
    def is_one_character(self) -> bool:
        """The shape of such a word does not tell its direction. An upright "1" is tall, and an upright "-" is wide."""
        return len(graphemes(self.text.strip())) == 1


def oriented_outlines(words: list[Word], start_corner: StartCorner) -> tuple[list[Outline], list[Note]]:
    """Give each word's outline with the text's top first. The notes tell of each choice that may be wrong."""
    listed = [outline_of(word.polygon) for word in words]
    if start_corner == "listed":
        return listed, []
    if start_corner == "page":
        return [_upright_on_the_page(outline, word) for outline, word in zip(listed, words, strict=True)], []

    # If one polygon surely starts at a wrong corner, then whoever drew this page did not keep the convention.
    is_page_careless = any(_starts_wrong(outline, word) for outline, word in zip(listed, words, strict=True))
    outlines = []
    notes = []
    for word, outline in zip(words, listed, strict=True):
        detail = f"polygon {word.number}, {word.text!r:.60}"
        is_upright = abs(outline.degrees) <= _MAX_UPRIGHT_DEGREES
        is_line = _is_wide(outline) and not word.is_one_character
        is_sideways_line = is_line and abs(outline.degrees) <= _MAX_SIDEWAYS_DEGREES
        if is_upright or is_sideways_line:
            outlines.append(outline)
        elif is_page_careless or not is_clockwise(word.polygon):
            outlines.append(_upright_on_the_page(outline, word))
            fix = "They were cut as they stand on the page. If their text really is turned, add --start-corner listed."
            notes.append(Note("polygons do not start at their top left corner", detail, fix))
        else:
            outlines.append(outline)
            fix = "They were turned to match. If their text is upright on the page, add --start-corner page."
            notes.append(Note("polygons start at a corner that means a turned or upside-down text", detail, fix))
    return outlines, notes


def is_tall(outline: Outline) -> bool:
    width, height = outline.size
    return height >= _MIN_RATIO_OF_A_LINE * width


def _is_wide(outline: Outline) -> bool:
    width, height = outline.size
    return width >= _MIN_RATIO_OF_A_LINE * height


def _starts_wrong(outline: Outline, word: Word) -> bool:
    """Whether the first point would make this a column of characters that lies on its side.

    Nobody prints that. So it is an ordinary line, whose first point is at a wrong corner.
    """
    is_sideways = _MAX_UPRIGHT_DEGREES < abs(outline.degrees) <= _MAX_SIDEWAYS_DEGREES
    return is_sideways and is_tall(outline) and not word.is_one_character


def _upright_on_the_page(outline: Outline, word: Word) -> Outline:
    lines = [turn for turn in outline.turns() if _is_wide(turn)]
    if lines and not word.is_one_character:
        return max(lines, key=lambda turn: np.cos(np.radians(turn.degrees - _USUAL_DEGREES)))
    return min(outline.turns(), key=lambda turn: abs(turn.degrees))
