"""The augmentation of CT. The operators whose names start with "Group" move an image together with its maps."""

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.aligned_sizes import with_short_side
from ppdata.imaug.det.ct_maps import ImageWithMaps, image_with_maps_of
from ppdata.imaug.det.mask_crop import pick_start_near_text
from ppdata.imaug.det.pages import Bounds, keep_polygons, move_polygons
from ppdata.pixels.lazy.resampling import as_square
from ppdata.pixels.lazy.warped import scaling, shift

_SCALES = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)
_MAX_DEGREES = 10
_PROBABILITY_OF_ANY_PLACE = 3 / 8


def has_polygon_array(sample: Sample) -> bool:
    """Whether `polys` is one array, as for the other detectors. For PaddleOCR's own CT, it is a list of flat arrays."""
    return isinstance(sample.get("polys"), np.ndarray)


@register_operator.add_built_in
@options
class RandomScale(Operator):
    """Resize a page, so that its short side has a random length. Each side is rounded up to a multiple of 32.

    Reads: image (HxWxC), polys.
    Writes: image, polys. If polys is a list, as for a checkout's `MakeShrink`, it stays as it is, and scale_factor gets
        the ratios of the new width and height to the old ones.

    Settings:
        short_size: the short side gets 0.7, 0.8 and so on up to 1.3 times this many pixels.
    """

    needs = (DECODED,)
    makes = ("scale_factor",)
    only_augments = True

    short_size: PositiveInt = 640

    def apply(self, sample: Sample, context: Context) -> Sample:
        image = warped_of(sample)
        resized = with_short_side(image, context.rng.choice(_SCALES) * self.short_size)
        factors = (resized.width / image.width, resized.height / image.height)
        sample["image"] = resized
        if has_polygon_array(sample):
            move_polygons(sample, scaling(*factors))
            factors = (1, 1)  # They say how far the polygons still have to move.
        sample["scale_factor"] = factors
        return sample


class _GroupOperator(Operator):
    needs = (DECODED,)

    def _move(self, sample: Sample, moved_group: ImageWithMaps, matrix: np.ndarray) -> None:
        sample["image"] = moved_group
        if has_polygon_array(sample):
            move_polygons(sample, matrix)


@register_operator.add_built_in
@options
class GroupRandomHorizontalFlip(_GroupOperator):
    """Swap left and right, in an image and in the maps of `MakeShrink`.

    Reads: image (with its maps).
    Writes: image, polys.

    Settings:
        p: the probability of a flip.
    """

    only_augments = True

    p: Proportion = 0.5

    def apply(self, sample: Sample, context: Context) -> Sample:
        group = image_with_maps_of(sample, self.step_name)
        if context.rng.random() < self.p:
            height, width = group.shape[:2]
            matrix = shift(width - 1, 0) @ scaling(-1, 1)
            self._move(sample, group.mapped(matrix, width, height, shows_a_border=False), matrix)
        return sample


@register_operator.add_built_in
@options
class GroupRandomRotate(_GroupOperator):
    """Turn an image and the maps of `MakeShrink` by up to 10 degrees, and keep their size.

    The corners that come into view are black, and do not count in the loss.

    Reads: image (with its maps).
    Writes: image, polys.
    """

    only_augments = True

    def apply(self, sample: Sample, context: Context) -> Sample:
        group = image_with_maps_of(sample, self.step_name)
        height, width = group.shape[:2]
        angle = context.rng.uniform(-_MAX_DEGREES, _MAX_DEGREES)
        matrix = as_square(cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1))
        self._move(sample, group.mapped(matrix, width, height, shows_a_border=True), matrix)
        return sample


@register_operator.add_built_in
@options
class GroupRandomCropPadding(_GroupOperator):
    """Cut a random window out of an image and the maps of `MakeShrink`. Five windows in eight are drawn near the text.

    A smaller image is padded with black, below and on the right. The padding does not count in the loss.

    Reads: image (with its maps).
    Writes: image, polys, texts, ignore_tags.

    Settings:
        target_size: the (width, height) of the window, in pixels.
    """

    target_size: tuple[PositiveInt, PositiveInt] = (640, 640)

    def apply(self, sample: Sample, context: Context) -> Sample:
        rng = context.rng
        group = image_with_maps_of(sample, self.step_name)
        page_height, page_width = group.shape[:2]
        width, height = self.target_size
        text = group.box_around_texts() if rng.random() > _PROBABILITY_OF_ANY_PLACE else None
        if text is not None and text.width > 0:
            left = pick_start_near_text(text.x, text.width, width, rng)
            top = pick_start_near_text(text.y, text.height, height, rng)
        else:
            left = rng.randint(0, max(0, page_width - width))
            top = rng.randint(0, max(0, page_height - height))
        matrix = shift(-left, -top)
        is_padded = page_width < width or page_height < height
        self._move(sample, group.mapped(matrix, width, height, shows_a_border=is_padded), matrix)
        if has_polygon_array(sample):
            keep_polygons(sample, Bounds(sample["polys"]).touch(0, 0, width, height))
        return sample
