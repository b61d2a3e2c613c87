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
from ppdata.datasets.user_datasets import PaddleOCRDataset, UserDataset, is_native


def create_dataset(section: object, global_config: Mapping[str, Any], placement: Placement) -> BaseDataSet:
    import_plugins(global_config)
    settings = as_mapping(section, placement.where)
    if isinstance(cls := settings.get("name"), type):
        del settings["name"]
    else:
        cls, _ = register_dataset.find(cls, f"{placement.where}.name", global_config, placement.surroundings.checkout)
    parameters = inspect.signature(cls).parameters
    if "mode" in parameters:
        return PaddleOCRDataset(cls, settings, global_config, placement)
    if "placement" in parameters:
        dataset = cls(settings, global_config, placement=placement)
    else:
        dataset = cls(deepcopy(settings), deepcopy(global_config))
    if is_native(dataset):
        return dataset
    is_finished = isinstance(dataset, BaseDataSet)  # its items have been through `transforms`, and are of one part
    ours = ["max_bad_ratio"] if is_finished else option_names(DatasetOptions)
    common = parse(DatasetOptions, {key: settings[key] for key in ours if key in settings}, placement.where)
    return UserDataset(dataset, common, global_config, replace(placement, shape=None) if is_finished else placement)
