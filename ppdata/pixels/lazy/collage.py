"""Pasting one warped image over another, while the pixels of both are still pending."""

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import moved
from ppdata.pixels.lazy.sparse import filled
from ppdata.pixels.lazy.warped import Layer, WarpedImage, shift


class _WarpedPatch(Layer):
    def __init__(self, image: WarpedImage, outline: np.ndarray) -> None:
        self.image = image
        self.outline = outline

    def draw(self, out: np.ndarray, to_out: np.ndarray) -> None:
        outline = moved(self.outline, to_out).round().astype(np.int32)
        x, y, width, height = cv2.boundingRect(outline)
        left, top = max(x, 0), max(y, 0)
        region = out[top : max(y + height, 0), left : max(x + width, 0)]
        if region.size == 0:
            return
        region_height, region_width = region.shape[:2]
        pixels = self.image.mapped(shift(-left, -top) @ to_out, region_width, region_height).compute()
        mask = filled((region_height, region_width), [outline - np.array([left, top], np.int32)])
        cv2.copyTo(pixels, mask, region)


def pasted(below: WarpedImage, above: WarpedImage, outline: np.ndarray) -> WarpedImage:
    """Show `above` inside the outline, and `below` outside it. The two images have the same size."""
    return below.with_layer(_WarpedPatch(above, outline))
