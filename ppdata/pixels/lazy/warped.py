"""An image whose flips, turns, resizes and crops are still pending.

Those steps are multiplied into one matrix. So the pixels are resampled only once, at the size at which they are first
needed. A step that is no movement, such as pasting a word, is kept as a layer, which is drawn after the resampling.

Matrices are 3x3. As in OpenCV, a whole number is the center of a pixel.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ppdata.pixels.kernels.polygons import box_corners, moved, spans_inside
from ppdata.pixels.lazy.arrays import LazyArray
from ppdata.pixels.lazy.resampling import (
    as_square,
    inverse_of,
    is_resize,
    outline_of_image,
    resample,
    resample_spans,
    resize_matrix,
)

Color = tuple[float, ...]
BLACK = (0, 0, 0)

_IDENTITY = np.eye(3)
_FRACTION_BITS = 4  # `cv2.fillPoly` gets its points in sixteenths of a pixel.
_SAME_PLACE_PIXELS = 0.01


def shift(x: float, y: float) -> np.ndarray:
    """The matrix that moves right by `x` and down by `y`."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def scaling(x: float, y: float) -> np.ndarray:
    """The matrix that multiplies the coordinates by `x` and `y`. A factor of -1 mirrors."""
    return np.array([[x, 0, 0], [0, y, 0], [0, 0, 1]], np.float64)


def rotation(degrees: float, scale: float = 1) -> np.ndarray:
    """The matrix that turns counterclockwise around the origin."""
    return as_square(cv2.getRotationMatrix2D((0, 0), degrees, scale))


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round(points * (1 << _FRACTION_BITS)).astype(np.int32)


class Layer:
    """Something that an operator laid over the image. Its coordinates are those of the image at that time."""

    def draw(self, out: np.ndarray, to_out: np.ndarray) -> None:
        """The matrix `to_out` moves the layer's coordinates to those of `out`."""
        raise NotImplementedError


class _Frame(Layer):
    """One color over everything outside the image. It also hides what an earlier crop cut off from the source."""

    def __init__(self, width: int, height: int, color: Color) -> None:
        self.outline = outline_of_image(width, height)
        self.color = color

    def shows_in(self, out: np.ndarray, to_out: np.ndarray) -> bool:
        height, width = out.shape[:2]
        corners = moved(box_corners(0, 0, width - 1, height - 1), inverse_of(to_out))
        top_left, _, bottom_right, _ = self.outline
        return bool((corners < top_left).any() or (corners > bottom_right).any())

    def surrounds_exactly(self, source: np.ndarray, source_matrix: np.ndarray) -> bool:
        """Whether the whole source, moved by this matrix, has the frame's outline."""
        height, width = source.shape[:2]
        corners = moved(outline_of_image(width, height), source_matrix)
        # A flip changes the order of the corners, so we sort them.
        differences = np.sort(corners, axis=0) - np.sort(self.outline, axis=0)
        return bool(np.abs(differences).max() < _SAME_PLACE_PIXELS)

    def draw(self, out: np.ndarray, to_out: np.ndarray) -> None:
        if not self.shows_in(out, to_out):
            return
        # `fillPoly` fills the space between two outlines. The outer one lies around both `out` and the inner one.
        height, width = out.shape[:2]
        inner = moved(self.outline, to_out)
        left, top = np.minimum(inner.min(axis=0), 0) - 2
        right, bottom = np.maximum(inner.max(axis=0), (width, height)) + 2
        outer = box_corners(left, top, right, bottom)
        cv2.fillPoly(out, [_fixed_point(outer), _fixed_point(inner)], self.color, shift=_FRACTION_BITS)


class _Backdrop(Layer):
    """Another image, which is moved by `matrix` and shows only outside the convex `outline`."""

    def __init__(self, source: np.ndarray, matrix: np.ndarray, outline: np.ndarray) -> None:
        self.source = source
        self.matrix = matrix
        self.outline = outline

    def free_spans(self, out: np.ndarray, to_out: np.ndarray) -> np.ndarray:
        """For each row, the start and the stop of the pixels inside the outline."""
        height, width = out.shape[:2]
        return spans_inside(moved(self.outline, to_out), width, height)

    def draw(self, out: np.ndarray, to_out: np.ndarray) -> None:
        self.draw_around(self.free_spans(out, to_out), out, to_out)

    def draw_around(self, free_spans: np.ndarray, out: np.ndarray, to_out: np.ndarray) -> None:
        # The four columns are the start and stop of a row's left part, and then those of its right part.
        ends = np.zeros((len(out), 4), np.int32)
        ends[:, 1:3] = free_spans
        ends[:, 3] = out.shape[1]
        for spans in (ends[:, :2], ends[:, 2:]):
            resample_spans(self.source, to_out @ self.matrix, out, spans.copy())


