"""The kernels that warp, beside OpenCV and beside exact arithmetic."""

import cv2
import numpy as np
import pytest

from ppdata.pixels.kernels.bilinear import can_warp, remap, warp_into
from ppdata.pixels.kernels.polygons import spans_inside
from ppdata.pixels.lazy.resampling import resample_spans, warp_linearly


def noise(height, width):
    return np.random.default_rng(height * width).integers(0, 256, (height, width, 3), np.uint8)


def exact_levels(image, xs, ys):
    height, width, _ = image.shape
    xs, ys = xs.clip(0, width - 1), ys.clip(0, height - 1)
    left, top = np.minimum(xs.astype(int), width - 2), np.minimum(ys.astype(int), height - 2)
    across, down = (xs - left)[..., None], (ys - top)[..., None]
    upper = image[top, left] * (1 - across) + image[top, left + 1] * across
    lower = image[top + 1, left] * (1 - across) + image[top + 1, left + 1] * across
    return upper * (1 - down) + lower * down


@pytest.mark.parametrize("width", [16, 17, 511, 513, 530, 1100])
@pytest.mark.parametrize("border", [None, (250, 0, 99)])
def test_a_warp_is_within_a_level_and_stays_inside_its_box(width, border):
    source = noise(60, 300)[5:50, 7:290]
    inverse = np.array([[0.3, 0.2, -4.3], [-0.01, 1.9, -3.2], [1e-5, 1e-3, 1]])
    canvas = np.full((34, width + 6, 3), 7, np.uint8)
    out = canvas[2:-2, 3:-3]
    assert can_warp(source)
    assert can_warp(out)
    warp_into(source, inverse, out, border)

    rows, columns = np.indices(out.shape[:2])
    xs, ys, divisors = np.tensordot(inverse, [columns, rows, np.ones_like(rows)], 1)
    framed = cv2.copyMakeBorder(
        source, 1, 1, 1, 1, cv2.BORDER_CONSTANT if border else cv2.BORDER_REPLICATE, None, border
    )
    assert np.abs(out - exact_levels(framed, xs / divisors + 1, ys / divisors + 1)).max() < 1.1
    out[...] = 7
    assert (canvas == 7).all()


def test_a_shift_by_whole_pixels_changes_no_level():
    source = noise(40, 50)
    out = np.empty((30, 40, 3), np.uint8)
    warp_into(source, np.array([[1.0, 0, 10], [0, 1, 10], [0, 0, 1]]), out, (0, 0, 0))
    assert np.array_equal(out, source[10:, 10:])


@pytest.mark.parametrize("place", [np.nan, np.inf, -np.inf, 1e30])
def test_an_impossible_place_gets_an_edge_pixel(place):
    source = noise(2, 2)
    result = remap(source, np.full((2, 3, 3), place, np.float32))
    assert result[1, 1].tolist() == (source[1, 1] if place > 0 else source[0, 0]).tolist()


@pytest.mark.parametrize(
    "image",
    [noise(9, 20)[::-1], noise(9, 40)[:, ::2], noise(9, 20)[..., ::-1], noise(1, 20), noise(9, 15), noise(9, 20) / 1],
)
def test_the_kernel_is_not_used_for_other_layouts(image):
    assert not can_warp(image)


@pytest.mark.parametrize("channels", [1, 3])
def test_spans_get_the_pixels_of_a_whole_warp_and_nothing_else_is_written(channels):
    source = noise(60, 700)[..., :channels].copy()
    matrix = np.array([[1.1, 0.02, -4.3], [0.01, 0.9, -3.2], [0, 0, 1]])
    # Some are shorter than a vector of 16 pixels, and some cross the end of a run of 512.
    spans = np.array([[0, 0], [0, 1], [3, 18], [3, 19], [500, 515], [511, 513], [0, 600], [599, 600], [9, 2]], np.int32)
    whole = np.empty((len(spans), 600, channels), np.uint8)
    warp_linearly(source, matrix, whole, None)
    expected = np.full_like(whole, 7)
    is_written = np.zeros(whole.shape, bool)
    for row, (start, stop) in enumerate(spans):
        expected[row, start:stop] = whole[row, start:stop]
        is_written[row, start:stop] = True

    out = np.full_like(whole, 7)
    resample_spans(source, matrix, out, spans)
    assert (out[~is_written] == 7).all()
    assert np.abs(out.astype(int) - expected).max() <= 2


@pytest.mark.parametrize("angle", [0, 7, 45, 90, 200])
@pytest.mark.parametrize("winding", [1, -1])
def test_the_spans_of_an_outline_hold_the_pixels_inside_it(angle, winding):
    outline = cv2.boxPoints(((30.3, 12.6), (70, 21), angle))[::winding].copy()
    spans = spans_inside(outline, 50, 40)
    for y, (start, stop) in enumerate(spans):
        for x in range(50):
            distance = cv2.pointPolygonTest(outline, (x, y), True)
            assert (start <= x < stop) == (distance > 0) or abs(distance) < 0.01
