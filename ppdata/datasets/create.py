"""From a `dataset` section to a dataset."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from ppdata.base.options import as_mapping, option_names, parse
from ppdata.base.registry import import_plugins, register_dataset
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.datasets.source_dataset import SourceDataset
from ppdata.datasets.user_datasets import PaddleOCRDataset, UserDataset, is_native
from ppdata.sources.base import Source


def create_dataset(section: object, global_config: Mapping[str, Any], placement: Placement) -> BaseDataSet:
    """The section's `name` is a registered name. In a config that is built in Python, it may also be a class."""
    import_plugins(global_config)
    settings = as_mapping(section, placement.where)
    name = settings.get("name")
    if isinstance(name, type):
        cls = settings.pop("name")
    else:
        cls, _ = register_dataset.find(name, f"{placement.where}.name", global_config, placement.surroundings.checkout)

    if isinstance(cls, type) and issubclass(cls, Source):
        return SourceDataset(cls, settings, global_config, placement)
    parameters = inspect.signature(cls).parameters
    if "mode" in parameters:
        return PaddleOCRDataset(cls, settings, global_config, placement)
    if "placement" in parameters:
        dataset = cls(settings, global_config, placement=placement)
    else:
        dataset = cls(deepcopy(settings), deepcopy(global_config))
    if is_native(dataset):
        return dataset
    return _wrap_plain_dataset(dataset, settings, global_config, placement)


def _wrap_plain_dataset(
    items: object, section: Mapping[str, Any], global_config: Mapping[str, Any], placement: Placement
) -> UserDataset:
    keys_to_apply = option_names(DatasetOptions)
    if isinstance(items, BaseDataSet):
        # A subclass of one of our datasets has already applied `transforms`, `validation_split` and the shape.
        keys_to_apply = ["max_bad_ratio"]
        placement = replace(placement, shape=None)
    settings = parse(DatasetOptions, {key: section[key] for key in keys_to_apply if key in section}, placement.where)
    return UserDataset(items, settings, global_config, placement)
