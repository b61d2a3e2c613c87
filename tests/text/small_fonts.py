"""Fonts in which every glyph is a bar. Its height tells which glyph was drawn."""

from itertools import groupby

import numpy as np
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

SIZE = 20  # at this size, a bar's height in pixels is the number that it was given
_UNIT = 50
BEH = "\u0628"
ALEF = "\u0627"


def bar_font(heights, family="Bars", features=""):
    """A key of `heights` is a character, or the name of a glyph that only `features` can choose."""
    names = {key: f"u{ord(key):04X}" if len(key) == 1 else key for key in heights}
    glyphs = {".notdef": _bar(1)} | {names[key]: _bar(height) for key, height in heights.items()}
    builder = FontBuilder(SIZE * _UNIT, isTTF=True)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(key): name for key, name in names.items() if len(key) == 1})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (6 * _UNIT, _UNIT)))
    builder.setupHorizontalHeader(ascent=16 * _UNIT, descent=-4 * _UNIT)
    builder.setupNameTable({"familyName": family, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    if features:
        builder.addOpenTypeFeatures(features)
    return builder.font


def arabic_font():
    features = """
        languagesystem arab dflt;
        feature init { sub u0628 by beh.init; } init;
        feature fina { sub u0627 by alef.fina; } fina;
    """
    return bar_font({BEH: 2, ALEF: 3, "beh.init": 4, "alef.fina": 5, " ": 0, "1": 6, "2": 7}, features=features)


def bar_heights(mask):
    """From the left."""
    heights = np.count_nonzero(mask > 127, axis=0).tolist()
    return [height for height, _ in groupby(heights) if height]


def _bar(height):
    pen = TTGlyphPen(None)
    if height:
        pen.moveTo((_UNIT, 0))
        for x, y in (1, height), (5, height), (5, 0):
            pen.lineTo((x * _UNIT, y * _UNIT))
        pen.closePath()
    return pen.glyph()