class _Patch(Layer):
    """Another image, which is moved by `matrix` and shows only inside `outline`."""

    def __init__(self, source: np.ndarray, matrix: np.ndarray, outline: np.ndarray) -> None:
        self.source = source
        self.matrix = matrix
        self.outline = outline

    def draw(self, out: np.ndarray, to_out: np.ndarray) -> None:
        outline = moved(self.outline, to_out)
        x, y, width, height = cv2.boundingRect(outline)
        left, top = max(x, 0), max(y, 0)
        right, bottom = max(x + width, 0), max(y + height, 0)
        region = out[top:bottom, left:right]
        if region.size == 0:
            return
        pixels = np.empty(region.shape, out.dtype)
        resample(self.source, shift(-left, -top) @ to_out @ self.matrix, pixels)
        mask = np.zeros(region.shape[:2], np.uint8)
        cv2.fillPoly(mask, [_fixed_point(outline - (left, top))], (1,), shift=_FRACTION_BITS)
        cv2.copyTo(pixels, mask, region)


class _Tint(Layer):
    """A change of color."""

    def __init__(self, change: Callable[[np.ndarray], np.ndarray]) -> None:
        self.change = change

    def draw(self, out: np.ndarray, to_out: np.ndarray) -> None:
        out[...] = self.change(out)


class _PlacedLayer(NamedTuple):
    layer: Layer
    source_matrix: np.ndarray  # The image's matrix at the time when the layer was added.


def _draw_layers(layers: list[_PlacedLayer], matrix: np.ndarray, out: np.ndarray) -> None:
    """`matrix` moves the source to `out`."""
    for layer, source_matrix in layers:
        layer.draw(out, matrix @ inverse_of(source_matrix))


