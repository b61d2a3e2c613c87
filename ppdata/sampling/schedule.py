"""The size and shape of each step's batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppdata.base.shuffle import permute


class Scale(NamedTuple):
    size: int
    shape: tuple[int, int] | None = None  # (height, width); None leaves it to the operators


class Schedule:
    """Goes round the scales, each cycle in a new order. Plain batches are the case of one scale."""

    def __init__(self, scales: Sequence[Scale]) -> None:
        self.scales = list(scales)
        self.samples_per_cycle = sum(scale.size for scale in scales)

    def at(self, step: int, key: int) -> tuple[int, list[int]]:
        """The number of the step's scale, and how many steps before it had each scale."""
        count = len(self.scales)
        cycle, place = divmod(step, count)
        *earlier, current = permute(np.arange(place + 1), count, key + cycle).tolist()
        return current, [cycle + (number in earlier) for number in range(count)]

    def span(self, step: int, key: int) -> tuple[Scale, int]:
        """The step's scale, and how many samples the steps before it took."""
        if len(self.scales) == 1:
            return self.scales[0], step * self.samples_per_cycle
        current, uses = self.at(step, key)
        return self.scales[current], sum(used * scale.size for used, scale in zip(uses, self.scales, strict=True))
