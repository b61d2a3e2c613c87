"""Laying out pictures and their captions in rows, on one sheet."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ppdata.text.fonts import PillowFont

BACKGROUND = (238, 240, 244)

# These sizes are in pixels.
_SHEET_WIDTH = 1280
_GAP = 10
MAX_TILE_WIDTH = _SHEET_WIDTH - 2 * _GAP
_MIN_TILE_WIDTH = 200  # so that a narrow picture has room for its caption
_FONT_SIZE = 14
_CAPTION_HEIGHT = 22
_GAP_ABOVE_CAPTION = 2

_MAX_CAPTION_LENGTH = 300  # in characters; more than this never fit


class Tile(NamedTuple):
    """A picture, and the text under it."""

    picture: np.ndarray  # RGB
    caption: str


class _Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def draw_sheet(tiles: list[Tile], font_path: Path | None) -> Image.Image:
    font = PillowFont(font_path)
    boxes = _lay_out(tiles)
    width = max(box.right for box in boxes) + _GAP
    height = max(box.bottom for box in boxes) + _GAP
    sheet = Image.new("RGB", (width, height), BACKGROUND)
    for tile, box in zip(tiles, boxes, strict=True):
        sheet.paste(Image.fromarray(tile.picture), (box.left, box.top))
        caption = _fit_caption(tile.caption, font, box.right - box.left)
        caption_top = box.top + len(tile.picture) + _GAP_ABOVE_CAPTION
        ImageDraw.Draw(sheet).text((box.left, caption_top), caption, "black", font.at_size(_FONT_SIZE))
    return sheet


def _lay_out(tiles: list[Tile]) -> list[_Box]:
    """Place the tiles from left to right, and start a new row when one is full."""
    boxes = []
    left = _GAP
    top = _GAP
    lowest_bottom = 0
    for tile in tiles:
        picture_height, picture_width = tile.picture.shape[:2]
        width = max(picture_width, _MIN_TILE_WIDTH)
        is_first_in_row = left == _GAP
        if left + width > _SHEET_WIDTH and not is_first_in_row:
            left = _GAP
            top = lowest_bottom + _GAP
        box = _Box(left, top, left + width, top + picture_height + _CAPTION_HEIGHT)
        boxes.append(box)
        left = box.right + _GAP
        lowest_bottom = max(lowest_bottom, box.bottom)
    return boxes


def _fit_caption(caption: str, font: PillowFont, width: int) -> str:
    """Write each character that the font lacks as its code, and cut the text until it fits the width."""
    text = ""
    for character in caption[:_MAX_CAPTION_LENGTH]:
        if character in font.characters:
            text += character
        else:
            text += ascii(character)[1:-1]  # without the quotes
    face = font.at_size(_FONT_SIZE)
    while face.getlength(text) > width:
        text = text[:-4] + "..."  # each round makes the text one character shorter
    return text
