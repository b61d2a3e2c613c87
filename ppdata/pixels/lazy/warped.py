"""An image with pending changes. Its pixels are resampled once, at the size at which they are first needed.

Matrices are 3x3, and map the centers of pixels, as OpenCV's do.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import box_corners, moved
from ppdata.pixels.lazy.arrays import LazyArray

Color = tuple[float, ...]
BLACK = (0, 0, 0)
_IDENTITY = np.eye(3)
_FRACTION_BITS = 4


def shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def scaling(x: float, y: float) -> np.ndarray:
    return np.array([[x, 0, 0], [0, y, 0], [0, 0, 1]], np.float64)


def rotation(degrees: float, scale: float = 1) -> np.ndarray:
    """Counterclockwise, about the origin."""
    return np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, scale), _IDENTITY[2]])


class _Layer:
    """Something laid over the picture at one point in the chain."""

    def draw(self, out: np.ndarray, matrix: np.ndarray) -> None:
        """`matrix` leads from the picture as it was then to `out`."""
        raise NotImplementedError


class _Frame(_Layer):
    """All that was outside the picture has one color, even where the source goes on."""

    def __init__(self, width: int, height: int, color: Color) -> None:
        self.outline = box_corners(-0.5, -0.5, width - 0.5, height - 0.5)
        self.color = color

    def shows_in(self, out: np.ndarray, matrix: np.ndarray) -> bool:
        corners = moved(box_corners(0, 0, out.shape[1] - 1, len(out) - 1), np.linalg.inv(matrix))
        return bool((corners < self.outline[0]).any() or (corners > self.outline[2]).any())

    def draw(self, out: np.ndarray, matrix: np.ndarray) -> None:
        if self.shows_in(out, matrix):
            inner = moved(self.outline, matrix)
            low, high = np.minimum(inner.min(0), 0) - 2, np.maximum(inner.max(0), out.shape[1::-1]) + 2
            outlines = [_fixed_point(box_corners(*low, *high)), _fixed_point(inner)]
            cv2.fillPoly(out, outlines, self.color, shift=_FRACTION_BITS)


class _Patch(_Layer):
    def __init__(self, source: np.ndarray, matrix: np.ndarray, outline: np.ndarray) -> None:
        self.source = source
        self.matrix = matrix
        self.outline = outline

    def draw(self, out: np.ndarray, matrix: np.ndarray) -> None:
        outline = moved(self.outline, matrix)
        x, y, width, height = cv2.boundingRect(outline)
        left, top = max(x, 0), max(y, 0)
        region = out[top : max(y + height, 0), left : max(x + width, 0)]
        if region.size:
            pixels, mask = np.empty(region.shape, out.dtype), np.zeros(region.shape[:2], np.uint8)
            _resample(self.source, shift(-left, -top) @ matrix @ self.matrix, pixels)
            cv2.fillPoly(mask, [_fixed_point(outline - (left, top))], (1,), shift=_FRACTION_BITS)
            cv2.copyTo(pixels, mask, region)


class _Tint(_Layer):
    def __init__(self, change: Callable[[np.ndarray], np.ndarray]) -> None:
        self.change = change

    def draw(self, out: np.ndarray, matrix: np.ndarray) -> None:
        out[...] = self.change(out)


class WarpedImage(LazyArray):
    """Each method gives a new image, and leaves this one and its source as they are."""

    __slots__ = ("_layers", "_matrix", "_source", "_window", "dtype", "height", "width")

    def __init__(self, source: np.ndarray) -> None:
        self._source = source
        self._matrix = _IDENTITY
        self._layers: tuple[tuple[_Layer, np.ndarray], ...] = ()  # each with `_matrix` as it was then
        self._window: tuple[int, int, int, int] | None = None  # (x, y, width, height) of all that is not padding
        self.height, self.width = source.shape[:2]
        self.shape, self.dtype = source.shape, source.dtype

    def mapped(self, matrix: np.ndarray, width: int, height: int, fill: Color | None = None) -> "WarpedImage":
        """Give `fill` unless the new picture lies within the old one."""
        base = self if fill is None else self._with(_Frame(self.width, self.height, fill))
        result = WarpedImage(self._source)
        result._matrix, result._layers = matrix @ self._matrix, base._layers
        result.width, result.height, result.shape = width, height, (height, width, *self.shape[2:])
        return result

    def resized(self, width: int, height: int) -> "WarpedImage":
        return self.mapped(_resizing(self.width, self.height, width, height), width, height)

    def cropped(self, x: int, y: int, width: int, height: int) -> "WarpedImage":
        if self._matrix is _IDENTITY and not self._layers:
            return WarpedImage(self._source[y : y + height, x : x + width])
        return self.mapped(shift(-x, -y), width, height)

    def padded(self, x: int, y: int, width: int, height: int) -> "WarpedImage":
        """At (x, y) on black."""
        result = self.mapped(shift(x, y), width, height, BLACK)
        result._window = x, y, self.width, self.height
        return result

    def patched(self, source: np.ndarray, matrix: np.ndarray, outline: np.ndarray) -> "WarpedImage":
        """Show `source`, moved by `matrix`, inside `outline`."""
        return self._with(_Patch(source, matrix, outline))

    def tinted(self, change: Callable[[np.ndarray], np.ndarray]) -> "WarpedImage":
        """Apply a change of color that treats each pixel alone."""
        return self._with(_Tint(change))

    def _with(self, layer: _Layer) -> "WarpedImage":
        result = self.mapped(_IDENTITY, self.width, self.height)
        result._layers += ((layer, self._matrix),)
        return result

    def source_if_only_resized(self) -> np.ndarray | None:
        is_plain = not self._layers and _is_resize(self._source, self._matrix, self.width, self.height)
        return self._source if is_plain else None

    def compute(self) -> np.ndarray:
        return self._source if self._matrix is _IDENTITY and not self._layers else super().compute()

    def write(self, out: np.ndarray) -> None:
        matrix, layers = self._matrix, self._layers
        if self._window:  # padding needs no resampling
            x, y, width, height = self._window
            out[:y] = out[y + height :] = out[y : y + height, :x] = out[y : y + height, x + width :] = 0
            out, matrix, layers = out[y : y + height, x : x + width], shift(-x, -y) @ matrix, layers[:-1]
        placed = [(layer, matrix @ np.linalg.inv(then)) for layer, then in layers]
        border = None
        # Until a tint, a frame around the source itself is just the border of the resampling.
        for at, (layer, then) in enumerate(layers):
            if isinstance(layer, _Frame) and layer.shows_in(out, placed[at][1]) and self._fills(layer, then):
                border = layer.color
                del placed[at]
            if not isinstance(layer, _Patch):
                break
        _resample(self._source, matrix, out, border)
        for layer, onward in placed:
            layer.draw(out, onward)

    def _fills(self, frame: _Frame, matrix: np.ndarray) -> bool:
        """Whether the source, moved by `matrix`, has the frame's outline."""
        height, width = self._source.shape[:2]
        corners = moved(box_corners(-0.5, -0.5, width - 0.5, height - 0.5), matrix)
        return bool(np.abs(np.sort(corners, 0) - np.sort(frame.outline, 0)).max() < 0.01)


def _resizing(width: int, height: int, new_width: int, new_height: int) -> np.ndarray:
    x, y = new_width / width, new_height / height
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _is_resize(source: np.ndarray, matrix: np.ndarray, width: int, height: int) -> bool:
    return bool(np.abs(matrix - _resizing(source.shape[1], source.shape[0], width, height)).max() < 1e-9)


def _resample(source: np.ndarray, matrix: np.ndarray, out: np.ndarray, border: Color | None = None) -> None:
    size = out.shape[1], out.shape[0]
    edge: Any = {"borderMode": cv2.BORDER_REPLICATE} if border is None else {"borderValue": border}
    if _is_resize(source, matrix, *size):
        cv2.resize(source, size, out)  # a warp would differ from PaddleOCR's Eval by a gray level
    elif matrix[2].tolist() == [0, 0, 1]:
        cv2.warpAffine(source, matrix[:2], size, out, **edge)
    else:
        cv2.warpPerspective(source, matrix, size, out, **edge)


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round(points * (1 << _FRACTION_BITS)).astype(np.int32)
