"""Fitting a text line to a model's input. Models differ in padding, channels, interpolation and normalization."""

from collections.abc import Sequence
from math import ceil
from typing import Annotated, Any, ClassVar, Literal

import cv2
import numpy as np
from PIL import Image
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.common.output import IMAGENET_LEVELS, levels_for
from ppdata.pixels.kernels.pillow_resize import pillow_resize
from ppdata.pixels.lazy.arrays import Constant, NormalizedImage, Stacked

Levels = dict[int, np.ndarray]  # by channel count
_Shape = tuple[Literal[1, 3], PositiveInt, PositiveInt]
_Interpolation = Literal[0, 1, 2, 3]  # nearest, linear, cubic and area, as OpenCV numbers them


def _levels(scale: float, mean: float = 0, std: float = 1) -> Levels:
    return {channels: levels_for(scale, [mean] * channels, [std] * channels) for channels in (1, 3)}


_SIGNED, _UNIT, _RAW, _BY_128 = _levels(1 / 255, 0.5, 0.5), _levels(1 / 255), _levels(1), _levels(1 / 128, 1)


def fit_line(
    image: np.ndarray,
    shape: Sequence[int],
    used_width: int,
    levels: Levels = _SIGNED,
    interpolation: int = cv2.INTER_LINEAR,
    fill: float = 0,
) -> NormalizedImage:
    """Resize to the height of `shape` (C, H, W) and to `used_width`, then normalize and pad."""
    channels, height, width = shape
    found = image.shape
    found_channels = found[2] if len(found) == 3 else 1
    if found_channels not in (1, 3):
        raise ConfigError(
            f"A text line must be HxWx3 or HxW to be resized, but has shape {image.shape}. "
            "Resize it once, before ToCHWImage, and leave DecodeImage's channel_first off."
        )
    if found_channels != channels or interpolation != cv2.INTER_LINEAR:
        image = cv2.resize(image, (used_width, height), interpolation=interpolation)
    if found_channels != channels:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_GRAY2BGR)
    image = image[..., None] if image.ndim == 2 else image
    return NormalizedImage(image, levels[channels], (height, width), fill, True, (height, used_width))


def _natural_width(image: np.ndarray, height: int) -> int:
    return ceil(height * (image.shape[1] / len(image)))


