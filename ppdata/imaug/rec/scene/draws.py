"""The random numbers that the warps and the deteriorations use."""

from random import Random


def pick_around_zero(limit: float, rng: Random) -> float:
    """A number between -limit and limit, which is usually near 0."""
    # The median of 7 uniform numbers has the distribution Beta(4, 4), which PaddleOCR uses.
    numbers = sorted([rng.random() for _ in range(7)])
    median = numbers[3]
    return (median - 0.5) * 2 * limit


def pick_mostly_small(limit: float, rng: Random) -> int:
    """A whole number from 0 up to the limit, which is usually small."""
    share = 1 - rng.random() ** 0.25  # This has the distribution Beta(1, 4), which PaddleOCR uses.
    return int(share * limit)


def pick_interpolation(rng: Random) -> int:
    """One of OpenCV's constants for nearest, linear, cubic and area, which are 0 to 3."""
    return rng.getrandbits(2)
