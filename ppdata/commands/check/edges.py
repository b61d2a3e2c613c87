"""Measuring whether polygons lie on text. Text has many more edges than the background has."""

import cv2
import numpy as np

_MAX_SIDE = 1024  # a larger image is shrunk first, to save time
_FAINT_EDGE = 1.0  # in gray levels. It is added to each score, so that a blank area does not score 0.
_NEIGHBORS = np.ones((3, 3), np.uint8)


class EdgeMap:
    """How strong the edges of an image are, in any box."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape[:2]
        gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.shape[2:] == (3,) else image
        self._scale = 1.0
        while max(gray.shape) > _MAX_SIDE:
            gray = cv2.pyrDown(gray)
            self._scale /= 2
        # An integral image gives the sum over a box from only its four corners.
        self._sums = cv2.integral(cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, _NEIGHBORS))

    def score(self, polygons: np.ndarray) -> float:
        """The median, over the polygons, of the mean strength of the edges in a polygon's bounding box."""
        size = np.array(self._sums.shape[::-1]) - 1
        starts = np.floor(polygons.min(axis=1) * self._scale).astype(np.int64)
        stops = np.ceil(polygons.max(axis=1) * self._scale).astype(np.int64)
        areas = np.maximum(1, (stops - starts).prod(axis=1))
        left, top = starts.clip(0, size).T
        right, bottom = stops.clip(0, size).T
        sums = self._sums[bottom, right] - self._sums[top, right] - self._sums[bottom, left] + self._sums[top, left]
        return float(np.median(sums / areas)) + _FAINT_EDGE


def is_gray_or_color_image(image: object) -> bool:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.size == 0:
        return False
    return image.ndim == 2 or image.shape[2:] == (3,)
