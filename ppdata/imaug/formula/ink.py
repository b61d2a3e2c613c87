"""Cropping a formula to its ink, and bringing it to the size that a model takes."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.limits import MAX_SIDE
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of
from ppdata.pixels.codecs import png
from ppdata.pixels.codecs.decode import decode_image
from ppdata.pixels.kernels.pillow_resize import pillow_resize, pillow_thumbnail
from ppdata.pixels.lazy.arrays import EqualChannels

_WHITE = 255
_MIDDLE_GRAY = 128
_SIDE_MULTIPLE = 32
_MIN_PAPER_LEVEL = 200  # For UniMERNet, any darker level is ink.
_MAX_ASPECT_RATIO = 200  # Ink that is thinner than this is not a formula, so the image is not cropped to it.
_MAX_SIDE_BETWEEN_RESIZES = 4 * MAX_SIDE


@register_operator.add_built_in
@options
class MinMaxResize(Operator):
    """Bring an image that is too small or too large within the limits of LaTeX-OCR.

    An image within the limits stays as it is. Any other image becomes gray, with dark ink on white at full contrast.
    It is cropped to its ink, and padded to multiples of 32. Then it is shrunk if it is still too large, and padded with
    white if it is too small.

    Reads: image (uint8, HxWx3, RGB).
    Writes: image (uint8, HxWx3).

    Settings:
        min_dimensions: the smallest (width, height), in pixels.
        max_dimensions: the largest (width, height), in pixels.
    """

    needs = (DECODED,)

    min_dimensions: tuple[PositiveInt, PositiveInt] = (32, 32)
    max_dimensions: tuple[PositiveInt, PositiveInt] = (672, 192)

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = color_image_of(sample, self)
        height, width = image.shape[:2]
        min_width, min_height = self.min_dimensions
        max_width, max_height = self.max_dimensions
        if min_width <= width <= max_width and min_height <= height <= max_height:
            return sample

        ink = _dark_ink(_gray_as_in_pillow(image))
        height, width = ink.shape
        ink = _pad_with_white(ink, -height % _SIDE_MULTIPLE, -width % _SIDE_MULTIPLE)

        height, width = ink.shape
        excess = max(width / max_width, height / max_height)
        if excess > 1:
            width = max(1, int(width // excess))
            height = max(1, int(height // excess))
            ink = pillow_resize(ink, width, height, Image.Resampling.BILINEAR)

        ink = _pad_with_white(ink, max(0, min_height - height), max(0, min_width - width))
        sample["image"] = EqualChannels(ink)
        return sample


@register_operator.add_built_in
@options
class UniMERNetImgDecode(Operator):
    """Decode a formula's image, crop it to its ink, scale it to fit `input_size`, and pad it with black.

    It takes the place of `DecodeImage` for UniMERNet and PP-FormulaNet. The aspect ratio is kept.

    Reads: image (a file's bytes), or else the file at filename; and label (str), for `random_crop`.
    Writes: image (uint8, height x width x 3, RGB).

    Settings:
        input_size: the (height, width) of the output, in pixels.
        random_padding: whether the formula lies at a random place in the output. If false, it is centered.
        random_resize: whether the image is first shrunk by a random factor from 0.5 to 1, which loses detail.
        random_crop: whether a random strip is cut from each edge of the ink. A strip is up to 10% of the shorter side,
            or up to 5% or 3% if the label has 256 characters or more. A sample without a label is not cut.
    """

    makes = (DECODED,)

    input_size: tuple[PositiveInt, PositiveInt]
    random_padding: bool = False
    random_resize: bool = False
    random_crop: bool = False

    def apply(self, sample: Sample, context: Context) -> Sample:
        content = sample.get("image")
        if not isinstance(content, bytes):
            content = Path(sample["filename"]).read_bytes()
        image = _decode_gray_or_color(content)
        if self.random_resize:
            image = _shrink_at_random(image, context.rng)
        image = _crop_to_ink(image)
        label = sample.get("label")
        if self.random_crop and label is not None:
            image = _cut_edges_at_random(image, len(label), context.rng)
        image = self._pad(self._scale_to_fit(image), context)
        sample["image"] = EqualChannels(image) if image.ndim == 2 else image
        return sample

    def _scale_to_fit(self, image: np.ndarray) -> np.ndarray:
        """This resizes twice, because the released models were trained on exactly these pixels."""
        output_height, output_width = self.input_size
        height, width = image.shape[:2]
        short_side = min(height, width)
        # Without this limit, a very thin strip would take gigabytes between the two resizes.
        max_short_side = max(1, _MAX_SIDE_BETWEEN_RESIZES * short_side // max(height, width))
        new_short_side = min(output_height, output_width, max_short_side)
        new_width = int(new_short_side * width / short_side)
        new_height = int(new_short_side * height / short_side)
        image = pillow_resize(image, new_width, new_height, Image.Resampling.BILINEAR)
        return pillow_thumbnail(image, output_width, output_height)

    def _pad(self, image: np.ndarray, context: Context) -> np.ndarray:
        output_height, output_width = self.input_size
        spare_rows = output_height - image.shape[0]
        spare_columns = output_width - image.shape[1]
        if self.random_padding:
            left = context.rng.randint(0, spare_columns)
            top = context.rng.randint(0, spare_rows)
        else:
            left = spare_columns // 2
            top = spare_rows // 2
        return cv2.copyMakeBorder(image, top, spare_rows - top, left, spare_columns - left, cv2.BORDER_CONSTANT)


def _gray_as_in_pillow(image: np.ndarray) -> np.ndarray:
    """PaddleOCR uses Pillow here, and OpenCV rounds some levels in another way."""
    if image.ndim == 2:
        return image
    return np.asarray(Image.fromarray(image).convert("L"))


def _decode_gray_or_color(content: bytes) -> np.ndarray:
    """Most formulas are gray. One channel gives the same pixels with a third of the work."""
    gray = png.decode_plain_png(content, "L") if content.startswith(png.SIGNATURE) else None
    if gray is not None:
        return gray[..., 0]
    image = decode_image(content, "RGB")
    red, green, blue = cv2.split(image)
    is_gray = cv2.norm(red, green, cv2.NORM_INF) == 0 and cv2.norm(red, blue, cv2.NORM_INF) == 0
    return red if is_gray else image


def _full_contrast_levels(gray: np.ndarray) -> np.ndarray | None:
    """What each of the 256 levels becomes if the darkest pixel is 0 and the lightest is 255. None for a blank image."""
    darkest, lightest, _, _ = cv2.minMaxLoc(gray)
    if darkest == lightest:
        return None
    return (np.arange(256) - darkest) / (lightest - darkest) * 255


def _box_around_ink(gray: np.ndarray, is_ink_level: np.ndarray) -> Sequence[int]:
    return cv2.boundingRect(cv2.LUT(gray, is_ink_level.view(np.uint8)))


def _dark_ink(gray: np.ndarray) -> np.ndarray:
    """Crop to the ink, and make it dark on light at full contrast."""
    levels = _full_contrast_levels(gray)
    if levels is None:
        return np.full_like(gray, _WHITE)
    pixels_per_level = np.bincount(gray.ravel(), minlength=256)
    mean_level = pixels_per_level @ levels / gray.size
    if mean_level > _MIDDLE_GRAY:  # The paper is light.
        is_ink_level = levels < _MIDDLE_GRAY
    else:
        is_ink_level = levels > _MIDDLE_GRAY
        levels = _WHITE - levels
    x, y, width, height = _box_around_ink(gray, is_ink_level)
    table = levels.astype(np.float32).clip(0, _WHITE).astype(np.uint8)
    return cv2.LUT(gray[y : y + height, x : x + width], table)


def _pad_with_white(gray: np.ndarray, rows_below: int, columns_on_right: int) -> np.ndarray:
    return np.pad(gray, [(0, rows_below), (0, columns_on_right)], constant_values=_WHITE)


def _crop_to_ink(image: np.ndarray) -> np.ndarray:
    gray = _gray_as_in_pillow(image)
    levels = _full_contrast_levels(gray)
    if levels is None:
        return image
    x, y, width, height = _box_around_ink(gray, levels < _MIN_PAPER_LEVEL)
    if max(width, height) > _MAX_ASPECT_RATIO * min(width, height):
        return image
    return image[y : y + height, x : x + width]


def _shrink_at_random(image: np.ndarray, rng: Random) -> np.ndarray:
    factor = rng.uniform(0.5, 1)
    height = max(1, int(factor * image.shape[0]))
    width = max(1, int(factor * image.shape[1]))
    return pillow_resize(image, width, height, Image.Resampling.BICUBIC)


def _cut_edges_at_random(image: np.ndarray, label_length: int, rng: Random) -> np.ndarray:
    if label_length < 256:
        share = 0.1
    elif 256 < label_length <= 512:
        share = 0.05
    else:  # As in PaddleOCR, this includes a length of exactly 256.
        share = 0.03
    height, width = image.shape[:2]
    max_cut = share * min(height, width)
    left, top, right, bottom = (round(rng.uniform(0, max_cut)) for _ in range(4))
    return image[top : height - bottom, left : width - right]
