"""From a `dataset` section to a dataset."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from ppdata.datasets.base import BaseDataSet, DatasetOptions, Placement
from ppdata.datasets.foreign import ForeignDataset, is_native
from ppdata.datasets.splits import SPLIT_KEYS
from ppdata.log import current_logger
from ppdata.options import as_mapping, option_names, parse
from ppdata.registry import import_plugins, register_dataset
from ppdata.rng import seed_of


def create_dataset(section: object, global_config: Mapping[str, Any], placement: Placement) -> BaseDataSet:
    import_plugins(global_config)
    settings = as_mapping(section, placement.where)
    name = settings.pop("name") if isinstance(settings.get("name"), type) else settings.get("name")
    cls = name if isinstance(name, type) else register_dataset.find(name, f"{placement.where}.name")
    parameters = inspect.signature(cls).parameters
    is_finished = True  # whether its items have been through `transforms`
    if "placement" in parameters:
        dataset = cls(settings, global_config, placement=placement)
    elif "mode" in parameters:
        dataset = cls(*_paddleocr_arguments(settings, global_config, placement.mode)[: len(parameters)])
    else:
        dataset = cls(deepcopy(settings), deepcopy(global_config))
        is_finished = isinstance(dataset, BaseDataSet)
    if is_native(dataset):
        return dataset
    ours = ["max_bad_ratio", *SPLIT_KEYS] if is_finished else option_names(DatasetOptions)
    common = parse(DatasetOptions, {key: settings[key] for key in ours if key in settings}, placement.where)
    return ForeignDataset(dataset, common, global_config, placement._replace(shape=None) if is_finished else placement)


def _paddleocr_arguments(settings: dict[str, Any], global_config: Mapping[str, Any], mode: str) -> tuple[Any, ...]:
    # The plan shuffles and batches, so the dataset must not.
    section = {"dataset": settings, "loader": {"shuffle": False, "batch_size_per_card": 1}}
    return deepcopy({"Global": global_config, mode: section}), mode, current_logger(), seed_of(global_config)
