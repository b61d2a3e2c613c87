"""A mix of datasets, each with its share of every batch."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from ppdata.base.errors import ConfigError
from ppdata.base.options import as_mapping, options, parse
from ppdata.base.registry import register_dataset
from ppdata.datasets.agreement import check_datasets_agree
from ppdata.datasets.base import Dataset
from ppdata.datasets.create import create_dataset
from ppdata.datasets.dictionary_building import build_missing_dictionary
from ppdata.datasets.interface import BaseDataSet, placed
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.datasets.splits import SPLIT_KEYS
from ppdata.datasets.user_datasets import UserDataset, is_native

# A dataset of a mix takes these keys from the mix, unless it sets them itself.
_INHERITED_KEYS = ("transforms", "label_order", "ext_op_transform_idx", "max_bad_ratio", *SPLIT_KEYS)


@options
class BalancedOptions(DatasetOptions):
    datasets: Annotated[list[Any], Field(min_length=1)]
    steps_per_epoch: PositiveInt | None = None

    def __post_init__(self) -> None:
        if self.ratio_list:
            raise ValueError(
                "ratio_list belongs to one dataset of the mix. For its share of each batch, set its batch_ratio."
            )


@options
class _Share:
    batch_ratio: NonNegativeFloat


class Mix(BaseDataSet):
    """Several datasets, each with a ratio that gives its share of every training batch.

    Indexing ignores the ratios. It goes through the first dataset, then through the second, and so on.
    """

    def __init__(
        self, datasets: Sequence[Any], ratios: Sequence[float], where: str, steps_per_epoch: int | None = None
    ) -> None:
        if len(datasets) != len(ratios) or not any(ratios):
            raise ConfigError(f"{where}: expected a ratio for each of {len(datasets)} datasets, not all 0: {ratios}.")
        self.datasets = [_as_dataset(dataset, f"{where}.{number}") for number, dataset in enumerate(datasets)]
        check_datasets_agree(self.datasets, where)
        self.ratios = list(ratios)
        self.steps_per_epoch = steps_per_epoch
        self._first_positions = [0, *accumulate(map(len, self.datasets))]

    def __len__(self) -> int:
        return self._first_positions[-1]

    def __getitem__(self, position: Any) -> Any:
        position = self._checked_position(position)
        number = bisect_right(self._first_positions, position) - 1
        return self.datasets[number][position - self._first_positions[number]]


def _as_dataset(dataset: Any, where: str) -> Dataset:
    if isinstance(dataset, Mix):
        raise ConfigError(f"{where}: a mix cannot hold a mix. List its datasets here, with the ratios multiplied.")
    if not is_native(dataset):
        return UserDataset(dataset, DatasetOptions(), None, Placement(where))
    if dataset.by_width:
        raise ConfigError(f"{where}.ds_width: a mix cannot sort its batches by width. Remove this key.")
    return dataset


@register_dataset.add_built_in
class BalancedDataSet(Mix):
    """A mix of the sections in `datasets`, each with a `batch_ratio`.

    With ratios 0.75 and 0.25, a training batch of 16 has 12 samples from the first dataset. A dataset takes
    `transforms` from the mix, unless it sets them itself.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        global_config: Mapping[str, Any] | None = None,
        placement: Placement | str = "Train",
    ) -> None:
        with placed(placement) as placement:
            self._build(config, global_config, placement)

    def _build(self, config: Mapping[str, Any], global_config: Mapping[str, Any] | None, placement: Placement) -> None:
        settings = parse(BalancedOptions, config, placement.where)
        build_missing_dictionary({**config, "name": BalancedDataSet}, global_config or {}, placement)
        inherited = {key: config[key] for key in _INHERITED_KEYS if config.get(key) is not None}
        datasets = []
        ratios = []
        for number, entry in enumerate(settings.datasets):
            where = f"{placement.where}.datasets.{number}"
            section = inherited | as_mapping(entry, where)
            share = {}
            if "batch_ratio" in section:
                share["batch_ratio"] = section.pop("batch_ratio")
            elif placement.mode != "Train":  # outside training every sample is used once, so any ratio will do
                share["batch_ratio"] = 1
            datasets.append(create_dataset(section, global_config or {}, replace(placement, where=where)))
            ratios.append(parse(_Share, share, where).batch_ratio)
        super().__init__(datasets, ratios, f"{placement.where}.datasets", settings.steps_per_epoch)
