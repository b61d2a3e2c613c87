"""What a sampler can know about a dataset, without running its operators."""

import operator
from typing import Any, SupportsIndex

from ppdata.base.errors import BadSample, ConfigError
from ppdata.datasets.base import Dataset
from ppdata.datasets.measuring import measure_image
from ppdata.datasets.user_datasets import ItemWithoutLabel


class DatasetView:
    """The `dataset` that a user's sampler gets. Its indices run from 0 to `len(dataset) - 1`, over all label files.

    Each call reads from the dataset again. So a sampler that needs all labels or sizes should get them in `prepare`.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._length = len(dataset.records)

    def __len__(self) -> int:
        return self._length

    def label(self, index: SupportsIndex) -> Any:
        """The label as the dataset stores it, which is usually a str. None if it cannot be read."""
        source, index_in_source = self._dataset.records.source_of(self._checked(index))
        try:
            return source.label(index_in_source)
        except (ItemWithoutLabel, KeyError) as error:
            raise ConfigError(
                f"{self._dataset.where}: the sampler asks for labels, but this dataset's samples are not dicts with "
                "the key 'label'. Give them that key, or use a sampler that needs no labels."
            ) from error
        except BadSample:
            return None

    def image_size(self, index: SupportsIndex) -> tuple[int, int] | None:
        """The image's (height, width) before any resize, from its header. None if it cannot be read."""
        index = self._checked(index)
        if not self._dataset.can_measure_images:
            raise self._no_sizes_error()
        try:
            return measure_image(self._dataset, index, key=index)
        except KeyError as error:  # a super-resolution sample has two images, under other keys
            raise self._no_sizes_error() from error

    def _checked(self, index: SupportsIndex) -> int:
        number = operator.index(index)
        if not 0 <= number < self._length:
            raise IndexError(f"{self._dataset.where} has the indices 0 to {self._length - 1}, but not {number}.")
        return number

    def _no_sizes_error(self) -> ConfigError:
        return ConfigError(
            f"{self._dataset.where}: the sampler asks for image sizes, but ppdata cannot measure this dataset's "
            "images. Use a sampler that needs no sizes, or give samples that are dicts with an `image`."
        )
