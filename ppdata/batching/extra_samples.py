"""Where a batch gets the extra samples for `RecConAug` and `CopyPaste`.

`CopyPaste` takes them from the batch itself, since those pages are decoded anyway. `RecConAug` must not do that. The
batch would have only half as many different words, and a recognizer then learns measurably more slowly.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from random import Random
from typing import Any, cast

import numpy as np

from ppdata.base.errors import BadSample
from ppdata.base.samples import FinishedSample, Sample
from ppdata.datasets.base import Dataset

# With fewer samples, the pages of a batch would mostly be made of each other.
MIN_SAMPLES_TO_DRAW_FROM = 4
_TRIES = 4

# Takes the index of the sample that asks, the epoch, and that sample's random numbers.
DrawExtraSample = Callable[[int, int, Random], Sample | None]


class PlannedExtraSamples:
    """Other samples of the dataset, which were chosen together with the batch. So their reads can start early.

    They are handed out in turn, and each is decoded only when its turn comes. After the last one, they are used again.
    """

    def __init__(
        self,
        dataset: Dataset,
        indices: list[int],
        run_head: Callable[[int], FinishedSample],
        draw_from_dataset: DrawExtraSample,
    ) -> None:
        """`run_head` gets a place in `indices`, and gives that sample after the chain's head."""
        self._indices = indices
        self._run_head = run_head
        self._draw_from_dataset = draw_from_dataset
        self._protects_samples = dataset.has_user_code
        self._samples: list[Sample | None] = []  # None stands for a bad sample
        self._turn = 0

    def draw(self, own_index: int, epoch: int, rng: Random) -> Sample | None:
        for _ in range(_TRIES):
            row = self._turn % len(self._indices)
            self._turn += 1
            if row == len(self._samples):
                self._samples.append(self._make(row))
            sample = self._samples[row]
            if sample is not None and self._indices[row] != own_index:
                return sample
        return self._draw_from_dataset(own_index, epoch, rng)

    def _make(self, row: int) -> Sample | None:
        try:
            sample: Any = self._run_head(row)
        except BadSample:  # It is reported when a batch holds it.
            return None
        return _protected_copy(sample) if self._protects_samples else sample  # type: ignore[return-value]


class ExtraSamplesOfBatch:
    """The batch's own samples."""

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
