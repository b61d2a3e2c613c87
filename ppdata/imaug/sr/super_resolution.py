"""Pairs of a sharp and a blurred line."""

import numpy as np
from PIL import Image
from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.errors import DataError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import Operator
from ppdata.imaug.common.encoder import UNKNOWN, too_long
from ppdata.imaug.common.output import levels_for
from ppdata.pixels.kernels.pillow_resize import pillow_resize
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.text.dictionary import read_dictionary

_UNIT = levels_for(1 / 255, [0] * 3, [1] * 3)


@register_operator.add_built_in
@options
class SRResize(Operator):
    """From the Pillow images `image_hr` and `image_lr` to `img_hr`, and `img_lr` at a fraction of its size."""

    needs = ("image_lr",)
    makes = ("img_lr", "img_hr")

    imgH: PositiveInt = 32
    imgW: PositiveInt = 128
    down_sample_scale: PositiveInt = 4
    infer_mode: bool = False
    keep_ratio: bool = False  # these three change nothing in PaddleOCR either
    min_ratio: float = 1
    mask: bool = False

    def apply(self, data: Sample, context: Context) -> Sample:
        for kind, factor in [("lr", self.down_sample_scale), ("hr", 1)][: 2 - self.infer_mode]:
            image = np.asarray(data[f"image_{kind}"])
            image = pillow_resize(image, self.imgW // factor, self.imgH // factor, Image.Resampling.BICUBIC)
            data[f"img_{kind}"] = NormalizedImage(image, _UNIT)
        return data


@register_operator.add_built_in
@options
class SRLabelEncode(Operator):
    """`input_tensor` is 0 and then the label's strokes. A dictionary line is a character and its strokes' digits."""

    needs = ("label",)
    makes = ("length", "input_tensor")

    max_text_length: PositiveInt
    character_dict_path: ConfigPath

    def __post_init__(self) -> None:
        self._strokes = {}
        for number, line in enumerate(read_dictionary(self.character_dict_path), 1):
            match line.split():
                case [character, strokes] if strokes.isdecimal():
                    self._strokes[character] = list(map(int, strokes))
                case [_, *_]:
                    raise DataError(f"{self.character_dict_path}:{number}: expected a character and digits: {line!r}.")

    def apply(self, data: Sample, context: Context) -> Sample:
        label = data["label"]
        strokes = [0, *(stroke for character in label for stroke in self._strokes.get(character, ()))]
        if len(strokes) > self.max_text_length:
            raise too_long(label, len(strokes), self.max_text_length)
        if unknown := [character for character in label if character not in self._strokes]:
            context.notes += (Note(UNKNOWN, f"no strokes for {unknown}", "Add them.", len(unknown), unknown),)
        data["length"] = len(strokes)
        data["input_tensor"] = np.array(strokes + [0] * (self.max_text_length - len(strokes)))
        return data
