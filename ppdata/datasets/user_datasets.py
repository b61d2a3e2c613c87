"""Users' plain datasets, which have only a length and indexing. Datasets in PaddleOCR's style are of this kind too."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from random import Random
from types import SimpleNamespace
from typing import Any

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.options import parse_section
from ppdata.base.random_keys import global_generators_preserved, seed_global_generators, seed_of
from ppdata.base.registry import is_ppdata_code
from ppdata.datasets.base import Dataset, with_label_order
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.datasets.splits import SPLIT_KEYS
from ppdata.datasets.user_source import call_user_reader, trial_indices
from ppdata.imaug.rec.label_order import add_reordering
from ppdata.sources.base import Source

_MAX_CHANNELS = 4
# A dataset in PaddleOCR's style gets its whole section, but ppdata applies these keys.
_KEYS_THAT_WE_APPLY = ("label_order", "max_bad_ratio", "ratio_list", *SPLIT_KEYS)


class ItemWithoutLabel(BadSample):
    """An item of a plain dataset was read, but it has no label that we can find."""


class _PlainItems(Source):
    """A plain dataset as a source. An item need not be a record: it may be a finished sample."""

    keys = None
    max_read_threads = 0  # the user's class may not be safe on threads

    def __init__(self, items: Any, name: str) -> None:
        self.items = items
        self.name = name

    def __len__(self) -> int:
        return len(self.items)

    def read(self, index: int, context: Context) -> Any:
        item = self._get_item(index, context)
        # Operators change the record, and the user's dataset may give the same dict again.
        return deepcopy(item) if isinstance(item, dict) else item

    def label(self, index: int) -> Any:
        with global_generators_preserved():
            item = self.read(index, Context(0))
        if not (isinstance(item, dict) and "label" in item):
            raise ItemWithoutLabel("missing label", "the item is not a dict with a 'label'")
        return item["label"]

    def _get_item(self, key: object, context: Context) -> Any:
        seed_global_generators(context.rng)
        return call_user_reader(type(self.items).__name__, context, self.items.__getitem__, key)


class UserDataset(Dataset):
    """Holds a user's plain dataset. An item that is a dict goes through `transforms`. Any other item is finished."""

    reading_seeds_global_generators = True

    def __init__(
        self, items: Any, settings: DatasetOptions, global_config: Mapping[str, Any] | None, placement: Placement
    ) -> None:
        if not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
            raise ConfigError(
                f"{placement.where}: a dataset needs __len__ and __getitem__, unlike {items!r:.80}. "
                "Add them, or make it a subclass of ppdata.Source."
            )
        self.items = items
        source = _PlainItems(items, f"{placement.where} ({type(items).__name__})")
        super().__init__([source], settings, global_config, placement)
        self.has_user_code = True

    def describe(self) -> dict[str, Any]:
        return super().describe() or dict(getattr(self.items, "info_dict", {}))

    @cached_property
    def can_measure_images(self) -> bool:
        """The first good item decides. It is read only when a plan asks."""
        for index in trial_indices(len(self.records)):
            try:
                with global_generators_preserved():
                    item = self.records.read(index, Context(index))
            except BadSample:
                continue
            return isinstance(item, dict) and _is_file_or_pixels(item.get("image"))
        return False


def _is_file_or_pixels(image: object) -> bool:
    """An array with its channels first does not count, since its shape does not start with height and width."""
    if isinstance(image, np.ndarray):
        return image.ndim == 2 or (image.ndim == 3 and image.shape[2] <= _MAX_CHANNELS)
    return isinstance(image, bytes)


class _PaddleOCRItems(_PlainItems):
    is_told_the_epoch = False  # PaddleOCR tells a dataset the epoch only if some entry of `ratio_list` is below 1

    def read(self, index: int, context: Context) -> Any:
        if hasattr(self.items, "_shared_epoch"):
            # PaddleOCR keeps this value in shared memory. Our workers may be in different epochs, so we replace it.
            epoch = context.epoch if self.is_told_the_epoch else 0
            self.items._shared_epoch = SimpleNamespace(value=epoch)
        if not context.shape:
            return self._get_item(index, context)
        height, width = context.shape
        return self._get_item((width, height, index, None), context)


class PaddleOCRDataset(Dataset):
    """Holds a class with PaddleOCR's signature, `(config, mode, logger, seed)`.

    That class runs `transforms` itself. ppdata shuffles the samples, applies `ratio_list`, and makes the batches.
    """

    reading_seeds_global_generators = True

    def __init__(
        self, cls: Any, section: dict[str, Any], global_config: Mapping[str, Any], placement: Placement
    ) -> None:
        where = placement.where
        given = {key: section[key] for key in _KEYS_THAT_WE_APPLY if key in section}
        settings = parse_section(DatasetOptions, given, where, placement.surroundings)
        if section.get("ds_width"):
            raise ConfigError(f"{where}.ds_width: this needs ppdata's own dataset. List it in Global.native_operators.")

        files = section.get("label_file_list")
        has_different_ratios = len(set(settings.ratio_list or ())) > 1
        if has_different_ratios and isinstance(files, list):
            # A ratio applies to a whole source, so each file must be a source.
            sections = [section | {"label_file_list": [file]} for file in files]
        else:
            sections = [section | {"label_file_list": [files]} if isinstance(files, str) else section]
            if settings.ratio_list:
                settings.ratio_list = settings.ratio_list[:1]
        name = f"{where} ({cls.__name__})"
        global_config = with_label_order(global_config, settings.label_order)
        sources = [_PaddleOCRItems(_construct(cls, part, global_config, placement), name) for part in sections]

        super().__init__(sources, settings, global_config, placement)
        for source in sources:
            source.is_told_the_epoch = self.pool.has_fraction
            # The class may have built its operators with PaddleOCR's own function, which knows no `label_order`.
            if self.label_order == "logical":
                add_reordering(getattr(source.items, "ops", []))
        self.ops = list(getattr(sources[-1].items, "ops", ()))
        self.has_user_code = True

    @property
    def can_measure_images(self) -> bool:
        return False  # its items have already been through `transforms`


def _construct(cls: Any, section: dict[str, Any], global_config: Mapping[str, Any], placement: Placement) -> Any:
    """Build a dataset in PaddleOCR's style, so that it keeps all its samples and does not shuffle them."""
    file_count = len(section.get("label_file_list") or ()) or 1
    dataset = section | {"ratio_list": [1.0] * file_count}
    loader = {"shuffle": False, "batch_size_per_card": 1, "drop_last": False, "num_workers": 0}
    config = deepcopy({"Global": global_config, placement.mode: {"dataset": dataset, "loader": loader}})
    seed = seed_of(global_config)
    arguments = config, placement.mode, placement.surroundings.logger, seed
    parameter_count = len(inspect.signature(cls).parameters)  # some classes take no seed
    with global_generators_preserved():
        seed_global_generators(Random(seed))  # if it shuffles anyway, all ranks must get the same order
        return cls(*arguments[:parameter_count])


def is_native(dataset: object) -> bool:
    """Whether the loader may read the dataset's sources itself. A subclass with its own indexing must be indexed."""
    if not isinstance(dataset, BaseDataSet):
        return False
    return is_ppdata_code(type(dataset).__getitem__) and is_ppdata_code(type(dataset).__len__)
