"""Measuring the samples of a dataset, and choosing from their sizes which of them share a batch."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.report import Failure, describe_most_common_reason
from ppdata.datasets.base import Dataset
from ppdata.datasets.measuring import measure_image, measure_label
from ppdata.sampling.grouped import Grouping, SameShape, WithinBudget
from ppdata.sampling.plan import PlanSettings
from ppdata.sampling.samplers import PixelBudgetSampler

NO_LIMIT = 1 << 62


class Grouper:
    """Makes the groupings of one dataset. Each public method is one way to cut the samples `indices` into batches."""

    def __init__(
        self, dataset: Dataset, dataset_number: int, settings: PlanSettings, batch_size: int, max_bad_ratio: float
    ) -> None:
        self._dataset = dataset
        self._dataset_number = dataset_number
        self._settings = settings
        self._world_size = settings.first_world_size
        self._batch_size = batch_size
        self._max_bad_ratio = max_bad_ratio
        self.excluded: list[Failure] = []  # the samples that are in no grouping

    def by_listed_size(self, indices: np.ndarray) -> Grouping:
        """For a format that lists the size of each image, and has a batch size of its own."""
        dataset = self._dataset
        assert dataset.listed_batching is not None
        batch_size, full_batches_only = dataset.listed_batching
        size_by_index = {}
        for index in indices.tolist():
            source, index_in_source = dataset.records.source_of(index)
            size = source.listed_size(index_in_source)
            problem = dataset.refuse_size(size)
            if problem is None:
                size_by_index[index] = size
            else:
                self.excluded.append(self._describe_failure(index, problem))
        grouping = SameShape(size_by_index.keys(), size_by_index.values(), batch_size, full_batches_only)
        if len(grouping) == 0:
            raise ConfigError(
                f"{dataset.where}: no {batch_size} of its {len(size_by_index)} samples in range have one size, so an "
                "epoch would have no batch. Lower batch_size_per_pair, or set keep_smaller_batches: true."
            )
        return grouping

    def by_page_shape(self, indices: np.ndarray) -> Grouping:
        """For evaluating a detector. Pages cannot be padded, because PaddleOCR would then misplace their boxes."""
        shapes = self._measure(indices)
        resizer = find_page_resizer(self._dataset)
        # We cannot know which shape a user's code makes. But it will make equal shapes from images of equal size.
        if resizer is not None and not self._dataset.chain.has_user_code:
            shapes = [None if shape is None else resizer.output_size(*shape) for shape in shapes]
        return SameShape(indices.tolist(), shapes, self._batch_size)

    def by_pixel_budget(self, indices: np.ndarray, sampler: PixelBudgetSampler, max_padded_area: int) -> Grouping:
        """Images of similar area share a batch."""
        sizes = self._sizes_by_index(indices, sampler.max_pixels)
        if self._settings.training:
            indices = self._without_too_large(indices, sizes, sampler)
        areas = sizes[indices].prod(axis=1)
        smallest_first = indices[np.argsort(areas, kind="stable")]
        limits = (sampler.max_pixels, max_padded_area)
        max_distance = 2 * self._batch_size  # so that the areas in a batch stay similar
        return WithinBudget(smallest_first, sizes, self._batch_size, limits, max_distance, self._world_size)

    def by_padded_area(self, indices: np.ndarray, max_padded_area: int) -> Grouping:
        """Any images share a batch, but a new batch starts when the padded image would become too large."""
        sizes = self._sizes_by_index(indices, NO_LIMIT)
        if self._settings.shuffle:
            indices = np.random.default_rng(self._settings.key("first groups", 0)).permutation(indices)
        limits = (NO_LIMIT, max_padded_area)
        max_distance = len(indices)
        return WithinBudget(indices, sizes, self._batch_size, limits, max_distance, self._world_size)

    def _measure(self, indices: np.ndarray) -> Sequence[tuple[int, int] | None]:
        """The height and the width of each image. A bad sample has None."""
        index_list = indices.tolist()
        keys = self._settings.sample_keys(0, 0, self._dataset_number, index_list)
        return [measure_image(self._dataset, index, key) for index, key in zip(index_list, keys, strict=True)]

    def _sizes_by_index(self, indices: np.ndarray, max_pixels: int) -> np.ndarray:
        """A table in which row i is the height and the width of sample i."""
        measured = self._measure(indices)
        # A bad sample borrows the size of a good one. With one size for all, bad samples would gather in one batch.
        good_sizes = [size for size in measured if size is not None and size[0] * size[1] <= max_pixels]
        if not good_sizes:
            good_sizes = [(1, 1)]
        sizes = np.zeros((indices.max() + 1, 2), np.int64)
        sizes[indices] = [size or good_sizes[number % len(good_sizes)] for number, size in enumerate(measured)]
        return sizes

    def _without_too_large(self, indices: np.ndarray, sizes: np.ndarray, sampler: PixelBudgetSampler) -> np.ndarray:
        kept = []
        failures = []
        for index, (height, width) in zip(indices.tolist(), sizes[indices].tolist(), strict=True):
            problem = self._why_too_large(index, height, width, sampler)
            if problem is None:
                kept.append(index)
            else:
                failures.append(self._describe_failure(index, problem))
        if not kept or len(failures) > self._max_bad_ratio * len(indices):
            counts = Counter(failure.reason for failure in failures)
            examples = {failure.reason: failure for failure in failures}
            raise DataError(
                f"{self._dataset.where}: the sampler leaves out {len(failures)} of {len(indices)} samples, which is "
                f"above max_bad_ratio. {describe_most_common_reason(counts, examples)}"
            )
        self.excluded += failures
        return np.array(kept, np.int64)

    def _why_too_large(self, index: int, height: int, width: int, sampler: PixelBudgetSampler) -> BadSample | None:
        if height * width > sampler.max_pixels:
            fix = f"Raise the sampler's max_pixels, which is {sampler.max_pixels}."
            return BadSample("over the pixel budget", f"{width}x{height}", fix)
        source, index_in_source = self._dataset.records.source_of(index)
        try:
            token_count = measure_label(self._dataset, source.label(index_in_source))
        except BadSample:  # the loader reports this when it reads the sample
            return None
        if token_count > sampler.max_tokens:
            fix = f"Raise the sampler's max_tokens, which is {sampler.max_tokens}."
            return BadSample("label too long", f"{token_count} tokens", fix)
        return None

    def _describe_failure(self, index: int, problem: BadSample) -> Failure:
        return self._dataset.records.describe_failure(self._dataset_number, index, problem)


def find_page_resizer(dataset: Dataset) -> Any:
    """The dataset's `DetResizeForTest`, or None. We look for the name, since the class may be a checkout's."""
    for operator in dataset.ops:
        if type(operator).__name__ == "DetResizeForTest":
            return operator
    return None
