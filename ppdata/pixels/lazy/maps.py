"""The target maps of text detectors. Each is kept as a list of polygons, and is drawn straight into its batch."""

from collections.abc import Sequence

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import draw_border
from ppdata.pixels.lazy.arrays import LazyArray

# A polygon, the distance in pixels that its border reaches, and the polygon widened by that distance.
Border = tuple[np.ndarray, float, np.ndarray]


class Filled(LazyArray):
    """A map with 1 inside some polygons, and 0 outside them. With `inverted`, it has 0 inside and 1 outside.

    `planes` has a list of int32 polygons for each plane of the map. `shape` is (planes, height, width), or just
    (height, width) for a single plane.
    """

    __slots__ = ("_inverted", "_planes", "_shift")
    dtype = np.dtype(np.float32)

    def __init__(self, shape: tuple[int, ...], planes: Sequence[Sequence[np.ndarray]], inverted: bool = False) -> None:
        self.shape = shape
        self._planes = planes
        self._inverted = inverted
        self._shift = (0, 0)  # This (x, y) is added to every point.

    def cropped(self, x: int, y: int, width: int, height: int) -> "Filled":
        result = Filled((*self.shape[:-2], height, width), self._planes, self._inverted)
        result._shift = (self._shift[0] - x, self._shift[1] - y)
        return result

    def bounds(self) -> Sequence[int]:
        """A box (x, y, width, height) that holds all the ones. It is found without drawing the map."""
        height, width = self.shape[-2:]
        if self._inverted:
            return 0, 0, width, height
        last_pixel = np.array([width - 1, height - 1])
        visible = []
        for polygons in self._planes:
            for polygon in polygons:
                points = polygon + self._shift
                if (points.max(axis=0) >= 0).all() and (points.min(axis=0) <= last_pixel).all():
                    visible.append(points)
        if not visible:
            return 0, 0, 0, 0
        return cv2.boundingRect(np.vstack(visible).clip(0, last_pixel).astype(np.int32))

    def write(self, out: np.ndarray) -> None:
        inside = 0 if self._inverted else 1
        out.fill(1 - inside)
        for plane, polygons in zip(out.reshape(-1, *self.shape[-2:]), self._planes, strict=True):
            # One call for all polygons would leave a hole wherever two of them overlap.
            for polygon in polygons:
                cv2.fillPoly(plane, [polygon], (inside,), offset=self._shift)


class Borders(LazyArray):
    """DB's threshold map. It is `high` on the edges of the polygons, and falls to `low` away from them."""

    __slots__ = ("_borders", "_high", "_low")
    dtype = np.dtype(np.float32)

    def __init__(self, shape: tuple[int, ...], borders: Sequence[Border], low: float, high: float) -> None:
        self.shape = shape
        self._borders = borders
        self._low = low
        self._high = high

    def write(self, out: np.ndarray) -> None:
        out.fill(self._low)
        for polygon, reach, widened in self._borders:
            draw_border(out, polygon, reach, self._low, self._high, *cv2.boundingRect(widened))
