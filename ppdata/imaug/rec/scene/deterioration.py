"""Random changes that lower an image's quality. The image keeps its size."""

import math
from random import Random

import cv2
import numpy as np

from ppdata.imaug.rec.scene.draws import pick_interpolation, pick_mostly_small
from ppdata.pixels.kernels.noise import add_gaussian, add_poisson

_MAX_GAUSSIAN_VARIANCE = 20
_MAX_POISSON_MEAN = 20
_MAX_MOTION_LENGTH = 6  # in pixels

# To lower the resolution, PaddleOCR stretches the image to this size, and then halves it up to four times.
_STRETCHED_WIDTH = 512
_STRETCHED_HEIGHT = 128
_MAX_HALVINGS = 4
# A cubic stretch adds no blur, but the other interpolations do. So we blur less for cubic, by this variance.
_CUBIC_VARIANCE_SAVED = 0.12

_MIN_GAUSSIAN_BLUR_VARIANCE = 0.5  # Below this, a Gaussian kernel is too narrow for the pixels, and blurs too little.
_BLUR_RADIUS_IN_DEVIATIONS = 2.7


def gaussian_noise(image: np.ndarray, rng: Random) -> np.ndarray:
    variance = max(1, pick_mostly_small(_MAX_GAUSSIAN_VARIANCE, rng))
    deviation = variance**0.5
    return add_gaussian(image, deviation, rng.getrandbits(32))


def poisson_noise(image: np.ndarray, rng: Random) -> np.ndarray:
    mean = max(1, pick_mostly_small(_MAX_POISSON_MEAN, rng))
    return add_poisson(image, mean, rng.getrandbits(32))


def motion_blur(image: np.ndarray, rng: Random) -> np.ndarray:
    """Blur along a short line that has a random direction."""
    length = pick_mostly_small(_MAX_MOTION_LENGTH, rng)
    if length < 2:
        return image
    middle = length // 2
    horizontal_kernel = np.zeros((length, length))
    horizontal_kernel[middle] = 1 / length
    rotation = cv2.getRotationMatrix2D((middle, middle), rng.uniform(-90, 90), 1)
    kernel = cv2.warpAffine(horizontal_kernel, rotation, (length, length))
    return cv2.filter2D(image, -1, kernel)


def lower_resolution(image: np.ndarray, rng: Random) -> np.ndarray:
    """Shrink the image, and enlarge it again.

    PaddleOCR stretches it to 512x128, halves it a few times with `cv2.pyrDown`, and resizes it back. We get nearly the
    same result without that large image: we blur the original as much, and take the small image directly from it.
    """
    halvings = round(rng.uniform(0, _MAX_HALVINGS))
    if halvings == 0:
        return image
    height, width, _ = image.shape
    shrink_factor = 2**halvings
    # This is the size of one pixel of the stretched image, measured in pixels of the original.
    pixel_width = width / _STRETCHED_WIDTH
    pixel_height = height / _STRETCHED_HEIGHT

    # Each halving blurs with a variance of one pixel at its own scale. In the stretched image, that is 1 + 4 + 16 ...
    stretched_variance = (shrink_factor * shrink_factor - 1) / 3
    x_variance = stretched_variance * pixel_width * pixel_width
    y_variance = stretched_variance * pixel_height * pixel_height
    if pick_interpolation(rng) == cv2.INTER_CUBIC:
        x_variance -= _CUBIC_VARIANCE_SAVED
        y_variance -= _CUBIC_VARIANCE_SAVED
    blurred = cv2.sepFilter2D(image, -1, _blur_kernel(x_variance), _blur_kernel(y_variance))

    small_size = (_STRETCHED_WIDTH // shrink_factor, _STRETCHED_HEIGHT // shrink_factor)
    small_to_original = np.array(
        [
            [pixel_width * shrink_factor, 0, (pixel_width - 1) / 2],
            [0, pixel_height * shrink_factor, (pixel_height - 1) / 2],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    small = cv2.warpAffine(blurred, small_to_original, small_size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(small, (width, height), interpolation=pick_interpolation(rng))


def _blur_kernel(variance: float) -> np.ndarray:
    """A kernel for one axis. A negative variance gives a kernel that sharpens."""
    if variance < _MIN_GAUSSIAN_BLUR_VARIANCE:
        return np.array([variance / 2, 1 - variance, variance / 2], np.float32)
    deviation = variance**0.5
    radius = math.ceil(_BLUR_RADIUS_IN_DEVIATIONS * deviation)
    return cv2.getGaussianKernel(2 * radius + 1, deviation, cv2.CV_32F)
