"""Putting a dataset, a plan and a collator together into what a loader runs."""

from typing import NamedTuple

from ppdata.base.errors import ConfigError, suggest
from ppdata.batching.batch_maker import BatchMaker, CollateFunction
from ppdata.batching.collators import COLLATORS, Collator
from ppdata.datasets.interface import BaseDataSet
from ppdata.loader.settings import DEFAULT_MAX_BAD_RATIO, LoaderOptions
from ppdata.sampling.plan import Plan, PlanSettings
from ppdata.sampling.planner import Planner, Replan
from ppdata.sampling.samplers import Sampler


class Ranks(NamedTuple):
    """In distributed training, each process is a rank, and gets its own share of the data."""

    rank: int = 0
    world_size: int = 1


ONE_RANK = Ranks()


class LoaderParts(NamedTuple):
    """One mode of a config, built. No worker has started yet."""

    mode: str
    dataset: BaseDataSet
    batch_maker: BatchMaker
    settings: LoaderOptions
    replan: Replan


def assemble(
    dataset: BaseDataSet, mode: str, settings: LoaderOptions, sampler: Sampler | None, seed: int, ranks: Ranks
) -> LoaderParts:
    is_training = mode == "Train"
    if not is_training:  # each rank evaluates all samples
        ranks = ONE_RANK
    shuffle = is_training if settings.shuffle is None else settings.shuffle
    plan_settings = PlanSettings(seed, is_training, shuffle, settings.drop_last, ranks.rank, ranks.world_size)
    loader_limit = DEFAULT_MAX_BAD_RATIO if settings.max_bad_ratio is None else settings.max_bad_ratio
    limits = [loader_limit if each.max_bad_ratio is None else each.max_bad_ratio for each in dataset.datasets]
    collator = _find_collator(settings.collate_fn, dataset, f"{mode}.loader.collate_fn")
    plan_arguments = (sampler, settings.batch_size_per_card, settings.collate_fn, f"{mode}.loader")
    planner = Planner(dataset, plan_settings, limits)
    batch_maker = BatchMaker(dataset.datasets, planner.plan(*plan_arguments), limits, collator, planner.excluded)

    def replan(other_settings: PlanSettings) -> Plan:
        return Planner(dataset, other_settings, limits).plan(*plan_arguments)

    return LoaderParts(mode, dataset, batch_maker, settings, replan)


def _find_collator(name: object, dataset: BaseDataSet, where: str) -> Collator | CollateFunction | None:
    if name is None or callable(name):
        return name
    if str(name) not in COLLATORS:
        raise ConfigError(f"{where}: unknown collator {name!r}. {suggest(name, COLLATORS)}")
    collator = COLLATORS[str(name)]
    needed = list(collator.takes)
    for each in dataset.datasets:
        kept = list(each.chain.field_names)
        if not kept and each.has_user_code:  # we cannot know which fields that code gives
            continue
        if not kept or kept[: len(needed)] != needed:
            raise ConfigError(f"{where}: {name} needs KeepKeys last, with keep_keys: [{', '.join(needed) or '...'}].")
    return collator