def _gray(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 and image.shape[2] == 3 else image


class LineResizer(Operator):
    needs = (DECODED,)
    makes: ClassVar[Sequence[str]] = ("valid_ratio",)

    def _fit(self, data: Sample, image: np.ndarray, shape: Sequence[int], padding: bool, *style: Any) -> Sample:
        """Keep the ratio if `padding` and it fits."""
        used_width = min(shape[2], _natural_width(image, shape[1])) if padding else shape[2]
        data["image"], data["valid_ratio"] = fit_line(image, shape, used_width, *style), used_width / shape[2]
        return data


class FitBatchShape(LineResizer):
    """The resize of a multi-scale batch, whose shape the plan chooses."""

    def apply(self, data: Sample, context: Context) -> Sample:
        assert context.shape is not None
        return self._fit(data, image_of(data), (3, *context.shape), True)


@register_operator.add_built_in
@options
class SVTRRecResizeImg(LineResizer):
    """Resize to `image_shape` (C, H, W) and scale to [-1, 1]."""

    image_shape: _Shape
    padding: bool = True

    def apply(self, data: Sample, context: Context) -> Sample:
        return self._fit(data, image_of(data), self.image_shape, self.padding)


@register_operator.add_built_in
class ClsResizeImg(SVTRRecResizeImg):
    """As `SVTRRecResizeImg`."""


@register_operator.add_built_in
@options
class RecResizeImg(SVTRRecResizeImg):
    """As `SVTRRecResizeImg`, but in `eval_mode`, or `infer_mode` with a dictionary, a long line widens the output."""

    eval_mode: bool = False
    infer_mode: bool = False
    character_dict_path: Any = True  # never read: only whether it is None matters

    def apply(self, data: Sample, context: Context) -> Sample:
        image, shape = image_of(data), self.image_shape
        widens = self.eval_mode or (self.infer_mode and self.character_dict_path is not None)
        if widens:
            shape = *shape[:2], int(shape[1] * max(shape[2] / shape[1], image.shape[1] / image.shape[0]))
        return self._fit(data, image, shape, self.padding or widens)


@register_operator.add_built_in
class VLRecResizeImg(RecResizeImg):
    """Stretch to `image_shape` and scale to [0, 1]."""

    def apply(self, data: Sample, context: Context) -> Sample:
        return self._fit(data, image_of(data), self.image_shape, False, _UNIT)


@register_operator.add_built_in
@options
class ABINetRecResizeImg(LineResizer):
    """Stretch to `image_shape` and normalize as for ImageNet."""

    image_shape: tuple[Literal[3], PositiveInt, PositiveInt]

    def apply(self, data: Sample, context: Context) -> Sample:
        return self._fit(data, image_of(data), self.image_shape, False, {3: IMAGENET_LEVELS})


@register_operator.add_built_in
@options
class PRENResizeImg(LineResizer):
    """Stretch to `image_shape` (H, W) and scale to [-1, 1]."""

    image_shape: tuple[PositiveInt, PositiveInt]

    def apply(self, data: Sample, context: Context) -> Sample:
        return self._fit(data, image_of(data), (3, *self.image_shape), False)


@register_operator.add_built_in
@options
class RFLRecResizeImg(SVTRRecResizeImg):
    """As `SVTRRecResizeImg`, in gray. `interpolation` applies only without padding."""

    interpolation: _Interpolation = 1

    def apply(self, data: Sample, context: Context) -> Sample:
        interpolation = cv2.INTER_LINEAR if self.padding else self.interpolation
        return self._fit(data, _gray(image_of(data)), self.image_shape, self.padding, _SIGNED, interpolation)


@register_operator.add_built_in
@options
class SPINRecResizeImg(LineResizer):
    """Stretch to `image_shape` (W, H) in gray, and normalize. As in PaddleOCR, it is always linear."""

    image_shape: tuple[PositiveInt, PositiveInt]
    interpolation: _Interpolation = 2
    mean: Annotated[OneOrMore[float], Field(max_length=1)] | None = None
    std: Annotated[OneOrMore[PositiveFloat], Field(max_length=1)] | None = None

    def __post_init__(self) -> None:
        self._levels = _levels(1, *(self.mean or [127.5]), *(self.std or [127.5]))

    def apply(self, data: Sample, context: Context) -> Sample:
        return self._fit(data, _gray(image_of(data)), (1, *self.image_shape[::-1]), False, self._levels)


def _pillow_filter(name: Any) -> Any:
    return Image.Resampling.__members__.get(name.rpartition(".")[2], name) if isinstance(name, str) else name


@register_operator.add_built_in
@options
class GrayRecResizeImg(LineResizer):
    """Stretch to `image_shape` (W, H) in gray, or with `padding` fit (C, H, W). `scale` gives [-1, 1), else [0, 1]."""

    image_shape: Annotated[list[PositiveInt], Field(min_length=2, max_length=3)]
    resize_type: Literal["PIL", "OpenCV"]
    inter_type: Annotated[Image.Resampling, BeforeValidator(_pillow_filter)] = Image.Resampling.LANCZOS
    scale: bool = True
    padding: bool = False

    def __post_init__(self) -> None:
        if len(self.image_shape) != 2 + self.padding:
            raise ValueError("image_shape is [C, H, W] with padding, and otherwise [W, H].")

    def apply(self, data: Sample, context: Context) -> Sample:
        image = _gray(image_of(data))
        if self.padding:
            return self._fit(data, image, self.image_shape, True, _BY_128)
        width, height = self.image_shape
        if self.resize_type == "PIL":
            image = pillow_resize(image, width, height, self.inter_type)
        return self._fit(data, image, (1, height, width), False, _BY_128 if self.scale else _UNIT)


@register_operator.add_built_in
@options
class SARRecResizeImg(LineResizer):
    """Fit `image_shape` (C, H, least W, most W), with the width a multiple of 1 / ratio, and pad with -1."""

    makes: ClassVar[Sequence[str]] = ("valid_ratio", "resized_shape", "pad_shape")

    image_shape: tuple[Literal[1, 3], PositiveInt, PositiveInt | None, PositiveInt]
    width_downsample_ratio: Annotated[float, Field(gt=0, le=1)] = 0.25

    def apply(self, data: Sample, context: Context) -> Sample:
        image, (channels, height, least, most) = image_of(data), self.image_shape
        step = int(1 / self.width_downsample_ratio)
        width = min(most, max(least or 1, round(_natural_width(image, height) / step) * step))
        data.update(resized_shape=(channels, height, width), pad_shape=(channels, height, most))
        data["image"], data["valid_ratio"] = fit_line(image, data["pad_shape"], width, fill=-1), width / most
        return data


@register_operator.add_built_in
@options
class RobustScannerRecResizeImg(SARRecResizeImg):
    """As `SARRecResizeImg`, with each place's number under both of PaddleOCR's spellings."""

    makes = (*SARRecResizeImg.makes, "word_positons", "word_positions")

    max_text_length: PositiveInt

    def apply(self, data: Sample, context: Context) -> Sample:
        data["word_positons"] = data["word_positions"] = np.arange(self.max_text_length)
        return super().apply(data, context)


@register_operator.add_built_in
@options
class SRNRecResizeImg(LineResizer):
    """Resize to 1, 2 or 3 squares or the full width, in gray from 0 to 255, and add SRN's positions and masks."""

    makes = ("encoder_word_pos", "gsrm_word_pos", "gsrm_slf_attn_bias1", "gsrm_slf_attn_bias2")

    image_shape: _Shape
    num_heads: PositiveInt
    max_text_length: PositiveInt

    def __post_init__(self) -> None:
        _, height, width = self.image_shape
        ahead = np.triu(np.full((self.num_heads, self.max_text_length, self.max_text_length), -1e9), 1)
        places = [np.arange(count)[:, None] for count in (height * width // 64, self.max_text_length)]
        self._constants = dict(zip(self.makes, map(Constant, [*places, ahead, ahead.transpose(0, 2, 1)]), strict=True))

    def apply(self, data: Sample, context: Context) -> Sample:
        image, (_, height, width) = image_of(data), self.image_shape
        squares = -(-image.shape[1] // image.shape[0])
        used_width = min(squares * height, width) if squares <= 3 else width
        data.update(self._constants, image=fit_line(image, (1, height, width), used_width, _RAW))
        return data


@register_operator.add_built_in
@options
class SSLRotateResize(LineResizer):
    """The line turned by each quarter, or each half without `select_all`, with the turn as its label."""

    makes = ("label",)

    image_shape: _Shape
    padding: bool = False
    select_all: bool = True
    mode: str = "train"

    def apply(self, data: Sample, context: Context) -> Sample:
        image = image_of(data)
        turns = range(3) if self.select_all else [cv2.ROTATE_180]
        turned = [image, *(cv2.rotate(image, turn) for turn in turns if self.mode != "test")]
        rows = [self._fit({}, each, self.image_shape, self.padding)["image"] for each in turned]
        data["image"], data["label"] = (rows[0], 0) if self.mode == "test" else (Stacked(rows), np.arange(len(rows)))
        return data