class WarpedImage(LazyArray):
    """A source image with pending steps. Each method gives a new image, and changes neither this one nor the source.

    This example resamples only 640x640 pixels, however large the page is:

        WarpedImage(page).resized(4000, 3000).cropped(100, 200, 640, 640).compute()
    """

    __slots__ = ("_layers", "_matrix", "_source", "_unpadded_box", "dtype", "height", "width")

    def __init__(self, source: np.ndarray) -> None:
        self._source = source
        self._matrix = _IDENTITY  # It moves the source's coordinates to this image's.
        self._layers: tuple[_PlacedLayer, ...] = ()
        # If the last step was `padded`, this is the (x, y, width, height) of the image inside the padding.
        self._unpadded_box: tuple[int, int, int, int] | None = None
        self.height, self.width = source.shape[:2]
        self.shape = source.shape
        self.dtype = source.dtype

    @property
    def source(self) -> np.ndarray:
        return self._source

    @property
    def matrix(self) -> np.ndarray:
        return self._matrix

    @property
    def has_moved(self) -> bool:
        """Whether a pending step moves the source's pixels. A change of color or a paste does not."""
        return not np.array_equal(self._matrix, _IDENTITY)

    def mapped(self, matrix: np.ndarray, width: int, height: int, fill: Color | None = None) -> "WarpedImage":
        """Move the image by `matrix` onto a canvas of this size.

        `fill` is the color of the canvas around the image. Leave it out only if the image covers the whole canvas,
        or if a backdrop follows.
        """
        result = WarpedImage(self._source)
        result._matrix = matrix @ self._matrix
        result._layers = self._layers
        if fill is not None:
            result._layers += (_PlacedLayer(_Frame(self.width, self.height, fill), self._matrix),)
        result.width = width
        result.height = height
        result.shape = (height, width, *self.shape[2:])
        return result

    def resized(self, width: int, height: int) -> "WarpedImage":
        return self.mapped(resize_matrix(self.width, self.height, width, height), width, height)

    def cropped(self, x: int, y: int, width: int, height: int) -> "WarpedImage":
        """The box must lie inside the image."""
        if self._is_just_the_source():
            return WarpedImage(self._source[y : y + height, x : x + width])
        return self.mapped(shift(-x, -y), width, height)

    def padded(self, x: int, y: int, width: int, height: int) -> "WarpedImage":
        """Put the image at (x, y) on a black canvas of this size."""
        result = self.mapped(shift(x, y), width, height, BLACK)
        result._unpadded_box = (x, y, self.width, self.height)
        return result

    def patched(self, source: np.ndarray, matrix: np.ndarray, outline: np.ndarray) -> "WarpedImage":
        """Move the image `source` by `matrix`, and paste the part of it that then lies inside `outline`."""
        return self._with_layer(_Patch(source, matrix, outline))

    def with_backdrop(self, source: np.ndarray, matrix: np.ndarray, outline: np.ndarray) -> "WarpedImage":
        """Move the image `source` by `matrix`, and show the part of it that then lies outside the convex `outline`."""
        return self._with_layer(_Backdrop(source, matrix, outline))

    def tinted(self, change: Callable[[np.ndarray], np.ndarray]) -> "WarpedImage":
        """Change the colors. `change` runs after the resampling, so it must treat each pixel by itself."""
        return self._with_layer(_Tint(change))

    def _with_layer(self, layer: Layer) -> "WarpedImage":
        result = self.mapped(_IDENTITY, self.width, self.height)
        result._layers += (_PlacedLayer(layer, self._matrix),)
        return result

    def with_upright_source(self) -> "WarpedImage":
        """The same image, such that each upright box in it comes from an upright box of its source."""
        is_turned_or_slanted = self._matrix[0, 1] or self._matrix[1, 0] or self._matrix[2, :2].any()
        has_other_pixels = not all(isinstance(layer, _Tint) for layer, _ in self._layers)
        return WarpedImage(self.compute()) if is_turned_or_slanted or has_other_pixels else self

    def with_source(self, source: np.ndarray) -> "WarpedImage":
        """The same pending steps, for another source of the same shape."""
        result = self.mapped(_IDENTITY, self.width, self.height)
        result._source = source
        return result

    def _is_just_the_source(self) -> bool:
        return self._matrix is _IDENTITY and not self._layers

    def source_if_only_resized(self) -> np.ndarray | None:
        """The source, if the pending steps together are no more than a resize. Otherwise None."""
        if not self._layers and is_resize(self._source, self._matrix, self.width, self.height):
            return self._source
        return None

    def compute(self) -> np.ndarray:
        return self._source if self._is_just_the_source() else super().compute()

    def write(self, out: np.ndarray) -> None:
        matrix = self._matrix
        layers = list(self._layers)
        if self._unpadded_box:
            # Padding needs no resampling. We write it now, and go on with the box inside it.
            x, y, width, height = self._unpadded_box
            out[:y] = 0
            out[y + height :] = 0
            out[y : y + height, :x] = 0
            out[y : y + height, x + width :] = 0
            out = out[y : y + height, x : x + width]
            matrix = shift(-x, -y) @ matrix
            layers.pop()  # This is the frame that `padded` added.
        border = self._take_border(layers, matrix, out)
        backdrops = [number for number, (layer, _) in enumerate(layers) if isinstance(layer, _Backdrop)]
        if backdrops and border is None:
            self._write_with_backdrop(layers[: backdrops[0]], layers[backdrops[0]], matrix, out)
            layers = layers[backdrops[0] + 1 :]
        else:
            resample(self._source, matrix, out, border)
        _draw_layers(layers, matrix, out)

    def _write_with_backdrop(
        self, earlier_layers: list[_PlacedLayer], backdrop: _PlacedLayer, matrix: np.ndarray, out: np.ndarray
    ) -> None:
        """What the backdrop will hide needs no resampling, and no earlier layer."""
        assert isinstance(backdrop.layer, _Backdrop)
        to_out = matrix @ inverse_of(backdrop.source_matrix)
        spans = backdrop.layer.free_spans(out, to_out)
        resample_spans(self._source, matrix, out, spans)
        rows = np.flatnonzero(spans[:, 1] > spans[:, 0])
        if len(rows):
            top, bottom = rows[0], rows[-1] + 1
            left, right = spans[rows, 0].min(), spans[rows, 1].max()
            _draw_layers(earlier_layers, shift(-left, -top) @ matrix, out[top:bottom, left:right])
        backdrop.layer.draw_around(spans, out, to_out)

    def _take_border(self, layers: list[_PlacedLayer], matrix: np.ndarray, out: np.ndarray) -> Color | None:
        """If the resampling can draw a frame as its border, remove that frame from `layers` and give its color.

        That works for a frame around the whole source, if no layer but a patch comes before it.
        """
        for number, (layer, source_matrix) in enumerate(layers):
            if isinstance(layer, _Patch):
                continue
            if not isinstance(layer, _Frame):
                return None
            to_out = matrix @ inverse_of(source_matrix)
            if not (layer.shows_in(out, to_out) and layer.surrounds_exactly(self._source, source_matrix)):
                return None
            del layers[number]
            return layer.color
        return None
