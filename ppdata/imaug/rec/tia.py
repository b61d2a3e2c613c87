"""The three warps of "Learn to Augment" (Luo et al., 2020), with PaddleOCR's ranges. PaddleOCR calls them TIA.

Each function draws the control points of one warp: a list of points in the image, and a list of where they move to.
A point is a complex number, with x as its real part and y as its imaginary part.
"""

from collections.abc import Callable

from ppdata.pixels.kernels.mls import ControlPoints

# Gives a random float that is at least 0 and below 1. `int(uniform() * n)` is several times faster than `randrange(n)`.
Uniform = Callable[[], float]

_MIN_SEGMENTS = 3
_MAX_SEGMENTS = 6
_SEGMENT_CHOICES = _MAX_SEGMENTS - _MIN_SEGMENTS + 1
# For each corner, in the order of `_corners`, the signs of x and y that lead into the image.
INWARD_SIGNS = ((1, 1), (-1, 1), (-1, -1), (1, -1))


def _corners(width: int, height: int) -> list[complex]:
    """The corners in clockwise order, from the top left."""
    return [0j, complex(width, 0), complex(width, height), complex(0, height)]


def _pick_cuts(width: int, uniform: Uniform) -> range:
    """Cut the line into 3 to 6 equal segments, and return the x of each cut. The range's step is a segment's width."""
    segment_count = _MIN_SEGMENTS + int(uniform() * _SEGMENT_CHOICES)
    segment_width = width // segment_count
    return range(segment_width, segment_width * segment_count, segment_width)


def distort(width: int, height: int, uniform: Uniform) -> ControlPoints:
    """Move the corners inward, and move the top and the bottom of each cut in any direction."""
    cuts = _pick_cuts(width, uniform)
    shift_range = cuts.step // 3
    origins = _corners(width, height)
    targets = []
    for corner, (x_sign, y_sign) in zip(origins, INWARD_SIGNS, strict=True):
        x_shift = x_sign * int(uniform() * shift_range)
        y_shift = y_sign * int(uniform() * shift_range)
        targets.append(corner + complex(x_shift, y_shift))
    half_range = shift_range / 2
    for x in cuts:
        for y in (0, height):
            x_shift = int(uniform() * shift_range)
            y_shift = int(uniform() * shift_range)
            origins.append(complex(x, y))
            targets.append(complex(x + x_shift - half_range, y + y_shift - half_range))
    return origins, targets


def stretch(width: int, height: int, uniform: Uniform) -> ControlPoints:
    """Move each cut to the left or to the right, so that some segments get wider and others narrower."""
    cuts = _pick_cuts(width, uniform)
    shift_range = cuts.step * 4 // 5
    origins = _corners(width, height)
    targets = _corners(width, height)
    for x in cuts:
        new_x = x + int(uniform() * shift_range) - shift_range / 2
        origins += [complex(x, 0), complex(x, height)]
        targets += [complex(new_x, 0), complex(new_x, height)]
    return origins, targets


def tilt(width: int, height: int, uniform: Uniform) -> ControlPoints:
    """Move the top corners down and the bottom corners up, each by less than half of the height."""
    shift_range = height // 2
    origins = _corners(width, height)
    targets = []
    for corner, (_, y_sign) in zip(origins, INWARD_SIGNS, strict=True):
        y_shift = y_sign * int(uniform() * shift_range)
        targets.append(corner + complex(0, y_shift))
    return origins, targets
