"""Effects on what the text is written on, and on the light that falls on it."""

import math
from pathlib import Path
from random import Random
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from ppdata.base.errors import BadSample, DataError
from ppdata.base.options import OneOrMore, Proportion, options
from ppdata.base.registry import register_operator
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.effects.base import Effect, Levels, Shares, blotches, darkened
from ppdata.imaug.effects.ink_finding import MIDDLE_GRAY, color_of, filled, find_ink, painted, tinted
from ppdata.pixels.codecs.decode import decode_image
from ppdata.sources.storage.tree import IMAGE_SUFFIXES, files_in_all

_LONGEST_SIDE_OF_A_BACKGROUND = 1024
_MAX_HEIGHT_OF_A_LINE = 5  # as a multiple of the text's height; a higher image is a page
_MIN_GRAIN = 0.02  # A weaker grain cannot be seen, so it is not worth its time.
# These are in gray levels.
_MAX_INK_TINT = 20
_MIN_CONTRAST_ON_A_PICTURE = 90
_MAX_DEVIATION_OF_A_PICTURE = 25  # On a busier picture, the text could not be read.


@register_operator.add_built_in
@options
class Paper(Effect):
    """Give the image the color and the grain of a random paper, and make black ink a little lighter.

    Reads: image (uint8, HxWx3, in the order BGR).
    Writes: image (uint8, HxWx3).

    Settings:
        brightness: the gray level that white gets.
        ink_brightness: the gray level that black gets.
        max_tint: how far a channel may be from those levels.
        grain: the share of its brightness that the paper loses in its darkest spots.
    """

    brightness: Levels = (205, 255)
    ink_brightness: Levels = (0, 70)
    max_tint: Annotated[float, Field(ge=0, le=255)] = 10
    grain: Shares = (0, 0.1)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        level = rng.uniform(*self.brightness)
        # Paper and light are yellowish or bluish, and more often yellowish. They are seldom green or pink.
        warmth = self.max_tint * rng.uniform(-0.5, 1)
        paper = [min(255, max(0, level + tint)) for tint in (-warmth, 0, warmth / 2)]
        ink = tinted(rng.uniform(*self.ink_brightness), self.max_tint, rng)
        # Each row of this matrix has the gain of one channel, and then what is added to it.
        matrix = np.zeros((3, 4), np.float32)
        for channel in range(3):
            matrix[channel, channel] = (paper[channel] - ink[channel]) / 255
            matrix[channel, 3] = ink[channel]
        image = cv2.transform(image, matrix)
        grain = rng.uniform(*self.grain)
        if grain < _MIN_GRAIN:
            return image
        return darkened(image, blotches(image.shape, rng.uniform(1, 4), rng), grain)


@register_operator.add_built_in
@options
class RecolorText(Effect):
    """Give the text and its background new random colors, as on signs.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3, on a background of one color).

    Settings:
        light_text_prob: the probability that the text is lighter than its background.
        contrast: how many gray levels the text is from its background.
        max_tint: how far a channel may be from its color's gray level.
    """

    light_text_prob: Proportion = 0.45
    contrast: Levels = (45, 190)
    max_tint: Annotated[float, Field(ge=0, le=255)] = 60

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        contrast = rng.uniform(*self.contrast)
        dark_level = rng.uniform(0, 255 - contrast)
        ink = tinted(dark_level, rng.uniform(0, self.max_tint), rng)
        paper = tinted(dark_level + contrast, rng.uniform(0, self.max_tint), rng)
        if rng.random() < self.light_text_prob:
            ink, paper = paper, ink
        return painted(filled(image.shape, paper), find_ink(image).mask, ink)


