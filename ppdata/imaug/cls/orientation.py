"""Operators for classifying which way up a line is."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from pydantic import Field, NonNegativeInt

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.options import OneOrMore, Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, color_image_of


@register_operator.add_built_in
@options
class ClsLabelEncode(Operator):
    """Replace `label` by its place in `label_list`."""

    needs = ("label",)

    label_list: OneOrMore[str | int]

    def __post_init__(self) -> None:
        self.names = [str(name) for name in self.label_list]  # YAML reads 180 as a number

    def apply(self, data: Sample, context: Context) -> Sample:
        label = data["label"] if data["label"] in self.names else str(data["label"]).strip()
        if label not in self.names:
            raise BadSample("unknown class", f"{label!r:.80} is not in {self.names}", "Add it to Global.label_list.")
        data["label"] = self.names.index(label)
        return data


_Change = Callable[[Image.Image, float, Any], Image.Image]  # with a strength from -1 to 1, and a fill color


def _shear(row: int) -> _Change:
    def change(picture: Image.Image, strength: float, fill: Any) -> Image.Image:
        matrix = (1, 0.3 * strength * (1 - row), 0, 0.3 * strength * row, 1, 0)
        return picture.transform(picture.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, fillcolor=fill)

    return change


def _slide(row: int) -> _Change:
    def change(picture: Image.Image, strength: float, fill: Any) -> Image.Image:
        distance = 150 / 331 * strength * picture.size[row]
        matrix = (1, 0, distance * (1 - row), 0, 1, distance * row)
        return picture.transform(picture.size, Image.Transform.AFFINE, matrix, fillcolor=fill)

    return change


def _enhance(kind: Any) -> _Change:
    return lambda picture, strength, fill: kind(picture).enhance(1 + 0.9 * strength)


_CHANGES: list[_Change] = [
    *(make(row) for make in (_shear, _slide) for row in (0, 1)),
    *map(_enhance, (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Sharpness, ImageEnhance.Brightness)),
    lambda picture, strength, fill: picture.rotate(30 * abs(strength), fillcolor=(128, 128, 128)),  # one way only
    lambda picture, strength, fill: ImageOps.posterize(picture, int(4 * abs(strength))),
    lambda picture, strength, fill: ImageOps.solarize(picture, int(np.ceil(256 * abs(strength)))),
    lambda picture, strength, fill: ImageOps.autocontrast(picture),
    lambda picture, strength, fill: ImageOps.equalize(picture),
    lambda picture, strength, fill: ImageOps.invert(picture),
]


@register_operator.add_built_in
@options
class RandAugment(Operator):
    """With probability `prob`, apply `num_layers` of RandAugment's 14 changes (Cubuk et al., 2020)."""

    needs = (DECODED,)
    only_augments = True

    prob: Proportion = 0.5
    num_layers: NonNegativeInt = 2
    magnitude: Annotated[float, Field(ge=0, le=20)] = 5
    fillcolor: tuple[int, int, int] = (128, 128, 128)

    def apply(self, data: Sample, context: Context) -> Sample:
        rng = context.rng
        if rng.random() < self.prob:
            picture = Image.fromarray(color_image_of(data, self))
            for change in rng.choices(_CHANGES, k=self.num_layers):
                picture = change(picture, rng.choice((-1, 1)) * self.magnitude / 10, self.fillcolor)
            data["image"] = np.array(picture)
        return data
