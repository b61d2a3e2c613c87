"""Telling the ink of an image from its paper, and painting with masks."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

Color = Sequence[float]  # three levels from 0 to 255
MIDDLE_GRAY = 127


class Ink(NamedTuple):
    mask: np.ndarray  # HxW uint8; 0 is paper and 255 is ink
    level: float  # the gray level of the ink
    paper_level: float

    @property
    def is_dark(self) -> bool:
        return self.level <= self.paper_level


def find_ink(image: np.ndarray) -> Ink:
    """Divide the pixels into dark ones and light ones. The kind that has most of the image's edge is the paper."""
    gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    _, is_light = cv2.threshold(gray, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    edge = np.concatenate([is_light[0], is_light[-1], is_light[:, 0], is_light[:, -1]])
    has_light_paper = 2 * np.count_nonzero(edge) >= len(edge)
    is_paper = is_light if has_light_paper else cv2.bitwise_not(is_light)
    paper_level = cv2.mean(gray, is_paper)[0]
    if cv2.countNonZero(is_paper) == is_paper.size:
        return Ink(np.zeros_like(gray), paper_level, paper_level)
    level = cv2.mean(gray, cv2.bitwise_not(is_paper))[0]
    gain = 255 / (level - paper_level)
    return Ink(cv2.addWeighted(gray, gain, gray, 0, -gain * paper_level), level, paper_level)


def color_of(image: np.ndarray, mask: np.ndarray) -> Color:
    """The mean color of the pixels where the mask is over half."""
    return cv2.mean(image, (mask > MIDDLE_GRAY).view(np.uint8))[:3]


def filled(shape: tuple[int, ...], color: Color) -> np.ndarray:
    height, width = shape[:2]
    image = np.empty((height, width, 3), np.uint8)
    return cv2.rectangle(image, (0, 0), (width, height), tuple(color), cv2.FILLED)


def painted(image: np.ndarray, mask: np.ndarray, color: Color) -> np.ndarray:
    """Paint over the image. Where the mask is 255, the color covers it fully."""
    cover = cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR)
    paint = cv2.multiply(filled(image.shape, color), cover, scale=1 / 255)
    return cv2.add(paint, cv2.multiply(image, cv2.bitwise_not(cover), scale=1 / 255))


def tinted(level: float, max_tint: float, rng: Random) -> Color:
    """A random color that is about as bright as this gray level."""
    blue = rng.uniform(-max_tint, max_tint)
    red = rng.uniform(-max_tint, max_tint)
    green = -(0.114 * blue + 0.299 * red) / 0.587  # These are the weights of the channels in a gray level.
    return [min(255, max(0, level + tint)) for tint in (blue, green, red)]


def grown(mask: np.ndarray, distance: float) -> np.ndarray:
    """Spread the light parts of an image by `distance` pixels, which may be a part of one pixel."""
    whole_pixels, part = divmod(distance, 1)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    if whole_pixels:
        mask = cv2.dilate(mask, cross, iterations=int(whole_pixels))
    return cv2.addWeighted(mask, 1 - part, cv2.dilate(mask, cross), part, 0)
