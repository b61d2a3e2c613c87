"""Operators for pairs of images that show the same text line, in high and in low resolution."""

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
from ppdata.imaug.common.encoder import UNKNOWN_CHARACTERS, too_long_error
from ppdata.imaug.common.output import levels_for
from ppdata.pixels.kernels.pillow_resize import pillow_resize
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.text.dictionary import read_dictionary

_FROM_0_TO_1 = levels_for(1 / 255, [0] * 3, [1] * 3)
_UNKNOWN_FIX = "Add them to the file at character_dict_path, each with its strokes."


@register_operator.add_built_in
@options
class SRResize(Operator):
    """Resize the high-resolution and the low-resolution image of a pair, and scale their values from 0 to 1.

    The interpolation is Pillow's bicubic one. With the default settings, the results are 3x32x128 and 3x8x32.

    Reads: image_hr and image_lr (Pillow images, RGB).
    Writes: img_hr (float32, 3 x imgH x imgW), img_lr (float32, smaller by `down_sample_scale`).

    Settings:
        imgH: the height of img_hr, in pixels.
        imgW: the width of img_hr, in pixels.
        down_sample_scale: the height and the width are divided by this for img_lr.
        infer_mode: if true, image_hr is not read and img_hr is not written.
        keep_ratio: it has no effect, as in PaddleOCR.
        min_ratio: it has no effect, as in PaddleOCR.
        mask: it has no effect, as in PaddleOCR.
    """

    needs = ("image_lr",)
    makes = ("img_lr", "img_hr")

    imgH: PositiveInt = 32
    imgW: PositiveInt = 128
    down_sample_scale: PositiveInt = 4
    infer_mode: bool = False
    keep_ratio: bool = False
    min_ratio: float = 1
    mask: bool = False

    def apply(self, sample: Sample, context: Context) -> Sample:
        sample["img_lr"] = self._resize(sample["image_lr"], self.down_sample_scale)
        if not self.infer_mode:
            sample["img_hr"] = self._resize(sample["image_hr"], 1)
        return sample

    def _resize(self, image: Image.Image, divisor: int) -> NormalizedImage:
        resized = pillow_resize(np.asarray(image), self.imgW // divisor, self.imgH // divisor, Image.Resampling.BICUBIC)
        return NormalizedImage(resized, _FROM_0_TO_1)


@register_operator.add_built_in
@options
class SRLabelEncode(Operator):
    """Encode a text as the strokes of its characters, for a super-resolution model.

    The row starts with 0 and is padded with 0. With the dictionary lines `a 12` and `b 3`, and max_text_length 6,
    "ab" becomes [0, 1, 2, 3, 0, 0], and its length is 4.
    A character that the dictionary lacks is left out and reported.

    Reads: label (str).
    Writes: input_tensor (integers, max_text_length), length (the number of strokes, plus 1).

    Settings:
        max_text_length: the length of the row. A label whose strokes do not fit after the first 0 makes a bad sample.
        character_dict_path: a file in which each line has a character, a space, and a digit for each of its strokes.
    """

    needs = ("label",)
    makes = ("length", "input_tensor")

    max_text_length: PositiveInt
    character_dict_path: ConfigPath

    def __post_init__(self) -> None:
        self._strokes_of: dict[str, list[int]] = {}
        for line_number, line in enumerate(read_dictionary(self.character_dict_path), 1):
            columns = line.split()
            if not columns:
                continue
            if len(columns) != 2 or not columns[1].isdecimal():
                raise DataError(
                    f"{self.character_dict_path}:{line_number}: expected a character and digits, such as 'a 12', "
                    f"but found {line!r}."
                )
            character, digits = columns
            self._strokes_of[character] = [int(digit) for digit in digits]

    def apply(self, sample: Sample, context: Context) -> Sample:
        label = sample["label"]
        row = [0]
        unknown = []
        for character in label:
            if character in self._strokes_of:
                row += self._strokes_of[character]
            else:
                unknown.append(character)
        if len(row) > self.max_text_length:
            raise too_long_error(label, len(row), self.max_text_length)
        if unknown:
            context.notes += (
                Note(UNKNOWN_CHARACTERS, f"no strokes for {unknown}", _UNKNOWN_FIX, len(unknown), unknown),
            )
        padding = [0] * (self.max_text_length - len(row))
        sample["length"] = len(row)
        sample["input_tensor"] = np.array(row + padding, np.int64)
        return sample
