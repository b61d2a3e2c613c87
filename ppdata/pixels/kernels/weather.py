"""Fog, frost, snow, rain and shadow over an RGB image, after ImageNet-C (Hendrycks and Dietterich, 2019).

Each function leaves the image as it is, and returns a new one. Fog, frost and snow draw one of three strengths.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator


class _Fog(NamedTuple):
    density: float
    smoothness: float  # See `_clouds`.


class _Snow(NamedTuple):
    # Each pixel draws a brightness around `mean`. It becomes a flake if that is at least `threshold`.
    mean: float
    threshold: float
    trail_length: int  # In pixels.
    image_share: float


_FOGS = (_Fog(1.5, 4), _Fog(2, 4), _Fog(2.5, 2.9))
_FROST_SHARES = (0.22, 0.36, 0.5)
_SNOWS = (_Snow(0.1, 0.5, 4, 0.8), _Snow(0.2, 0.5, 4, 0.7), _Snow(0.55, 0.9, 8, 0.7))
_RAIN_COLOR = (200, 200, 200)


def _clouds(height: int, width: int, cell_size: float, smoothness: float, rng: Generator) -> np.ndarray:
    """A cloudy texture with values from 0 to 1.

    It is a sum of layers of noise. The first layer has cells of `cell_size` pixels. Each further layer has cells of
    half the size, and is `smoothness` times weaker.
    """
    texture = np.zeros((2, 2), np.float32)
    strength = 1.0
    while cell_size >= 2:
        rows = int(height / cell_size) + 2
        columns = int(width / cell_size) + 2
        texture = cv2.resize(texture, (columns, rows)) + strength * rng.random((rows, columns), np.float32)
        cell_size /= 2
        strength /= smoothness
    value_range = max(float(np.ptp(texture)), 1e-6)
    return cv2.resize((texture - texture.min()) / value_range, (width, height))


def _add_gray_layer(image: np.ndarray, image_share: float, layer: np.ndarray) -> np.ndarray:
    """Give `image * image_share + layer`."""
    rgb_layer = cv2.cvtColor(cv2.convertScaleAbs(layer), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(image, image_share, rgb_layer, 1, 0)


def fog(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Mix the image with soft clouds. The result is no brighter than the image's brightest value."""
    density, smoothness = _FOGS[rng.integers(len(_FOGS))]
    height, width, _ = image.shape
    brightest = int(image.max()) / 255
    gain = brightest / (brightest + density)
    clouds = 0.15 + 0.7 * _clouds(height, width, max(height, width), smoothness, rng)
    return _add_gray_layer(image, gain, clouds * density * gain * 255)


def frost(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Mix the image with a rough texture. PaddleOCR uses photographs of frost, but we generate the texture."""
    share = _FROST_SHARES[rng.integers(len(_FROST_SHARES))]
    height, width, _ = image.shape
    texture = 50 + 200 * _clouds(height, width, max(height, width) / 4, 1.1, rng)
    return _add_gray_layer(image, 1 - share, share * texture)


def snow(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Brighten the image, and add white flakes with short trails."""
    mean, threshold, length, image_share = _SNOWS[rng.integers(len(_SNOWS))]
    brightness = mean + 0.3 * rng.standard_normal(image.shape[:2], np.float32)
    flakes = np.where(brightness >= threshold, brightness.clip(max=1), np.float32(0))

    angle = np.radians(rng.uniform(45, 135))
    trail_end = (round(length * (1 + np.cos(angle))), round(length * (1 + np.sin(angle))))
    trail = np.zeros((2 * length + 1, 2 * length + 1), np.float32)
    cv2.line(trail, (length, length), trail_end, (1,))
    flakes = cv2.filter2D(flakes, -1, trail / trail.sum())

    glow = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) * np.float32(1.5 * image_share) + 127.5
    upside_down_flakes = flakes[::-1, ::-1]
    return _add_gray_layer(image, image_share, (1 - image_share) * glow + 255 * (flakes + upside_down_flakes))


def rain(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Draw about 60 short gray lines, all with the same slant."""
    height, width, _ = image.shape
    count = int(rng.integers(49, 69))
    slant = np.radians(rng.integers(-60, 60))
    starts = rng.random((count, 2)) * (width, height)
    lengths = rng.integers(5, 10, (count, 1))
    ends = starts + lengths * np.array([np.sin(slant), np.cos(slant)])
    lines = np.stack([starts, ends], axis=1).astype(np.int32)
    return cv2.polylines(image.copy(), list(lines), False, _RAIN_COLOR)


def shadow(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Darken a band that runs from the top edge to the bottom edge."""
    height, width, _ = image.shape
    # The corners go clockwise from the top left. Each lies in the image's left half (0) or right half (1).
    halves = np.array([0, 1, 1, 0])
    xs = (rng.random(4) + halves) * width / 2
    outline = np.stack([xs, [0, 0, height, height]], axis=1).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline], (1,))
    darkened = cv2.convertScaleAbs(image, alpha=1 - rng.integers(64, 96) / 255)
    return cv2.copyTo(darkened, mask, image.copy())


WEATHERS = (fog, frost, snow, rain, shadow)
