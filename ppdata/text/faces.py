"""One face of a font file: which characters it has, and the bitmaps of its glyphs."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
import uharfbuzz as hb

from ppdata.base.errors import DataError

FONT_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")
UNITS_PER_PIXEL = 64  # HarfBuzz gives positions as whole numbers, so its unit must be much smaller than a pixel

_OUTLINE_TABLES = {"glyf", "CFF ", "CFF2"}
_MAX_CACHED_GLYPHS = 80_000  # at a size of 32 pixels, these take about 100 MB
_MAX_CACHED_SIZES = 2_000
# Such a character, like the zero-width non-joiner, only changes its neighbors. A font needs no glyph for it.
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")


class Glyph(NamedTuple):
    """A glyph's ink, from 0 to 255. `left` and `top` are in pixels from its place on the baseline, with y downward."""

    ink: np.ndarray
    left: int
    top: int


class Face:
    """A font. A `.ttc` file holds several, and `index` chooses one. It can be pickled, and then opens its file anew."""

    def __init__(self, source: Path | bytes, index: int = 0) -> None:
        self._source = source
        self.index = index
        self._known_characters: set[str] = set()

    def __reduce__(self) -> tuple[type["Face"], tuple[Path | bytes, int]]:
        return Face, (self._source, self.index)

    @cached_property
    def font(self) -> hb.Font:
        """HarfBuzz's object, in the font's own units."""
        is_file = isinstance(self._source, Path)
        blob = hb.Blob.from_file_path(self._source) if is_file else hb.Blob(self._source)
        return hb.Font(hb.Face(blob, self.index))

    @cached_property
    def family(self) -> str:
        """A name such as "Noto Sans CJK SC"."""
        return self.font.face.get_name(hb.OTNameIdPredefined.FONT_FAMILY) or ""

    @property
    def full_name(self) -> str:
        """A name such as "Noto Sans CJK SC Bold"."""
        return self.font.face.get_name(hb.OTNameIdPredefined.FULL_NAME) or self.family

    def has_all(self, text: str) -> bool:
        if self._known_characters.issuperset(text):
            return True
        for character in text:
            if not self._can_draw(character) and not _INVISIBLE.match(character):
                return False
            self._known_characters.add(character)
        return True

    def _can_draw(self, character: str) -> bool:
        glyph_id = self.font.get_nominal_glyph(ord(character))
        if not glyph_id:
            return False
        # Some fonts list characters that their makers never drew. Such a glyph is empty.
        extents = self.font.get_glyph_extents(glyph_id)
        return character.isspace() or (extents is not None and extents.width != 0)


def faces_in(path: Path) -> list[Face]:
    """All faces of a file that have outlines. Fonts of colored emoji often have only pictures."""
    try:
        count = Face(path).font.face.count
    except hb.HarfBuzzError:
        raise DataError(f"Cannot open the font {path}. Check that this file exists and can be read.") from None
    faces = [Face(path, index) for index in range(count)]
    faces = [face for face in faces if _OUTLINE_TABLES.intersection(face.font.face.table_tags)]
    if not faces:
        raise DataError(f"Cannot read the font {path}. Give a TrueType or OpenType file that has outlines.")
    return faces


@lru_cache(maxsize=_MAX_CACHED_SIZES)
def font_at_size(face: Face, size: int) -> hb.Font:
    """HarfBuzz's object for a size in pixels."""
    font = hb.Font(face.font.face)
    font.scale = (size * UNITS_PER_PIXEL, size * UNITS_PER_PIXEL)
    return font


@lru_cache(maxsize=_MAX_CACHED_GLYPHS)
def glyph_of(face: Face, size: int, glyph_id: int, shift: int) -> Glyph:
    """Draw a glyph. `shift` moves it to the right by a part of a pixel, and is in HarfBuzz's units."""
    scale = 1 / UNITS_PER_PIXEL
    rasterizer = hb.RasterDraw()
    rasterizer.transform = (scale, 0, 0, -scale, shift * scale, 0)  # In a font, y goes upward.
    rasterizer.draw_glyph(font_at_size(face, size), glyph_id)
    image = rasterizer.render()
    extents = image.extents
    rows = np.frombuffer(image.buffer, np.uint8).reshape(extents.height, extents.stride)
    return Glyph(rows[:, : extents.width].copy(), extents.x_origin, extents.y_origin)
