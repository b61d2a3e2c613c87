"""Control points for the three text-line warps of "Learn to Augment" (Luo et al., 2020), with PaddleOCR's ranges."""

from collections.abc import Callable

from ppdata.pixels.kernels.mls import ControlPoints

# Gives a float in [0, 1). Scaling and truncating it is several times faster than `randrange`.
Uniform = Callable[[], float]


def _corners(width: int, height: int) -> list[complex]:
    return [0j, complex(width, 0), complex(width, height), complex(0, height)]


def _cuts(width: int, uniform: Uniform) -> range:
    """Where the line divides into 3 to 6 segments."""
    segments = 3 + int(uniform() * 4)
    length = width // segments
    return range(length, length * segments, length)


def distort(width: int, height: int, uniform: Uniform) -> ControlPoints:
    """The corners move inwards, and both ends of each cut move any way."""
    cuts = _cuts(width, uniform)
    reach = cuts.step // 3
    origins = _corners(width, height)
    moved = [
        corner + complex(x_sign * int(uniform() * reach), y_sign * int(uniform() * reach))
        for corner, x_sign, y_sign in zip(origins, (1, -1, -1, 1), (1, 1, -1, -1), strict=True)
    ]
    ends = [complex(x, y) for x in cuts for y in (0, height)]
    center = complex(reach / 2, reach / 2)
    moved += [end + complex(int(uniform() * reach), int(uniform() * reach)) - center for end in ends]
    return origins + ends, moved


def stretch(width: int, height: int, uniform: Uniform) -> ControlPoints:
    """Each cut slides along the line."""
    cuts = _cuts(width, uniform)
    reach = cuts.step * 4 // 5
    origins, moved = _corners(width, height), _corners(width, height)
    for x in cuts:
        new_x = x + int(uniform() * reach) - reach / 2
        origins += complex(x, 0), complex(x, height)
        moved += complex(new_x, 0), complex(new_x, height)
    return origins, moved


def tilt(width: int, height: int, uniform: Uniform) -> ControlPoints:
    """The corners move up or down, towards the middle."""
    origins = _corners(width, height)
    reach = height // 2
    inwards = (1j, 1j, -1j, -1j)
    return origins, [corner + way * int(uniform() * reach) for corner, way in zip(origins, inwards, strict=True)]
