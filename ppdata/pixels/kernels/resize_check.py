"""Decide whether `resize_into` may take the place of `cv2.resize`.

`resize_into` copies the arithmetic of OpenCV's own x86 code. But OpenCV may hand a resize to another library, such as
Carotene or KleidiCV on ARM, or IPP on x86, and those round in other ways. An `Eval` batch must have the pixels that
PaddleOCR gets from the same OpenCV. So we use the kernel only on x86, and only after it has passed a test there.
"""

import platform
from functools import cache

import cv2
import numpy as np

from ppdata.pixels.kernels.resize import LANES, LOAD_BYTES, resize_into

_X86_MACHINES = ("x86_64", "amd64")
_CHANNEL_COUNTS = (1, 3)  # When OpenCV halves an image with 2 channels, it rounds in another way.

_TEST_HEIGHT = 36
_TEST_WIDTH = 96
# The heights and widths to resize to. Libraries have special code for simple factors, so those are tested too.
_TEST_SIZES = (
    (48, 131),
    (23, 50),
    (32, 320),
    (_TEST_HEIGHT * 2, _TEST_WIDTH * 2),
    (_TEST_HEIGHT * 4, _TEST_WIDTH * 4),
    (_TEST_HEIGHT // 2, _TEST_WIDTH // 2),
    (_TEST_HEIGHT // 3, _TEST_WIDTH // 3),
)


def can_resize(image: np.ndarray, out_width: int) -> bool:
    """Whether `resize_into` can write this HWC image to rows of `out_width`, with the pixels of `cv2.resize`."""
    _, width, channels = image.shape
    return (
        image.dtype.char == "B"  # This means uint8, and is quicker than comparing dtypes.
        and channels in _CHANNEL_COUNTS
        and width * channels >= LOAD_BYTES
        and out_width >= LANES
        and kernel_matches_opencv()
    )


@cache
def kernel_matches_opencv() -> bool:
    """Resize noise in both ways, and compare. This takes about a millisecond, once in each process."""
    if platform.machine().lower() not in _X86_MACHINES:
        return False
    rng = np.random.default_rng(0)
    for channels in _CHANNEL_COUNTS:
        image = rng.integers(0, 256, (_TEST_HEIGHT, _TEST_WIDTH, channels), np.uint8)
        if not all(_gives_same_pixels(image, height, width) for height, width in _TEST_SIZES):
            return False
    return True


def _gives_same_pixels(image: np.ndarray, height: int, width: int) -> bool:
    channels = image.shape[2]
    unchanged_levels = np.array([[1] * channels, [0] * channels], np.float32)
    by_kernel = np.empty((channels, height, width), np.float32)
    resize_into(image, height, width, unchanged_levels, 0.0, by_kernel)
    by_opencv = cv2.resize(image, (width, height)).reshape(height, width, channels)
    return np.array_equal(by_kernel, by_opencv.transpose(2, 0, 1))
