"""Users' datasets: anything with a length and indexing."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from random import Random
from types import SimpleNamespace
from typing import Any

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError, Rejected
from ppdata.base.options import parse_section
from ppdata.base.random_keys import global_generators_preserved, seed_global_generators, seed_of
from ppdata.datasets.base import Dataset
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.datasets.splits import SPLIT_KEYS
from ppdata.imaug.user_operators import call_user_code
from ppdata.sources.base import Source


class _Indexable(Source):
    keys = None

    def __init__(self, items: Any, name: str) -> None:
        self.items = items
        self.name = name

    def __len__(self) -> int:
        return len(self.items)

    def read(self, index: int, context: Context) -> Any:
        item = self._item_at(index, context)
        # Operators change the record, which the user's dataset may give out again.
        return deepcopy(item) if isinstance(item, dict) else item

    def _item_at(self, key: object, context: Context) -> Any:
        seed_global_generators(context.rng)
        try:
            return call_user_code(type(self.items).__name__, context, self.items.__getitem__, key)
        except Rejected as problem:
            # Only an operator is asked again. A dataset's refusal is about its data, and reading may be slow.
            raise BadSample(problem.reason, problem.detail, problem.fix) from problem.__cause__


class UserDataset(Dataset):
    """An item that is a dict goes through `transforms`. Any other is a finished sample."""

    def __init__(
        self, items: Any, settings: DatasetOptions, global_config: Mapping[str, Any] | None, placement: Placement
    ) -> None:
        if not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
            raise ConfigError(f"{placement.where}: a dataset needs __len__ and __getitem__, unlike {items!r:.80}.")
        self.items = items
        source = _Indexable(items, f"{placement.where} ({type(items).__name__})")
        super().__init__([source], settings, global_config, placement)
        self.has_user_code = True

    def describe(self) -> dict[str, Any]:
        return super().describe() or dict(getattr(self.items, "info_dict", {}))


class _PaddleOCRItems(_Indexable):
    is_told_the_epoch = False  # PaddleOCR tells it only if some entry of `ratio_list` is below 1

    def read(self, index: int, context: Context) -> Any:
        if hasattr(self.items, "_shared_epoch"):  # workers may be in different epochs, so each has its own
            self.items._shared_epoch = SimpleNamespace(value=context.epoch if self.is_told_the_epoch else 0)
        key = (*context.shape[::-1], index, None) if context.shape else index
        return self._item_at(key, context)


class PaddleOCRDataset(Dataset):
    """A class with PaddleOCR's signature, which runs its own `transforms`. Our plan shuffles, draws and batches."""

    def __init__(
        self, cls: Any, section: dict[str, Any], global_config: Mapping[str, Any], placement: Placement
    ) -> None:
        where, ours = placement.where, ("max_bad_ratio", "ratio_list", *SPLIT_KEYS)
        settings = parse_section(
            DatasetOptions, {key: section[key] for key in ours if key in section}, where, placement.surroundings
        )
        if section.get("ds_width"):
            raise ConfigError(f"{where}.ds_width: this needs ppdata's own dataset. List it in Global.native_operators.")
        files = section.get("label_file_list")
        parts = [{"label_file_list": [files]} if isinstance(files, str) else {}]
        if len(set(settings.ratio_list or ())) > 1 and isinstance(files, list):
            parts = [{"label_file_list": [file]} for file in files]
        elif settings.ratio_list:
            settings.ratio_list = settings.ratio_list[:1]
        sources = []
        for part in parts:
            own = section | part
            own["ratio_list"] = [1.0] * len(own.get("label_file_list") or [None])
            loader = {"shuffle": False, "batch_size_per_card": 1, "drop_last": False, "num_workers": 0}
            config = deepcopy({"Global": global_config, placement.mode: {"dataset": own, "loader": loader}})
            arguments = config, placement.mode, placement.surroundings.logger, seed_of(global_config)
            with global_generators_preserved():
                seed_global_generators(Random(seed_of(global_config)))  # so that all ranks have one order
                items = cls(*arguments[: len(inspect.signature(cls).parameters)])
            sources.append(_PaddleOCRItems(items, f"{where} ({cls.__name__})"))
        super().__init__(sources, settings, global_config, placement)
        for source in sources:
            source.is_told_the_epoch = self.pool.has_fraction
        self.ops, self.has_user_code = list(getattr(items, "ops", ())), True


def is_native(dataset: object) -> bool:
    """Whether the loader may read the dataset's sources itself. A subclass with its own indexing must be indexed."""
    methods = (getattr(type(dataset), name, None) for name in ("__getitem__", "__len__"))
    return isinstance(dataset, BaseDataSet) and all(method.__module__.startswith("ppdata.") for method in methods)
