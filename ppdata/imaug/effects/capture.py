"""Effects of the camera or the scanner."""

import math
from random import Random
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.imaug.effects.base import Counts, Effect, Levels, Shares, blurred
from ppdata.imaug.effects.ink_finding import find_ink
from ppdata.pixels.kernels.noise import add_gaussian

_MAX_JPEG_SIDE = 65_500
_Quality = Annotated[int, Field(ge=1, le=100)]


@register_operator.add_built_in
@options
class CameraBlur(Effect):
    """Blur the image, as a camera does that is out of focus or moves.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        amount: the blur's standard deviation, as a share of the text's height.
        motion_prob: the probability that the blur has only one direction.
    """

    amount: Shares = (0.01, 0.04)
    motion_prob: Proportion = 0.3

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        deviation = rng.uniform(*self.amount) * text_height
        if rng.random() >= self.motion_prob:
            return blurred(image, deviation)
        reach = max(1, round(deviation * math.sqrt(3)))  # A streak of twice this length has that deviation.
        angle = rng.uniform(0, math.pi)
        x = round(reach * math.cos(angle))
        y = round(reach * math.sin(angle))
        streak = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
        cv2.line(streak, (reach - x, reach - y), (reach + x, reach + y), (1,))
        return cv2.filter2D(image, -1, streak / streak.sum())


@register_operator.add_built_in
@options
class LowResolution(Effect):
    """Make the image smaller and then as large as before, so that it looks like text from far away.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        rows: how many pixels high the text is in the small image. Text that is no higher stays as it is.
    """

    rows: Counts = (14, 24)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        scale = rng.uniform(*self.rows) / text_height
        if scale >= 1:
            return image
        height, width = image.shape[:2]
        small_size = math.ceil(width * scale), math.ceil(height * scale)
        # Without the slow INTER_AREA, a strong shrink would skip whole strokes.
        interpolation = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
        return cv2.resize(cv2.resize(image, small_size, interpolation=interpolation), (width, height))


@register_operator.add_built_in
@options
class SensorNoise(Effect):
    """Add Gaussian noise to each channel of each pixel.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        deviation: the noise's standard deviation, in gray levels.
    """

    deviation: Levels = (1, 8)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        return add_gaussian(image, rng.uniform(*self.deviation), rng.getrandbits(32))


@register_operator.add_built_in
@options
class JpegArtifacts(Effect):
    """Save the image as a JPEG of low quality, and read it again.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        quality: the JPEG's quality, from 1 to 100.
    """

    quality: tuple[_Quality, _Quality] = (30, 85)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        if max(image.shape) > _MAX_JPEG_SIDE:
            return image
        quality = round(rng.uniform(*self.quality))
        _, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
        return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR))


@register_operator.add_built_in
@options
class BlackAndWhite(Effect):
    """Make each pixel black or white, as a fax or a copier does. The text becomes black.

    Reads: image (uint8, HxWx3).
    Writes: image (uint8, HxWx3).

    Settings:
        threshold: the share of the ink's darkness from which a pixel becomes black. A high one breaks thin strokes.
    """

    threshold: Shares = (0.3, 0.55)

    def change(self, image: np.ndarray, text_height: float, rng: Random) -> np.ndarray:
        threshold = 255 * rng.uniform(*self.threshold)
        _, result = cv2.threshold(find_ink(image).mask, threshold, 255, cv2.THRESH_BINARY_INV)
        return cv2.cvtColor(result, cv2.COLOR_GRAY2BGR)
