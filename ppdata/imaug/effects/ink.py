"""Effects on the strokes of the text."""

import math
from random import Random

import cv2
import numpy as np

from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.imaug.effects.base import Counts, Effect, Shares, blotches, blurred, darkened
from ppdata.imaug.effects.ink_finding import color_of, filled, find_ink, grown, painted, tinted

_MAX_THINNING = 0.6  # in pixels; a whole pixel would remove thin strokes
_DOT_SIZE = 4  # Dots are drawn at this many pixels, and then made smaller.
_DOT = np.array([[0, 130, 130, 0], [130, 255, 255, 130], [130, 255, 255, 130], [0, 130, 130, 0]], np.uint8)
_DOT_GAIN = 2  # A needle prints a full dot where a stroke covers half of its cell.
_MAX_TINT = 60  # in gray levels


@register_operator.add_built_in
@options
class StrokeWidth(Effect):
    """Make the strokes of the text thicker or thinner.

    Thinning takes less than one pixel, so that no stroke is lost.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        amount: how far each edge of a stroke moves, as a share of the text's height.
        thinner_prob: the probability that the strokes get thinner, and not thicker.
    """

    amount: Shares = (0.005, 0.03)
    thinner_prob: Proportion = 0.25

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        distance = rng.uniform(*self.amount) * text_height
        grows_dark_parts = find_ink(image).is_dark
        if rng.random() < self.thinner_prob:
            distance = min(distance, _MAX_THINNING)
            grows_dark_parts = not grows_dark_parts
        return ~grown(~image, distance) if grows_dark_parts else grown(image, distance)


@register_operator.add_built_in
@options
class InkBleed(Effect):
    """Let the ink run into the paper, so that the strokes get rough edges.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        reach: how far the ink runs, as a share of the text's height.
    """

    reach: Shares = (0.02, 0.04)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        ink = find_ink(image)
        reach = rng.uniform(*self.reach) * text_height
        fibers = blotches(image.shape, 2 * reach, rng)
        stain = cv2.multiply(blurred(ink.mask, reach), fibers, scale=2 / 255)
        return painted(image, stain, color_of(image, ink.mask))


@register_operator.add_built_in
@options
class FadedInk(Effect):
    """Make the ink pale in patches, as from a worn ribbon or old thermal paper.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        strength: the share of the ink that the palest patches lose.
        patch_size: the size of a patch, as a share of the text's height.
    """

    strength: Shares = (0.3, 0.75)
    patch_size: Shares = (0.05, 0.6)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        ink = find_ink(image)
        patches = blotches(image.shape, rng.uniform(*self.patch_size) * text_height, rng)
        loss = cv2.multiply(ink.mask, patches, scale=rng.uniform(*self.strength) / 255)
        return painted(image, loss, color_of(image, ~ink.mask))


@register_operator.add_built_in
@options
class DotMatrix(Effect):
    """Print the text again as a grid of dots, as on invoices and packages.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, on paper of one color).

    Settings:
        rows: how many rows of dots the text's height has. Chinese characters need at least 16.
    """

    rows: Counts = (16, 20)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        ink = find_ink(image)
        height, width = ink.mask.shape
        pitch = max(1, text_height / rng.uniform(*self.rows))
        rows = math.ceil(height / pitch)
        columns = math.ceil(width / pitch)
        cells = cv2.resize(ink.mask, (columns, rows), interpolation=cv2.INTER_AREA)
        cells = cv2.convertScaleAbs(cells, alpha=_DOT_GAIN)
        squares = cv2.resize(cells, None, fx=_DOT_SIZE, fy=_DOT_SIZE, interpolation=cv2.INTER_NEAREST)
        dots = cv2.multiply(squares, cv2.repeat(_DOT, rows, columns), scale=1 / 255)
        paper = filled(image.shape, color_of(image, ~ink.mask))
        return painted(paper, cv2.resize(dots, (width, height)), color_of(image, ink.mask))


@register_operator.add_built_in
@options
class TextOutline(Effect):
    """Draw a border of another color around the strokes, as on signs and in subtitles.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        width: the border's width, as a share of the text's height.
    """

    width: Shares = (0.03, 0.08)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        ink = find_ink(image)
        border = cv2.subtract(grown(ink.mask, rng.uniform(*self.width) * text_height), ink.mask)
        # The border must differ from the ink, or it would close the holes of the letters.
        far_from_ink = 255 if ink.is_dark else 0
        level = rng.uniform((ink.level + ink.paper_level) / 2, far_from_ink)
        return painted(image, border, tinted(level, _MAX_TINT, rng))


@register_operator.add_built_in
@options
class DropShadow(Effect):
    """Give the letters a shadow, as if they stood out from a wall.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        distance: how far the shadow is from its letter, as a share of the text's height. The direction is random.
        strength: the share of its brightness that the paper loses in the shadow.
    """

    distance: Shares = (0.03, 0.1)
    strength: Shares = (0.25, 0.6)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        mask = find_ink(image).mask
        height, width = mask.shape
        distance = rng.uniform(*self.distance) * text_height
        angle = rng.uniform(0, math.tau)
        move = np.array([[1, 0, distance * math.cos(angle)], [0, 1, distance * math.sin(angle)]])
        shadow = blurred(cv2.warpAffine(mask, move, (width, height)), distance / 3)
        return darkened(image, cv2.subtract(shadow, mask), rng.uniform(*self.strength))
