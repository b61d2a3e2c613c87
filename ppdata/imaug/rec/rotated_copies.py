"""Rotated copies of a text line, for training a model without labels."""

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import image_of
from ppdata.imaug.rec.resize import LineResizer, LineShape
from ppdata.pixels.lazy.arrays import NormalizedImage, Stacked

_QUARTER_TURNS = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
_HALF_TURNS = (cv2.ROTATE_180,)


@register_operator.add_built_in
@options
class SSLRotateResize(LineResizer):
    """Make rotated copies of a text line, for a model that learns to tell the rotation.

    Each copy is resized, and its values are scaled to the range -1 to 1. The label numbers the copies:
    [0, 1, 2, 3] stands for 0, 90, 180 and 270 degrees clockwise.

    Reads: image (HxWx3 or HxW).
    Writes: image (float32, copies x channels x height x width), label (ints, one for each copy).

    Settings:
        image_shape: [channels, height, width] of each copy.
        padding: whether a copy keeps its aspect ratio, and is padded on the right with 0. If not, it is stretched.
        select_all: whether all four rotations are made. If not, there are two: 0 and 180 degrees, with label [0, 1].
        mode: with `test`, no copies are made. The image is only resized to image_shape, and its label is 0.
    """

    makes = ("label",)

    image_shape: LineShape
    padding: bool = False
    select_all: bool = True
    mode: str = "train"

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = image_of(sample)
        upright = self._resize(image)
        if self.mode == "test":
            sample["image"] = upright
            sample["label"] = 0
            return sample
        turns = _QUARTER_TURNS if self.select_all else _HALF_TURNS
        copies = [upright]
        for turn in turns:
            copies.append(self._resize(cv2.rotate(image, turn)))
        sample["image"] = Stacked(copies)
        sample["label"] = np.arange(len(copies), dtype=np.int64)
        return sample

    def _resize(self, image: np.ndarray) -> NormalizedImage:
        # We write into an empty sample, because the real one must not get the `valid_ratio` of a single copy.
        resized = self._write_line({}, image, self.image_shape, self.padding)
        return resized["image"]
