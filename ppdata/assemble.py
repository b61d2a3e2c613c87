"""From a config to a pipeline. It needs no Paddle."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from ppdata.collate.collators import COLLATORS
from ppdata.datasets.balanced import Mix
from ppdata.datasets.base import BaseDataSet, Dataset, Placement
from ppdata.datasets.create import create_dataset
from ppdata.errors import ConfigError, suggest
from ppdata.options import Proportion, as_mapping, options, parse
from ppdata.pipeline import Pipeline
from ppdata.rng import seed_of
from ppdata.sampling.by_shape import ShapePlan
from ppdata.sampling.by_width import WidthPlan
from ppdata.sampling.mix import MixPlan
from ppdata.sampling.multi_scale import MultiScaleSampler
from ppdata.sampling.plan import Order, PassPlan, Plan
from ppdata.sampling.schedule import Scale, Schedule

_MODES = {"train": "Train", "eval": "Eval", "valid": "Eval", "test": "Test"}
_DEFAULT_BAD_RATIO = 0.25


@options
class LoaderOptions:
    spellings: ClassVar = {"batch_size": "batch_size_per_card"}

    batch_size_per_card: PositiveInt | None = None
    shuffle: bool | None = None  # by default, only in training
    drop_last: bool = False
    num_workers: NonNegativeInt = 0
    prefetch: PositiveInt = 2
    timeout: NonNegativeFloat = 600
    max_bad_ratio: Proportion | None = None
    collate_fn: Any = None
    use_shared_memory: Any = None  # PaddleOCR's configs hold these two, which change nothing here
    num_sections: Any = None


@options
class _GlobalLimit:
    max_bad_ratio: Proportion = _DEFAULT_BAD_RATIO


class Assembly(NamedTuple):
    mode: str
    dataset: BaseDataSet
    pipeline: Pipeline
    settings: LoaderOptions


def assemble(config: Mapping[str, Any], mode: str, rank: int = 0, world_size: int = 1) -> Assembly:
    """Check one mode's section, and build all that it names."""
    if str(mode).lower() not in _MODES:
        raise ConfigError(f"Unknown mode {mode!r}. The modes are Train, Eval and Test.")
    mode = _MODES[mode.lower()]
    section = as_mapping(as_mapping(config, "The config").get(mode), mode)
    if "dataset" not in section:
        raise ConfigError(f"{mode}.dataset: the config has no such section.")
    for key in section.keys() - {"dataset", "sampler", "loader"}:
        raise ConfigError(f"{mode}.{key}: unknown key. {suggest(key, ['dataset', 'sampler', 'loader'])}")
    global_config = as_mapping(config.get("Global"), "Global")
    settings = parse(LoaderOptions, section.get("loader"), f"{mode}.loader")
    if settings.max_bad_ratio is None and "max_bad_ratio" in global_config:
        limit = {"max_bad_ratio": global_config["max_bad_ratio"]}
        settings.max_bad_ratio = parse(_GlobalLimit, limit, "Global").max_bad_ratio
    sampler = parse(MultiScaleSampler, section["sampler"], f"{mode}.sampler") if section.get("sampler") else None
    shape = sampler.batch_scales(mode == "Train")[0].shape if sampler else None
    dataset = create_dataset(section["dataset"], global_config, Placement(f"{mode}.dataset", mode, shape))
    return assemble_from(dataset, mode, settings, sampler, seed_of(global_config), rank, world_size)


def assemble_from(
    dataset: BaseDataSet,
    mode: str,
    settings: LoaderOptions,
    sampler: MultiScaleSampler | None,
    seed: int,
    rank: int,
    world_size: int,
) -> Assembly:
    training = mode == "Train"
    shuffle = training if settings.shuffle is None else settings.shuffle
    order = Order(seed, training, shuffle, settings.drop_last, *((rank, world_size) if training else (0, 1)))
    for member in dataset.members:
        if sampler is None and (member.shape or member.by_width):
            raise ConfigError(f"{member.where}: MultiScaleDataSet and ds_width need a MultiScaleSampler in `sampler`.")
        if sampler is not None and member.shape is None:
            raise ConfigError(f"{member.where}: this dataset makes its own shapes, so it cannot have a `sampler`.")
    if sampler is not None:
        schedule = Schedule(sampler.batch_scales(training))
    elif settings.batch_size_per_card is not None:
        schedule = Schedule([Scale(settings.batch_size_per_card)])
    else:
        raise ConfigError(f"{mode}.loader.batch_size_per_card: this setting is required.")
    if not (settings.collate_fn is None or callable(settings.collate_fn) or str(settings.collate_fn) in COLLATORS):
        name = settings.collate_fn
        raise ConfigError(f"{mode}.loader.collate_fn: unknown collator {name!r}. {suggest(name, COLLATORS)}")
    limit = _DEFAULT_BAD_RATIO if settings.max_bad_ratio is None else settings.max_bad_ratio
    limits = [limit if member.max_bad_ratio is None else member.max_bad_ratio for member in dataset.members]
    plan = _plan(dataset, schedule, order, sampler)
    return Assembly(mode, dataset, Pipeline(dataset.members, plan, limits, settings.collate_fn), settings)


def _plan(dataset: BaseDataSet, schedule: Schedule, order: Order, sampler: MultiScaleSampler | None) -> Plan:
    pools = [member.pool for member in dataset.members]
    if isinstance(dataset, Mix) and order.training:
        return MixPlan(pools, schedule, order, dataset.ratios, dataset.steps_per_epoch)
    if sampler and dataset.members[0].by_width:
        ratios = np.concatenate([source.aspect_ratios() for source in dataset.members[0].sources])
        return WidthPlan(pools[0], schedule, order, ratios, sampler.max_w)
    if not order.training and schedule.scales[0].size > 1 and any(map(_page_resizer, dataset.members)):
        return ShapePlan(pools, schedule, order, partial(_page_shape, dataset))
    return PassPlan(pools, schedule, order)


def _page_resizer(member: Dataset) -> Any:
    """By name, since it may be a fork's."""
    return next((op for op in member.ops if type(op).__name__ == "DetResizeForTest"), None)


def _page_shape(dataset: BaseDataSet, member: int, index: int, key: int) -> tuple[int, int] | None:
    own = dataset.members[member]
    size, resizer = own.image_size(index, key), _page_resizer(own)
    # A user's code may do anything with the size, but will do the same for equal sizes.
    return resizer.output_size(*size) if size and resizer and not own.chain.has_user_code else size
