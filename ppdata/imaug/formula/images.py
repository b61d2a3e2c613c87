"""Preparing a formula's image for CAN, LaTeX-OCR, UniMERNet and PP-FormulaNet."""

from pathlib import Path
from random import Random
from typing import ClassVar

import cv2
import numpy as np
from PIL import Image
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.limits import MAX_SIDE
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of, image_of
from ppdata.imaug.common.output import levels_for
from ppdata.pixels.codecs.decode import decode_image
from ppdata.pixels.kernels.pillow_resize import pillow_resize, pillow_thumbnail
from ppdata.pixels.lazy.arrays import NormalizedImage

FORMULA_LEVELS = levels_for(1 / 255, [0.7931] * 3, [0.1738] * 3)
_GRAY_FROM_BGR = np.array([0.114, 0.587, 0.299], np.float32)
_MAX_RATIO = 200  # ink that is thinner than this is no formula, so the margin stays
_Size = tuple[PositiveInt, PositiveInt]


def grayed(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _stretched_levels(gray: np.ndarray) -> np.ndarray | None:
    """What each level becomes when the darkest is 0 and the lightest 255. None for a blank image."""
    low, high, _, _ = cv2.minMaxLoc(gray)
    return (np.arange(256) - low) / (high - low) * 255 if high > low else None


@register_operator.add_built_in
@options
class GrayImageChannelFormat(Operator):
    """From BGR to 1xHxW gray. `inverse` gives the distance from 1."""

    needs = (DECODED,)
    makes = ("src_image",)

    inverse: bool = False

    def apply(self, data: Sample, context: Context) -> Sample:
        data["src_image"] = image = data["image"]
        if isinstance(image, NormalizedImage) and image.is_plain_hwc:
            gains, biases = image.levels * _GRAY_FROM_BGR
            gray = cv2.transform(image.image.astype(np.float32), np.append(gains, biases.sum())[None])
        else:
            gray = cv2.cvtColor(image_of(data), cv2.COLOR_BGR2GRAY)
        data["image"] = (np.abs(np.subtract(gray, 1, out=gray), out=gray) if self.inverse else gray)[None]
        return data


@register_operator.add_built_in
@options
class MinMaxResize(Operator):
    """Bring an image that is outside the (width, height) limits within them: crop to its ink, then shrink or pad."""

    needs = (DECODED,)

    min_dimensions: _Size = (32, 32)
    max_dimensions: _Size = (672, 192)

    def apply(self, data: Sample, context: Context) -> Sample:
        image = color_image_of(data, self)
        size = np.array(image.shape[1::-1])
        if (size < self.min_dimensions).any() or (size > self.max_dimensions).any():
            ink = _dark_ink(np.asarray(Image.fromarray(image).convert("L")))
            ink = np.pad(ink, [(0, -side % 32) for side in ink.shape], constant_values=255)
            size = np.array(ink.shape[::-1])
            if (excess := (size / self.max_dimensions).max()) > 1:
                width, height = np.maximum(size // excess, 1).astype(int).tolist()
                ink = pillow_resize(ink, width, height, Image.Resampling.BILINEAR)
            lacking = np.maximum(np.subtract(self.min_dimensions[::-1], ink.shape), 0).tolist()
            ink = np.pad(ink, [(0, count) for count in lacking], constant_values=255)
            data["image"] = cv2.cvtColor(ink, cv2.COLOR_GRAY2RGB)
        return data


def _dark_ink(gray: np.ndarray) -> np.ndarray:
    """The box around the ink, at full contrast and dark on light."""
    if (levels := _stretched_levels(gray)) is None:
        return np.full_like(gray, 255)
    is_light = np.bincount(gray.ravel(), minlength=256) @ levels / gray.size > 128
    x, y, width, height = cv2.boundingRect(cv2.LUT(gray, (levels < 128 if is_light else levels > 128).view(np.uint8)))
    levels = (levels if is_light else 255 - levels).astype(np.float32).clip(0, 255)
    return cv2.LUT(gray[y : y + height, x : x + width], levels.astype(np.uint8))


@register_operator.add_built_in
@options
class UniMERNetImgDecode(Operator):
    """Decode, crop to the ink, scale to fit `input_size` (height, width), and pad with black."""

    makes = (DECODED,)

    input_size: _Size
    random_padding: bool = False
    random_resize: bool = False
    random_crop: bool = False

    def apply(self, data: Sample, context: Context) -> Sample:
        content = data.get("image")
        image = decode_image(content if isinstance(content, bytes) else Path(data["filename"]).read_bytes(), "RGB")
        red, green, blue = cv2.split(image)
        is_gray = not (cv2.norm(red, green, cv2.NORM_INF) or cv2.norm(red, blue, cv2.NORM_INF))
        image = self._cropped(red if is_gray else image, data.get("label"), context)
        (height, width), size = self.input_size, image.shape[1::-1]
        # Twice, since the models were trained on just these pixels. An extreme strip would be gigabytes in between.
        short = min(height, width, max(1, MAX_SIDE * 4 * min(size) // max(size)))
        between = (int(short * side / min(size)) for side in size)
        image = pillow_thumbnail(
            pillow_resize(image, next(between), next(between), Image.Resampling.BILINEAR), width, height
        )
        spare = width - image.shape[1], height - len(image)
        left, top = (context.rng.randint(0, room) if self.random_padding else room // 2 for room in spare)
        image = cv2.copyMakeBorder(image, top, spare[1] - top, left, spare[0] - left, cv2.BORDER_CONSTANT)
        data["image"] = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if is_gray else image
        return data

    def _cropped(self, image: np.ndarray, label: str | None, context: Context) -> np.ndarray:
        if self.random_resize:
            scale = context.rng.uniform(0.5, 1)
            height, width = (max(1, int(scale * side)) for side in image.shape[:2])
            image = pillow_resize(image, width, height, Image.Resampling.BICUBIC)
        gray = image if image.ndim == 2 else np.asarray(Image.fromarray(image).convert("L"))
        if (levels := _stretched_levels(gray)) is not None:
            x, y, width, height = cv2.boundingRect(cv2.LUT(gray, (levels < 200).view(np.uint8)))
            if max(width, height) <= _MAX_RATIO * min(width, height):
                image = image[y : y + height, x : x + width]
        return _nibbled(image, len(label), context.rng) if self.random_crop and label is not None else image


def _nibbled(image: np.ndarray, label_length: int, rng: Random) -> np.ndarray:
    share = 0.1 if label_length < 256 else 0.05 if 256 < label_length <= 512 else 0.03
    left, top, right, bottom = (round(rng.uniform(0, share * min(image.shape[:2]))) for _ in range(4))
    return image[top : len(image) - bottom, left : image.shape[1] - right]


@register_operator.add_built_in
@options
class LatexTestTransform(Operator):
    """Make the three channels the same gray."""

    needs = (DECODED,)

    def apply(self, data: Sample, context: Context) -> Sample:
        data["image"] = grayed(color_image_of(data, self))
        return data


@register_operator.add_built_in
class UniMERNetTestTransform(LatexTestTransform):
    """As `LatexTestTransform`, and normalize."""

    def apply(self, data: Sample, context: Context) -> Sample:
        data["image"] = NormalizedImage(super().apply(data, context)["image"], FORMULA_LEVELS, channels_first=False)
        return data


@register_operator.add_built_in
@options
class LatexImageFormat(Operator):
    """Keep the first channel, as 1xHxW, padded with 1 to a multiple of 16."""

    needs = (DECODED,)
    _multiple: ClassVar[int] = 16

    def apply(self, data: Sample, context: Context) -> Sample:
        image = data["image"]
        height, width = (side + -side % self._multiple for side in image.shape[:2])
        if isinstance(image, NormalizedImage) and image.is_plain_hwc:
            first = cv2.extractChannel(image.image, 0)[..., None]
            data["image"] = NormalizedImage(first, image.levels[:, :1].copy(), (height, width), fill=1)
        else:
            first = image_of(data)[..., 0]
            data["image"] = np.pad(first, [(0, height - len(first)), (0, width - first.shape[1])], constant_values=1)[
                None
            ]
        return data


@register_operator.add_built_in
class UniMERNetImageFormat(LatexImageFormat):
    """As `LatexImageFormat`, to a multiple of 32."""

    _multiple = 32
