"""The one-pass resize is used only where it gives the pixels of the installed OpenCV."""

import platform

import cv2
import numpy as np
import pytest

from ppdata.pixels.kernels.resize_check import can_resize, kernel_matches_opencv
from ppdata.pixels.lazy.arrays import NormalizedImage
from tests.helpers import noise

REAL_RESIZE = cv2.resize


@pytest.fixture(autouse=True)
def fresh_check():
    kernel_matches_opencv.cache_clear()
    yield
    kernel_matches_opencv.cache_clear()


def resize_with_floats(image, size):
    return REAL_RESIZE(image.astype(np.float32), size).round().astype(np.uint8)


def differ_for_gray(image, size):
    is_gray = image.shape[2] == 1
    return resize_with_floats(image, size) if is_gray else REAL_RESIZE(image, size)


def differ_when_doubling(image, size):
    is_doubling = size == (2 * image.shape[1], 2 * image.shape[0])
    return resize_with_floats(image, size) if is_doubling else REAL_RESIZE(image, size)


@pytest.mark.parametrize("other_resize", [resize_with_floats, differ_for_gray, differ_when_doubling])
def test_an_opencv_that_rounds_otherwise_does_the_resize_itself(monkeypatch, other_resize):
    image = noise(20, 50)[..., :1]
    expected = other_resize(image, (100, 40))
    assert not np.array_equal(expected, REAL_RESIZE(image, (100, 40)))
    monkeypatch.setattr(cv2, "resize", other_resize)
    resized = NormalizedImage(image, np.array([[1], [0]], np.float32), extent=(40, 100)).compute()
    assert np.array_equal(resized[0], expected)


def test_the_kernel_is_never_used_on_arm(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert not can_resize(noise(20, 50), 100)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the kernel copies OpenCV's x86 arithmetic")
def test_the_kernel_is_used_with_an_ordinary_opencv_on_x86():
    assert can_resize(noise(20, 50), 100)
