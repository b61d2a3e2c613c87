"""Extra samples for `RecConAug` and `CopyPaste`, taken from the same batch. Its images are decoded anyway."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from random import Random
from typing import cast

import numpy as np

from ppdata.base.samples import FinishedSample, Sample
from ppdata.datasets.base import Dataset

# With fewer samples, the lines of a batch would mostly be made of each other.
MIN_SAMPLES_TO_DRAW_FROM = 4
_TRIES = 4

# Takes the index of the sample that asks, the epoch, and that sample's random numbers.
DrawExtraSample = Callable[[int, int, Random], Sample | None]


class ExtraSamplesOfBatch:
    def __init__(
        self, dataset: Dataset, samples: list[tuple[int, FinishedSample]], draw_from_dataset: DrawExtraSample
    ) -> None:
        """`samples` are the batch's good samples after the chain's head, each with its index."""
        self._draw_from_dataset = draw_from_dataset
        # Our operators only replace a sample's values, so a copy of the dict is enough. A user's may write into them.
        copy = _protected_copy if dataset.has_user_code else dict
        self._samples = [(index, cast("Sample", copy(sample))) for index, sample in samples if isinstance(sample, dict)]

    def draw(self, own_index: int, epoch: int, rng: Random) -> Sample | None:
        if len(self._samples) >= MIN_SAMPLES_TO_DRAW_FROM:
            for _ in range(_TRIES):
                index, sample = self._samples[int(rng.random() * len(self._samples))]
                if index != own_index:
                    return sample
        return self._draw_from_dataset(own_index, epoch, rng)


def _protected_copy(sample: Mapping[str, object]) -> dict[str, object]:
    """Copying a page would be slow, so arrays are shared and made read-only.

    A plain operator then gets its own copy of an array, but only if it reads that array.
    """
    copy: dict[str, object] = {}
    for key, value in sample.items():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
            copy[key] = value
        else:
            copy[key] = deepcopy(value)
    return copy
