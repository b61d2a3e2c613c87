"""Resizing and padding a table's image."""

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, image_of
from ppdata.imaug.common.output import levels_for
from ppdata.pixels.lazy.arrays import NormalizedImage
from ppdata.pixels.lazy.warped import WarpedImage

_UNCHANGED_LEVELS = levels_for(1, [0] * 3, [1] * 3)


@register_operator.add_built_in
@options
class ResizeTableImage(Operator):
    """Scale a table's image so that its long side is `max_len` pixels. The aspect ratio is kept.

    Reads: image (HxWxC); and bboxes, for `resize_bboxes`.
    Writes: image, src_img (the image before the resize), shape (float64: the old height, the old width, and the ratio
        twice), max_len; and bboxes, for `resize_bboxes`.

    Settings:
        max_len: the length of the long side, in pixels.
        resize_bboxes: whether the cells' boxes are scaled with the image.
        infer_mode: if true, the boxes are never read or scaled, because a sample has none in inference.
    """

    needs = (DECODED,)
    makes = ("shape", "src_img", "max_len")

    max_len: PositiveInt
    resize_bboxes: bool = False
    infer_mode: bool = False

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = image_of(sample)
        height, width = image.shape[:2]
        ratio = self.max_len / max(height, width)
        if self.resize_bboxes and not self.infer_mode:
            sample["bboxes"] = sample["bboxes"] * ratio
        new_width = max(1, int(width * ratio))
        new_height = max(1, int(height * ratio))
        sample["image"] = WarpedImage(image).resized(new_width, new_height)
        sample["src_img"] = image
        sample["shape"] = np.array([height, width, ratio, ratio])
        sample["max_len"] = self.max_len
        return sample


@register_operator.add_built_in
@options
class PaddingTableImage(Operator):
    """Pad a table's image with zeros, below and on the right, to a fixed size.

    Reads: image (HxWx3), shape.
    Writes: image (float32, height x width x 3), shape (with the new height and width added at its end).

    Settings:
        size: the (height, width) of the output, in pixels. A larger image is an error.
    """

    needs = (DECODED, "shape")

    size: tuple[PositiveInt, PositiveInt]

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = sample["image"]
        height, width = self.size
        rows_to_add = height - image.shape[0]
        columns_to_add = width - image.shape[1]
        if rows_to_add < 0 or columns_to_add < 0:
            raise ConfigError(
                f"PaddingTableImage: size is {self.size}, but the image is {image.shape}. "
                f"Put ResizeTableImage before it, with a max_len of at most {min(self.size)}."
            )
        if isinstance(image, NormalizedImage) and image.is_plain_hwc:
            sample["image"] = image.padded(self.size)
        else:
            padded = cv2.copyMakeBorder(image_of(sample), 0, rows_to_add, 0, columns_to_add, cv2.BORDER_CONSTANT)
            # These levels change no value. The image only becomes float32, as late as possible.
            sample["image"] = NormalizedImage(padded, _UNCHANGED_LEVELS, channels_first=False)
        sample["shape"] = np.append(sample["shape"], self.size)
        return sample
