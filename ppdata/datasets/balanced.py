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

_INHERITED = ("transforms", "ext_op_transform_idx", "max_bad_ratio", *SPLIT_KEYS)


@options
class BalancedOptions(DatasetOptions):
    datasets: Annotated[list[Any], Field(min_length=1)]
    steps_per_epoch: PositiveInt | None = None

    def __post_init__(self) -> None:
        if self.ratio_list:
            raise ValueError("ratio_list belongs to a member. For a member's share of each batch, set its batch_ratio.")


@options
class _Share:
    batch_ratio: NonNegativeFloat


class Mix(BaseDataSet):
    """Indexing goes through the members in turn. The shares apply to a loader's training batches."""

    def __init__(
        self, datasets: Sequence[Any], ratios: Sequence[float], where: str, steps_per_epoch: int | None = None
    ) -> None:
        if len(datasets) != len(ratios) or not any(ratios):
            raise ConfigError(f"{where}: expected a ratio for each of {len(datasets)} datasets, not all 0: {ratios}.")
        self.datasets = [_as_member(dataset, f"{where}.{at}") for at, dataset in enumerate(datasets)]
        check_datasets_agree(self.datasets, where)
        self.ratios = list(ratios)
        self.steps_per_epoch = steps_per_epoch
        self._firsts = [0, *accumulate(map(len, self.datasets))]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, position: Any) -> Any:
        position = self._checked_position(position)
        number = bisect_right(self._firsts, position) - 1
        return self.datasets[number][position - self._firsts[number]]


def _as_member(dataset: Any, where: str) -> Dataset:
    if isinstance(dataset, Mix):
        raise ConfigError(f"{where}: a mix cannot hold a mix. List its datasets here, with the ratios multiplied.")
    if not is_native(dataset):
        return UserDataset(dataset, DatasetOptions(), None, Placement(where))
    if dataset.by_width:
        raise ConfigError(f"{where}.ds_width: a mix cannot sort its batches by width. Remove this key.")
    return dataset


@register_dataset.add_built_in
class BalancedDataSet(Mix):
    """`datasets`, each with a `batch_ratio`. A member takes `transforms` from here unless it has its own."""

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
        inherited = {key: config[key] for key in _INHERITED if config.get(key) is not None}
        members, ratios = [], []
        for at, entry in enumerate(settings.datasets):
            where = f"{placement.where}.datasets.{at}"
            section = inherited | as_mapping(entry, where)
            share = {"batch_ratio": section.pop("batch_ratio")} if "batch_ratio" in section else {}
            # Outside training every sample is used once, so shares mean nothing.
            default = {} if placement.mode == "Train" else {"batch_ratio": 1}
            members.append(create_dataset(section, global_config or {}, replace(placement, where=where)))
            ratios.append(parse(_Share, default | share, where).batch_ratio)
        super().__init__(members, ratios, f"{placement.where}.datasets", settings.steps_per_epoch)
