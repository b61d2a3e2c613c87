"""Two steps of `RecAug`, for HxWx3 uint8 images. OpenCV has both, but it needs several times as long for a text line.

Both kernels treat the image as one long row of values. A word's rows are too short to vectorize one by one.
"""

import numpy as np
from numba import boolean, uint8

from ppdata.base.jit import helper, kernel, reads

_CHANNELS = 3
_BLUR_RADIUS = 2
# A Gaussian with a standard deviation of 1, in OpenCV's whole numbers. The five weights add up to 256.
_CENTER_WEIGHT = 104
_NEAR_WEIGHT = 62
_FAR_WEIGHT = 14

_HUES_PER_SECTOR = np.float32(30)  # OpenCV's 180 hues have six sectors: red to yellow, yellow to green, and so on.
_MAX_LEVEL = np.float32(255)
_ZERO = np.float32(0)
_ONE = np.float32(1)


@helper
def _mirrored(position: int, length: int) -> int:
    """The pixel that stands in for one outside the image. The row a, b, c continues as c, b, a, b, c, b, a."""
    period = max(1, 2 * (length - 1))
    position = abs(position) % period
    return min(position, period - position)


@helper
def _weigh_five(values: np.ndarray, start: int, step: int) -> int:
    # With an unsigned index, Numba does not check whether it is negative. That check would prevent vectorizing.
    far = values[np.uint64(start)] + values[np.uint64(start + 4 * step)]
    near = values[np.uint64(start + step)] + values[np.uint64(start + 3 * step)]
    center = values[np.uint64(start + 2 * step)]
    return _FAR_WEIGHT * np.int64(far) + _NEAR_WEIGHT * np.int64(near) + _CENTER_WEIGHT * np.int64(center)


@kernel(reads(uint8, 3))
def blur(image: np.ndarray) -> np.ndarray:
    """Give exactly the pixels of `cv2.GaussianBlur(image, (5, 5), 1)`."""
    height, width, _ = image.shape
    row_length = width * _CHANNELS
    values = image.ravel()

    # First blur along the rows. The result has two more rows above and below, for the second pass.
    margin = _BLUR_RADIUS * row_length
    across = np.empty(len(values) + 2 * margin, np.uint16)
    first_center = margin + _BLUR_RADIUS * _CHANNELS
    for start in range(len(values) - 2 * _BLUR_RADIUS * _CHANNELS):
        across[np.uint64(first_center + start)] = _weigh_five(values, start, _CHANNELS)

    # Near the left and right edges, that loop has mixed in pixels of another row.
    for x in range(width):
        if _BLUR_RADIUS <= x < width - _BLUR_RADIUS:
            continue
        far_left = _mirrored(x - 2, width)
        left = _mirrored(x - 1, width)
        right = _mirrored(x + 1, width)
        far_right = _mirrored(x + 2, width)
        for y in range(height):
            for channel in range(_CHANNELS):
                total = _CENTER_WEIGHT * image[y, x, channel]
                total += _NEAR_WEIGHT * image[y, left, channel] + _NEAR_WEIGHT * image[y, right, channel]
                total += _FAR_WEIGHT * image[y, far_left, channel] + _FAR_WEIGHT * image[y, far_right, channel]
                across[margin + y * row_length + x * _CHANNELS + channel] = total

    for y in (-2, -1, height, height + 1):
        source = margin + _mirrored(y, height) * row_length
        target = margin + y * row_length
        for index in range(row_length):
            across[np.uint64(target + index)] = across[np.uint64(source + index)]

    result = np.empty(image.shape, np.uint8)
    out = result.ravel()
    for index in range(len(out)):
        # Each pass has multiplied by 256. This divides by 256 * 256, and rounds.
        out[index] = np.uint32(_weigh_five(across, index, row_length) + (1 << 15)) >> 16
    return result


@helper
def _channel_from_hsv(hue: np.float32, own_hue: int, value: np.float32, spread: np.float32) -> np.int32:
    """Hues are in sectors here, from -1 to 5.

    A channel is at `value` within one sector of its own hue, and is lower by `spread` beyond two sectors.
    """
    distance = abs(hue - np.float32(own_hue))
    distance_on_circle = min(distance, np.float32(6) - distance)
    share = min(max(distance_on_circle - _ONE, _ZERO), _ONE)
    return np.int32(value - spread * share)


@kernel(reads(uint8, 3), boolean)
def convert_to_hsv_and_back(image: np.ndarray, darken: bool) -> np.ndarray:
    """Round the hue to one of 180 steps and the saturation to one of 256, as OpenCV's 8-bit HSV does.

    With `darken`, the value is lowered by 1. The channels are rounded down, as OpenCV does for most pixels.
    """
    result = np.empty(image.shape, np.uint8)
    values = image.ravel()
    out = result.ravel()
    darkening = _ONE if darken else _ZERO
    for pixel in range(len(values) // _CHANNELS):
        blue = np.float32(values[3 * pixel])
        green = np.float32(values[3 * pixel + 1])
        red = np.float32(values[3 * pixel + 2])
        value = max(blue, green, red)
        spread = value - min(blue, green, red)

        # Red, green and blue are at the sectors 0, 2 and 4. The hue is within one sector of the highest channel.
        if value == red:
            hue_times_spread = green - blue
        elif value == green:
            hue_times_spread = np.float32(2) * spread + blue - red
        else:
            hue_times_spread = np.float32(4) * spread + red - green
        hue_step = np.rint(_HUES_PER_SECTOR * hue_times_spread / max(spread, _ONE))
        saturation_step = np.rint(_MAX_LEVEL * spread / max(value, _ONE))

        hue = hue_step * (_ONE / _HUES_PER_SECTOR)
        new_value = max(value - darkening, _ZERO)
        new_spread = new_value * saturation_step * (_ONE / _MAX_LEVEL)
        out[3 * pixel] = _channel_from_hsv(hue, 4, new_value, new_spread)
        out[3 * pixel + 1] = _channel_from_hsv(hue, 2, new_value, new_spread)
        out[3 * pixel + 2] = _channel_from_hsv(hue, 0, new_value, new_spread)
    return result
