"""The batch size and the image shape of each step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppdata.base.shuffle import permute


class Scale(NamedTuple):
    """One kind of batch."""

    size: int  # the number of samples
    shape: tuple[int, int] | None = None  # (height, width) of the images; with None, the operators decide it


class Schedule:
    """Gives each step a scale. A *cycle* uses every scale once, and each cycle has a new random order.

    With the scales A, B and C, the first six steps may be B A C, C B A. Plain batches have only one scale.
    """

    def __init__(self, scales: Sequence[Scale]) -> None:
        self.scales = list(scales)
        self.samples_per_cycle = sum(scale.size for scale in scales)

    def scale_and_uses(self, step: int, key: int) -> tuple[int, list[int]]:
        """The number of the step's scale, and how often the steps before it have used each scale."""
        scale_count = len(self.scales)
        cycle, step_in_cycle = divmod(step, scale_count)
        cycle_so_far = permute(np.arange(step_in_cycle + 1), scale_count, key + cycle).tolist()
        uses = [cycle] * scale_count
        for number in cycle_so_far[:-1]:
            uses[number] += 1
        return cycle_so_far[-1], uses

    def scale_and_start(self, step: int, key: int) -> tuple[Scale, int]:
        """The step's scale, and how many samples the steps before it have taken."""
        if len(self.scales) == 1:
            return self.scales[0], step * self.samples_per_cycle
        number, uses = self.scale_and_uses(step, key)
        start = sum(count * scale.size for count, scale in zip(uses, self.scales, strict=True))
        return self.scales[number], start
