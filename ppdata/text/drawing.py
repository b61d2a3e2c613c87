"""Drawing a line of text in any script. It is cut into runs, which are ordered, shaped by HarfBuzz, and inked."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np
import regex
import uharfbuzz as hb
from fontTools.unicodedata import script

from ppdata.text.bidi import Run, has_right_to_left_letter, may_need_reordering, visual_runs
from ppdata.text.faces import UNITS_PER_PIXEL, Face, font_at_size, glyph_of
from ppdata.text.graphemes import graphemes

_NO_SCRIPT = ("Zyyy", "Zinh", "Zzzz")  # digits, punctuation and marks belong to the script of their neighbors
_SHIFT_STEP = UNITS_PER_PIXEL // 4  # Glyphs are placed to a quarter of a pixel, so that joined letters meet.
# The letters of these scripts stand alone. So they can be moved apart, stacked, and placed on whole pixels.
_SEPARATE_LETTERS = regex.compile(
    r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Bopomofo}\p{Common}\p{Inherited}]*"
)
# In a column, these stand upright. Other characters, such as Latin letters, usually lie on their side.
_UPRIGHT = regex.compile(r"[\p{East_Asian_Width=Wide}\p{East_Asian_Width=Fullwidth}]")
_NO_LIGATURES = {"liga": False, "clig": False}  # a ligature such as "fi" would stay together in spaced text
_BASELINE_IN_A_COLUMN = 0.86  # its distance from the top of a character's square, as a share of the font's size
_MIN_TIGHT_ASCENT = 0.6  # as a share of the font's size; so "-" and "_" keep their places in a tight line


class _Piece(NamedTuple):
    """A part of a line that has one direction, one script and one face: `text[start:stop]`."""

    start: int
    stop: int
    is_right_to_left: bool
    face: Face


class _PlacedGlyph(NamedTuple):
    """`left` and `top` are in pixels from the left end of the baseline."""

    ink: np.ndarray
    left: int
    top: int


class LineDrawer:
    """Draws lines of text. Each part of a line is drawn in the first of `faces` that has all its characters.

        drawer = LineDrawer(best_first(system_faces(), "zh-Hans"), "zh-Hans")
        mask = drawer.draw("价格 12", size=32)  # HxW uint8; 0 is paper and 255 is ink

    `language` is a tag such as `ja` or `ur`, for fonts that shape some characters by language. A drawer can be pickled.
    """

    def __init__(self, faces: Sequence[Face], language: str = "und") -> None:
        self._faces = list(faces)
        self._language = language

    def missing_characters(self, text: str) -> set[str]:
        """The characters that no face has. `draw` shows each of them as the font's empty box."""
        return {character for character in set(text) if self._first_face_with(character) is None}

    def draw(self, text: str, size: int, is_right_to_left: bool | None = None) -> np.ndarray:
        """Draw a text that is in typing order. `size` is the font's size in pixels.

        By default, a line with any right-to-left letter runs from right to left, as `to_visual` assumes too.
        The height comes from the fonts, so "ace" is as high as "Ag". It grows where ink reaches further.
        """
        pieces = list(self._pieces_from_the_left(text, is_right_to_left))
        glyphs, width = self._place_glyphs(text, pieces, size)
        faces = {piece.face for piece in pieces} or {self._faces[0]}
        extents = [font_at_size(face, size).get_font_extents("ltr") for face in faces]
        ascent = math.ceil(max(extent.ascender for extent in extents) / UNITS_PER_PIXEL)
        descent = math.ceil(max(-extent.descender for extent in extents) / UNITS_PER_PIXEL)
        return _ink_glyphs(glyphs, width, ascent, descent)

    def draw_tight(self, text: str, size: int, spacing: float = 0) -> np.ndarray:
        """Draw a line that is only as high as its ink, like a detector's box.

        `spacing` is added between the letters, as a share of `size`. Scripts that join their letters get none.
        """
        pieces = list(self._pieces_from_the_left(text, None))
        glyphs, width = self._place_glyphs(text, pieces, size, round(spacing * size))
        return _ink_glyphs(glyphs, width, math.ceil(_MIN_TIGHT_ASCENT * size), descent=0)

    def draw_column(self, text: str, size: int, spacing: float = 0, is_all_upright: bool = False) -> np.ndarray:
        """Draw a text from top to bottom. It must be one for which `has_separate_letters` is true.

        Punctuation gets the font's forms for vertical text. Latin letters and digits lie on their right side, as in
        a book. With `is_all_upright` they are stacked, as on a sign.
        """
        gap = round(spacing * size)
        glyphs: list[_PlacedGlyph] = []
        top = 0
        start = 0
        for is_upright, group in groupby(graphemes(text), lambda part: is_all_upright or bool(_UPRIGHT.match(part))):
            stop = start + len("".join(group))
            pieces = self._pieces_of(text, Run(start, stop, is_right_to_left=False))
            if is_upright:
                placed, length = self._stack_glyphs(text, pieces, size, gap)
            else:
                placed, length = self._place_glyphs(text, pieces, size, gap)
                placed = [_laid_on_its_side(glyph, size) for glyph in placed]
            glyphs += [glyph._replace(top=glyph.top + top) for glyph in placed]
            top += length + gap
            start = stop
        half_width = size // 2
        glyphs = [glyph._replace(left=glyph.left + half_width) for glyph in glyphs]
        return _ink_glyphs(glyphs, size, ascent=0, descent=top - gap)

    def _pieces_from_the_left(self, text: str, is_right_to_left: bool | None) -> Iterator[_Piece]:
        if is_right_to_left is None:
            is_right_to_left = has_right_to_left_letter(text)
        if is_right_to_left or may_need_reordering(text):
            runs = visual_runs(text, is_right_to_left)
        else:
            runs = [Run(0, len(text), is_right_to_left=False)]
        for run in runs:
            pieces = self._pieces_of(text, run)
            yield from reversed(pieces) if run.is_right_to_left else pieces

    def _pieces_of(self, text: str, run: Run) -> list[_Piece]:
        return [piece for part in _split_by_script(text, run) for piece in self._split_by_face(text, part)]

    def _split_by_face(self, text: str, run: Run) -> list[_Piece]:
        part = text[run.start : run.stop]
        if face := self._first_face_with(part):
            return [_Piece(*run, face)]
        # Letters join only within one face. So the letters share a face if they can, and the signs take any.
        letters = "".join(character for character in part if script_of(character))
        main_face = self._first_face_with(letters)
        pieces: list[_Piece] = []
        start = run.start
        for grapheme in graphemes(part):
            if main_face is not None and main_face.has_all(grapheme):
                face = main_face
            else:
                face = self._first_face_with(grapheme) or self._first_face_with(grapheme[0]) or self._faces[0]
            stop = start + len(grapheme)
            if pieces and pieces[-1].face is face:
                pieces[-1] = pieces[-1]._replace(stop=stop)
            else:
                pieces.append(_Piece(start, stop, run.is_right_to_left, face))
            start = stop
        return pieces

    def _first_face_with(self, text: str) -> Face | None:
        for face in self._faces:
            if face.has_all(text):
                return face
        return None

    def _place_glyphs(self, text: str, pieces: list[_Piece], size: int, gap: int = 0) -> tuple[list[_PlacedGlyph], int]:
        """The glyphs that have ink, and the width of the line in pixels. `gap` is in pixels too."""
        code_points = list(map(ord, text))
        placed_glyphs = []
        pen = 0  # in HarfBuzz's units
        for piece in pieces:
            is_separate = has_separate_letters(text[piece.start : piece.stop])
            # With whole pixels, a glyph has one bitmap and not four. So far more of them are found in the cache.
            step = UNITS_PER_PIXEL if is_separate else _SHIFT_STEP
            gap_in_units = gap * UNITS_PER_PIXEL if is_separate else 0
            direction = "rtl" if piece.is_right_to_left else "ltr"
            buffer = self._shape(code_points, piece, size, direction, gap_in_units)
            cluster = None  # the glyphs of a letter and its marks have the same one
            for info, position in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
                if gap_in_units and pen > 0 and info.cluster != cluster:
                    pen += gap_in_units
                cluster = info.cluster
                x, shift = divmod(pen + position.x_offset + step // 2, UNITS_PER_PIXEL)
                y = -round(position.y_offset / UNITS_PER_PIXEL)
                glyph = glyph_of(piece.face, size, info.codepoint, shift - shift % step)
                if glyph.ink.size:
                    placed_glyphs.append(_PlacedGlyph(glyph.ink, x + glyph.left, y + glyph.top))
                pen += position.x_advance
        return placed_glyphs, math.ceil(pen / UNITS_PER_PIXEL)

    def _stack_glyphs(self, text: str, pieces: list[_Piece], size: int, gap: int) -> tuple[list[_PlacedGlyph], int]:
        """Upright glyphs, placed from the top of the column's middle line, and the column's height in pixels."""
        placed_glyphs = []
        top = 0
        for piece in pieces:
            start = piece.start
            for grapheme in graphemes(text[piece.start : piece.stop]):
                letter = piece._replace(start=start, stop=start + len(grapheme))
                start = letter.stop
                if _UPRIGHT.match(grapheme):
                    glyphs = self._glyphs_for_a_column(text, letter, size)
                else:
                    glyphs, width = self._place_glyphs(text, [letter], size)
                    baseline = round(_BASELINE_IN_A_COLUMN * size)
                    glyphs = [_PlacedGlyph(ink, left - width // 2, y + baseline) for ink, left, y in glyphs]
                placed_glyphs += [glyph._replace(top=glyph.top + top) for glyph in glyphs]
                top += size + gap
        return placed_glyphs, top - gap

    def _glyphs_for_a_column(self, text: str, letter: _Piece, size: int) -> list[_PlacedGlyph]:
        buffer = self._shape(list(map(ord, text)), letter, size, "ttb")
        glyphs = []
        pen = 0
        for info, position in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            glyph = glyph_of(letter.face, size, info.codepoint, 0)
            x = round(position.x_offset / UNITS_PER_PIXEL)
            y = -round((pen + position.y_offset) / UNITS_PER_PIXEL)
            if glyph.ink.size:
                glyphs.append(_PlacedGlyph(glyph.ink, x + glyph.left, y + glyph.top))
            pen += position.y_advance
        return glyphs

    def _shape(self, code_points: list[int], piece: _Piece, size: int, direction: str, gap: int = 0) -> hb.Buffer:
        """Turn a piece into glyphs, from the left. HarfBuzz gets the whole line, since neighbors choose a shape."""
        buffer = hb.Buffer()
        buffer.add_codepoints(code_points, piece.start, piece.stop - piece.start)
        buffer.direction = direction
        buffer.language = self._language
        buffer.guess_segment_properties()  # this sets the script
        hb.shape(font_at_size(piece.face, size), buffer, _NO_LIGATURES if gap else None)
        return buffer


def has_separate_letters(text: str) -> bool:
    """True for Chinese or English, and false for Arabic, Hindi or Thai."""
    return text.isascii() or _SEPARATE_LETTERS.fullmatch(text) is not None


def has_upright_characters(text: str) -> bool:
    """Whether the text has Chinese, Japanese or Korean characters, which are often written in columns."""
    return _UPRIGHT.search(text) is not None


def _laid_on_its_side(glyph: _PlacedGlyph, size: int) -> _PlacedGlyph:
    """Turn a glyph of a line clockwise, so that the line runs down the middle of a column."""
    baseline = size // 2 - round(_BASELINE_IN_A_COLUMN * size)  # It is to the left of the middle.
    bottom = glyph.top + glyph.ink.shape[0]
    return _PlacedGlyph(cv2.rotate(glyph.ink, cv2.ROTATE_90_CLOCKWISE), baseline - bottom, glyph.left)


@cache
def script_of(character: str) -> str | None:
    """A code such as "Latn". None for the digits, signs and marks that all scripts share."""
    name = script(character)
    return None if name in _NO_SCRIPT else name


def _split_by_script(text: str, run: Run) -> Iterator[Run]:
    if text.isascii() and run.start < run.stop:
        yield run
        return
    start = run.start
    current_script = None
    for position in range(run.start, run.stop):
        next_script = script_of(text[position])
        if next_script is None or next_script == current_script:
            continue
        if current_script is not None:
            yield Run(start, position, run.is_right_to_left)
            start = position
        current_script = next_script
    if start < run.stop:
        yield Run(start, run.stop, run.is_right_to_left)


def _ink_glyphs(glyphs: list[_PlacedGlyph], width: int, ascent: int, descent: int) -> np.ndarray:
    left = min([0, *(glyph.left for glyph in glyphs)])
    top = min([-ascent, *(glyph.top for glyph in glyphs)])
    right = max([1, width, *(glyph.left + glyph.ink.shape[1] for glyph in glyphs)])
    bottom = max([1, descent, *(glyph.top + glyph.ink.shape[0] for glyph in glyphs)])
    mask = np.zeros((bottom - top, right - left), np.uint8)
    for glyph in glyphs:
        ink_height, ink_width = glyph.ink.shape
        x = glyph.left - left
        y = glyph.top - top
        area = mask[y : y + ink_height, x : x + ink_width]
        # Where two letters join, each covers a part of a pixel. Only their sum leaves no seam.
        cv2.add(area, glyph.ink, dst=area)
    return mask
