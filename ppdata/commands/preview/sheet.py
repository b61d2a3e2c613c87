"""Laying out pictures and their captions in rows, on one sheet."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ppdata.commands.preview.lettering import Lettering

BACKGROUND = (238, 240, 244)
_GRAY = "#555555"

# These sizes are in pixels.
_SHEET_WIDTH = 1280
_GAP = 10
MAX_TILE_WIDTH = _SHEET_WIDTH - 2 * _GAP
_MIN_TILE_WIDTH = 200  # so that a narrow picture has room for its caption
_CAPTION_FONT_SIZE = 18  # At a smaller size, the marks of Thai or Arabic cannot be told apart.
_CAPTION_HEIGHT = 30
_ORIGIN_FONT_SIZE = 12
_ORIGIN_HEIGHT = 14


class Tile(NamedTuple):
    """A picture, and the text under it."""

    picture: np.ndarray  # RGB
    caption: str
    origin: str  # `file:line`, and perhaps the name of a step


class _Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def draw_sheet(tiles: list[Tile], font_path: Path | None) -> Image.Image:
    lettering = Lettering([tile.caption for tile in tiles], font_path)
    boxes = _lay_out(tiles)
    width = max(box.right for box in boxes) + _GAP
    height = max(box.bottom for box in boxes) + _GAP
    sheet = Image.new("RGB", (width, height), BACKGROUND)
    for tile, box in zip(tiles, boxes, strict=True):
        sheet.paste(Image.fromarray(tile.picture), (box.left, box.top))
        tile_width = box.right - box.left
        caption_top = box.top + len(tile.picture)
        caption = lettering.draw_start(tile.caption, _CAPTION_FONT_SIZE, tile_width)
        _print(sheet, caption, "black", box.left, caption_top + _CAPTION_HEIGHT // 2)
        origin = lettering.draw_end(tile.origin, _ORIGIN_FONT_SIZE, tile_width)
        _print(sheet, origin, _GRAY, box.left, caption_top + _CAPTION_HEIGHT + _ORIGIN_HEIGHT // 2)
    lettering.warn_about_missing_characters()
    return sheet


def _print(sheet: Image.Image, mask: np.ndarray, color: str, left: int, middle: int) -> None:
    sheet.paste(color, (left, middle - len(mask) // 2), Image.fromarray(mask))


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
        box = _Box(left, top, left + width, top + picture_height + _CAPTION_HEIGHT + _ORIGIN_HEIGHT)
        boxes.append(box)
        left = box.right + _GAP
        lowest_bottom = max(lowest_bottom, box.bottom)
    return boxes
