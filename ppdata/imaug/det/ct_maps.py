"""The maps of CT, which are flipped, turned and cropped together with their image.

In PaddleOCR, `MakeShrink` replaces the sample's image by a list of seven arrays: the image and six maps. Here that list
is lazy. Only the polygons are moved, and the maps are drawn once, at their final size.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.base.samples import Sample
from ppdata.imaug.det.cutting import Box
from ppdata.imaug.det.geometry.quads import rounded
from ppdata.pixels.kernels.polygons import box_corners, moved
from ppdata.pixels.lazy.arrays import LazyArray
from ppdata.pixels.lazy.sparse import filled
from ppdata.pixels.lazy.warped import BLACK, WarpedImage

_NEIGHBORHOOD = np.ones((3, 3), np.uint8)
_MAX_UINT8 = 255


class Maps(NamedTuple):
    """The six maps, in PaddleOCR's order. A text's kernel is its shrunk polygon."""

    texts: np.ndarray  # each text's number, from 1
    kernel_mask: np.ndarray  # 1 where the loss for the kernels counts
    kernels: np.ndarray  # the text's number on its kernel
    is_kernel: np.ndarray
    rings: np.ndarray  # the text's number on the second pixel from its kernel's edge
    shift_mask: np.ndarray  # 1 where the loss for the shifts counts


class Outlines(NamedTuple):
    """What the maps are drawn from."""

    texts: list[np.ndarray]
    kernels: list[np.ndarray]
    is_ignored: list[bool]


class ImageWithMaps(LazyArray):
    """A user's or a checkout's operator that reads this gets PaddleOCR's list of seven arrays."""

    __slots__ = ("_content", "_frames", "_matrix", "dtype", "image")

    def __init__(self, image: WarpedImage, content: Outlines | Maps) -> None:
        self.image = image
        self.shape = image.shape
        self.dtype = image.dtype
        self._content = content
        self._matrix = np.eye(3)  # It moves the content onto the image.
        self._frames: list[np.ndarray] = []  # The outlines of the earlier canvases. Outside them, all maps are 0.

    def mapped(self, matrix: np.ndarray, width: int, height: int, shows_a_border: bool) -> "ImageWithMaps":
        """Move the image and the maps onto a canvas of this size. `shows_a_border` says that they may not fill it."""
        image = self.image.mapped(matrix, width, height, BLACK if shows_a_border else None)
        frames = list(self._frames)
        if shows_a_border:
            frames.append(box_corners(0, 0, self.image.width - 1, self.image.height - 1))
        result = ImageWithMaps(image, self._content)
        result._matrix = matrix @ self._matrix
        result._frames = [moved(frame, matrix) for frame in frames]
        return result

    def box_around_texts(self) -> Box:
        if isinstance(self._content, Maps):
            is_text = (self._move(self._content.texts) != 0).view(np.uint8)
        else:
            is_text = filled(self._size, self._moved(self._content.texts))
        return Box(*cv2.boundingRect(is_text))

    def maps(self) -> Maps:
        """New arrays. The maps of numbers are uint16, and the others are uint8."""
        if isinstance(self._content, Maps):
            maps = Maps(*(self._move(plane) for plane in self._content))
        else:
            maps = self._draw(self._content)
        if self._frames:
            is_inside = np.minimum.reduce([filled(self._size, [rounded(frame)]) for frame in self._frames])
            for plane in maps:
                plane *= is_inside
        return maps

    def compute(self) -> Any:
        return [self.image.compute().copy(), *map(_as_uint8_if_it_fits, self.maps())]

    @property
    def _size(self) -> tuple[int, int]:
        return self.image.height, self.image.width

    def _moved(self, outlines: list[np.ndarray]) -> list[np.ndarray]:
        return [rounded(moved(outline, self._matrix)) for outline in outlines]

    def _move(self, plane: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(plane, self._matrix[:2], self._size[::-1], flags=cv2.INTER_NEAREST)

    def _draw(self, outlines: Outlines) -> Maps:
        texts = np.zeros(self._size, np.uint16)
        kernels = np.zeros(self._size, np.uint16)
        kernel_mask = np.ones(self._size, np.uint8)
        shift_mask = np.ones(self._size, np.uint8)
        for index, outline in enumerate(self._moved(outlines.texts)):
            cv2.fillPoly(texts, [outline], (index + 1,))
            cv2.fillPoly(kernel_mask, [outline], (0,))
            if outlines.is_ignored[index]:
                cv2.fillPoly(shift_mask, [outline], (0,))
        for index, outline in enumerate(self._moved(outlines.kernels)):
            cv2.fillPoly(kernels, [outline], (index + 1,))
            if not outlines.is_ignored[index]:
                cv2.fillPoly(kernel_mask, [outline], (1,))
        inner = cv2.erode(kernels, _NEIGHBORHOOD)
        rings = cv2.subtract(inner, cv2.erode(inner, _NEIGHBORHOOD))
        return Maps(texts, kernel_mask, kernels, (kernels != 0).view(np.uint8), rings, shift_mask)


def _as_uint8_if_it_fits(plane: np.ndarray) -> np.ndarray:
    return plane.astype(np.uint8) if plane.max() <= _MAX_UINT8 else plane


def image_with_maps_of(sample: Sample, step_name: str) -> ImageWithMaps:
    """What `MakeShrink` wrote. If a user's or a checkout's operator has run since then, that is a list of arrays."""
    value = sample["image"]
    if isinstance(value, ImageWithMaps):
        return value
    if not isinstance(value, list) or len(value) != 1 + len(Maps._fields):
        raise ConfigError(f"{step_name} needs an image with CT's maps. Put it after MakeShrink.")
    image, texts, kernel_mask, kernels, is_kernel, rings, shift_mask = value
    texts, kernels, rings = (plane.astype(np.uint16) for plane in (texts, kernels, rings))
    return ImageWithMaps(WarpedImage(image), Maps(texts, kernel_mask, kernels, is_kernel, rings, shift_mask))
