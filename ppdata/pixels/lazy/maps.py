"""Target maps as lists of polygons, drawn straight into their batch."""

from collections.abc import Sequence

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import draw_border
from ppdata.pixels.lazy.arrays import LazyArray


class Filled(LazyArray):
    """One plane, or a stack of them, with 1 inside each plane's outlines and 0 outside; or else `inverted`."""

    __slots__ = ("_inverted", "_origin", "_planes")
    dtype = np.dtype(np.float32)

    def __init__(self, shape: tuple[int, ...], planes: Sequence[Sequence[np.ndarray]], inverted: bool = False) -> None:
        self.shape = shape
        self._planes = planes
        self._inverted = inverted
        self._origin = 0, 0

    def cropped(self, x: int, y: int, width: int, height: int) -> "Filled":
        result = Filled((*self.shape[:-2], height, width), self._planes, self._inverted)
        result._origin = self._origin[0] - x, self._origin[1] - y
        return result

    def bounds(self) -> Sequence[int]:
        """The box (x, y, width, height) around the ones."""
        size = np.array(self.shape[:-3:-1])
        if self._inverted:
            return 0, 0, *size.tolist()
        outlines = (outline + self._origin for plane in self._planes for outline in plane)
        visible = [outline for outline in outlines if (outline.max(0) >= 0).all() and (outline.min(0) < size).all()]
        return cv2.boundingRect(np.vstack(visible).clip(0, size - 1).astype(np.int32)) if visible else (0, 0, 0, 0)

    def write(self, out: np.ndarray) -> None:
        out.fill(self._inverted)
        for plane, outlines in zip(out.reshape(-1, *self.shape[-2:]), self._planes, strict=True):
            for outline in outlines:  # one call for all would leave overlaps empty
                cv2.fillPoly(plane, [outline], (0 if self._inverted else 1,), offset=self._origin)


class Borders(LazyArray):
    """DB's threshold map, from each polygon with its reach and its outline at that reach."""

    __slots__ = ("_borders", "_levels")
    dtype = np.dtype(np.float32)

    def __init__(
        self, shape: tuple[int, ...], borders: Sequence[tuple[np.ndarray, float, np.ndarray]], low: float, high: float
    ) -> None:
        self.shape = shape
        self._borders = borders
        self._levels = low, high

    def write(self, out: np.ndarray) -> None:
        out.fill(self._levels[0])
        for polygon, reach, outline in self._borders:
            draw_border(out, polygon, reach, *self._levels, *cv2.boundingRect(outline))
