"""A random crop of a page and of its target maps."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context
from ppdata.base.options import Proportion, options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample, Shaped, with_any_key
from ppdata.imaug.base import DECODED, Operator, warped_of
from ppdata.imaug.det.cutting import Box
from ppdata.imaug.det.pages import move_polygons
from ppdata.pixels.lazy.arrays import as_array
from ppdata.pixels.lazy.maps import Filled
from ppdata.pixels.lazy.warped import WarpedImage, shift


@register_operator.add_built_in
@options
class RandomCropImgMask(Operator):
    """Cut the same random window out of the image and its target maps, as PSENet does.

    Nothing is resized or padded, so an image that is smaller than `size` gives a smaller result.

    Reads: image, the map that `main_key` names, and the keys in `crop_keys`.
    Writes: the keys in `crop_keys`. If `image` is one of them, polys move with it.

    Settings:
        size: the (height, width) of the window, in pixels.
        main_key: the map that shows where the text is, such as `gt_text`.
        crop_keys: the keys to crop. A key that the sample lacks is skipped.
        p: the probability that the window lies anywhere. Otherwise it is drawn near the text.
    """

    size: tuple[PositiveInt, PositiveInt]
    main_key: str
    crop_keys: list[str]
    p: Proportion = 3 / 8

    def needed_keys(self) -> Sequence[str]:
        return [DECODED, self.main_key]

    def apply(self, sample: Sample, context: Context) -> Sample:
        values = with_any_key(sample)
        image = warped_of(sample)
        left, top = self._pick_corner(image, _box_around_text(values[self.main_key]), context.rng)
        height, width = self.size
        visible_window = Box(left, top, min(width, image.width - left), min(height, image.height - top))
        for key in values.keys() & self.crop_keys:
            if isinstance(values[key], WarpedImage | Filled):
                values[key] = values[key].cropped(*visible_window)
            else:
                values[key] = _crop_array(as_array(values[key]), Box(left, top, width, height))
        if "image" in self.crop_keys:
            move_polygons(sample, shift(-left, -top), maps_move_too=True)
        return sample

    def _pick_corner(self, image: WarpedImage, text: Box, rng: Random) -> tuple[int, int]:
        height, width = self.size
        has_text = text.width > 0
        if has_text and rng.random() > self.p:
            left = pick_start_near_text(text.x, text.width, width, rng)
            top = pick_start_near_text(text.y, text.height, height, rng)
        else:
            left = rng.randint(0, max(0, image.width - width))
            top = rng.randint(0, max(0, image.height - height))
        return left, top


def _box_around_text(text_map: Shaped) -> Box:
    if isinstance(text_map, Filled):
        return Box(*text_map.bounds())
    is_text = as_array(text_map) > 0
    return Box(*cv2.boundingRect(is_text.view(np.uint8)))


def pick_start_near_text(text_start: int, text_length: int, window_length: int, rng: Random) -> int:
    """Along one axis, draw the start of a window that ends somewhere in the text."""
    text_end = text_start + text_length - 1
    first = max(0, text_start - window_length)
    last = max(0, text_end - window_length)
    return rng.randint(first, last) if first < last else 0


def _crop_array(array: np.ndarray, window: Box) -> np.ndarray:
    rows = slice(window.y, window.y + window.height)
    columns = slice(window.x, window.x + window.width)
    # As in PaddleOCR, the shortest of three axes is taken to be the channels.
    has_channels_first = array.ndim == 3 and np.argmin(array.shape) == 0
    return array[:, rows, columns] if has_channels_first else array[rows, columns]