@register_operator.add_built_in
@options
class Background(Effect):
    """Write the text on a random part of one of your pictures.

    The ink is dark on a light picture, and light on a dark one. A busy picture loses some contrast, so that the text
    can still be read.

    Reads: image (uint8, HxWx3, in the order BGR).
    Writes: image (uint8, HxWx3).

    Settings:
        pictures: image files without text, or folders of them. They are kept in memory, with at most 1,024 pixels
            on a side.
    """

    pictures: OneOrMore[ConfigPath]

    def __post_init__(self) -> None:
        self._pictures = [_load_picture(path) for path in files_in_all(self.pictures, IMAGE_SUFFIXES)]

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        patch = self._random_patch(image.shape[0], image.shape[1], rng)
        means, deviations = cv2.meanStdDev(patch)
        if deviations.max() > _MAX_DEVIATION_OF_A_PICTURE:
            kept = float(_MAX_DEVIATION_OF_A_PICTURE / deviations.max())
            patch = cv2.addWeighted(patch, kept, filled(patch.shape, means.ravel().tolist()), 1 - kept, 0)
        brightness = cv2.mean(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY))[0]
        if brightness > MIDDLE_GRAY:
            level = rng.uniform(0, brightness - _MIN_CONTRAST_ON_A_PICTURE)
        else:
            level = rng.uniform(brightness + _MIN_CONTRAST_ON_A_PICTURE, 255)
        return painted(patch, find_ink(image).mask, tinted(level, _MAX_INK_TINT, rng))

    def _random_patch(self, height: int, width: int, rng: Random) -> np.ndarray:
        picture = rng.choice(self._pictures)
        top = rng.randint(0, max(0, picture.shape[0] - height))
        left = rng.randint(0, max(0, picture.shape[1] - width))
        patch = picture[top : top + height, left : left + width]
        return cv2.resize(patch, (width, height))  # The picture may be smaller than the text.


def _load_picture(path: Path) -> np.ndarray:
    try:
        picture = decode_image(path.read_bytes(), "BGR")
    except BadSample as problem:
        raise DataError(f"{path}: {problem}") from None
    scale = min(1, _LONGEST_SIDE_OF_A_BACKGROUND / max(picture.shape))
    height = max(1, round(picture.shape[0] * scale))
    width = max(1, round(picture.shape[1] * scale))
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


@register_operator.add_built_in
@options
class RuledLines(Effect):
    """Draw the lines of a form or a table: under the text or over it, and sometimes at an edge beside it.

    On a page, the horizontal lines repeat down the whole page.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        strength: how dark a line is, as a share of the ink's darkness.
        side_prob: the probability of a vertical line at the left or right edge.
    """

    strength: Shares = (0.3, 0.9)
    side_prob: Proportion = 0.25

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        height, width = image.shape[:2]
        lines = np.zeros((height, width), np.uint8)
        color = (255 * rng.uniform(*self.strength),)
        thickness = max(1, round(text_height * rng.uniform(0.02, 0.05)))
        tilt = round(text_height * rng.uniform(-0.05, 0.05))
        edge = round(text_height * rng.uniform(0, 0.12))
        if height > _MAX_HEIGHT_OF_A_LINE * text_height:
            rows = list(range(edge, height, max(2, round(text_height * rng.uniform(3, 8)))))
        else:
            # A line through the middle would cross the text out.
            rows = rng.choice([[height - 1 - edge], [height - 1 - edge], [edge], [edge, height - 1 - edge]])
        for y in rows:
            cv2.line(lines, (0, y), (width, y + tilt), color, thickness, cv2.LINE_AA)
        if rng.random() < self.side_prob:
            x = rng.choice([0, width - 1])
            cv2.line(lines, (x, 0), (x, height), color, thickness)
        return painted(image, lines, color_of(image, find_ink(image).mask))


@register_operator.add_built_in
@options
class UnevenLight(Effect):
    """Darken a part of the image, with soft shades or with the edge of a shadow.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        strength: the share of its brightness that the darkest part loses.
        edge_prob: the probability of a shadow with a straight edge, such as a phone casts on a page.
    """

    strength: Shares = (0.1, 0.45)
    edge_prob: Proportion = 0.3

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        height, width = image.shape[:2]
        if rng.random() < self.edge_prob:
            angle = rng.uniform(0, math.tau)
            levels_per_pixel = 255 / (text_height * rng.uniform(0.1, 1))
            across = (np.arange(width, dtype=np.float32) - rng.uniform(0, width)) * math.cos(angle)
            down = (np.arange(height, dtype=np.float32) - rng.uniform(0, height)) * math.sin(angle)
            distances = across + down[:, None]
            shade = np.clip(distances * levels_per_pixel, 0, 255).astype(np.uint8)
        else:
            shade = blotches(image.shape, min(height, width) * rng.uniform(0.5, 3), rng)
        return darkened(image, shade, rng.uniform(*self.strength))
