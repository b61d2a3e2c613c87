"""From a config to a pipeline. It needs no Paddle."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import BeforeValidator, NonNegativeFloat, NonNegativeInt, PositiveInt

from ppdata.collate.collators import COLLATORS, Collator
from ppdata.datasets.base import BaseDataSet, Placement, mode_named
from ppdata.datasets.create import create_dataset
from ppdata.datasets.foreign import PaddleOCRDataset
from ppdata.datasets.splits import check_splits_agree
from ppdata.datasets.vocabulary import build_missing_dictionary
from ppdata.errors import ConfigError, suggest
from ppdata.forks import current_fork, reporting_origins
from ppdata.global_keys import check_global_keys
from ppdata.options import Proportion, as_mapping, options, parse_section
from ppdata.pipeline import Pipeline
from ppdata.planning import Planner
from ppdata.resources import auto_workers
from ppdata.rng import seed_of
from ppdata.sampling.plan import Order
from ppdata.sampling.samplers import MultiScaleSampler, Sampler, create_sampler
from ppdata.strictness import is_strict, refuse_or_warn

_DEFAULT_BAD_RATIO = 0.25


@options
class LoaderOptions:
    spellings: ClassVar = {"batch_size": "batch_size_per_card"}

    batch_size_per_card: PositiveInt | None = None
    shuffle: bool | None = None  # by default, only in training
    drop_last: bool = False
    num_workers: Annotated[
        NonNegativeInt, BeforeValidator(lambda value: auto_workers() if value == "auto" else value)
    ] = 0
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


def assemble(
    config: Mapping[str, Any], mode: str, rank: int = 0, world_size: int = 1, max_bad_ratio: float | None = None
) -> Assembly:
    """Check one mode's section, and build all that it names. `max_bad_ratio` replaces the loader's own."""
    mode = mode_named(mode)
    section = as_mapping(as_mapping(config, "The config").get(mode), mode)
    if "dataset" not in section:
        raise ConfigError(f"{mode}.dataset: the config has no such section.")
    for key in section.keys() - {"dataset", "sampler", "loader"}:
        error = ConfigError(f"{mode}.{key}: unknown key. {suggest(key, ['dataset', 'sampler', 'loader'])}")
        refuse_or_warn(error, "It is ignored.")
    if not is_strict():
        section = _without_what_paddleocr_ignores(section, mode)
    global_config = as_mapping(config.get("Global"), "Global")
    check_global_keys(global_config)
    settings = parse_section(LoaderOptions, section.get("loader"), f"{mode}.loader")
    settings.max_bad_ratio = max_bad_ratio or settings.max_bad_ratio
    if settings.max_bad_ratio is None and "max_bad_ratio" in global_config:
        limit = {"max_bad_ratio": global_config["max_bad_ratio"]}
        settings.max_bad_ratio = parse_section(_GlobalLimit, limit, "Global").max_bad_ratio
    sampler = create_sampler(section.get("sampler"), f"{mode}.sampler")
    shape = sampler.batch_scales(mode == "Train")[0].shape if isinstance(sampler, MultiScaleSampler) else None
    training_section = as_mapping(config.get("Train"), "Train").get("dataset")
    check_splits_agree(training_section, section["dataset"], f"{mode}.dataset")
    build_missing_dictionary(training_section, global_config, Placement("Train.dataset"))
    with reporting_origins(mode):
        dataset = create_dataset(section["dataset"], global_config, Placement(f"{mode}.dataset", mode, shape))
        if isinstance(name := settings.collate_fn, str) and (fork := current_fork()):
            # PaddleOCR's LaTeXOCRDataSet makes whole batches, which only its own collator takes.
            is_ours = name in COLLATORS and not (name == "LaTeXOCRCollator" and isinstance(dataset, PaddleOCRDataset))
            settings.collate_fn = (
                theirs() if (theirs := fork.replacement("collator", name, is_ours, global_config)) else name
            )
    return assemble_from(dataset, mode, settings, sampler, seed_of(global_config), rank, world_size)


def _without_what_paddleocr_ignores(section: dict[str, Any], mode: str) -> dict[str, Any]:
    """Configs often keep multi-scale settings beside a dataset that is not multi-scale."""
    dataset = as_mapping(section["dataset"], f"{mode}.dataset")
    section = {**section, "dataset": dataset}
    if dataset.get("name") not in ("SimpleDataSet", "TextRecDataset", "LMDBDataSet"):
        return section
    sampler = as_mapping(section.get("sampler"), f"{mode}.sampler")
    resizes_itself = "Resize" in str(dataset.get("transforms"))
    if mode != "Train" and sampler.get("name") == "MultiScaleSampler" and resizes_itself:
        error = ConfigError(f"{mode}.sampler: the dataset's transforms already resize each image.")
        refuse_or_warn(error, "The sampler is ignored, as in PaddleOCR.")
        del section["sampler"]
    if dataset.get("ds_width") and not section.get("sampler"):
        error = ConfigError(f"{mode}.dataset.ds_width: this needs a MultiScaleSampler in `sampler`.")
        refuse_or_warn(error, "It is ignored, as in PaddleOCR.")
        del dataset["ds_width"]
    return section


def assemble_from(
    dataset: BaseDataSet,
    mode: str,
    settings: LoaderOptions,
    sampler: Sampler | None,
    seed: int,
    rank: int,
    world_size: int,
) -> Assembly:
    training = mode == "Train"
    shuffle = training if settings.shuffle is None else settings.shuffle
    order = Order(seed, training, shuffle, settings.drop_last, *((rank, world_size) if training else (0, 1)))
    limit = _DEFAULT_BAD_RATIO if settings.max_bad_ratio is None else settings.max_bad_ratio
    limits = [limit if member.max_bad_ratio is None else member.max_bad_ratio for member in dataset.members]
    collator = _find_collator(settings.collate_fn, dataset, f"{mode}.loader.collate_fn")
    planner = Planner(dataset, order, limits)
    plan = planner.plan(sampler, settings.batch_size_per_card, settings.collate_fn, f"{mode}.loader")
    return Assembly(mode, dataset, Pipeline(dataset.members, plan, limits, collator, planner.excluded), settings)


def _find_collator(name: Any, dataset: BaseDataSet, where: str) -> Collator | Callable[[list[Any]], Any] | None:
    if name is None or callable(name):
        return name
    if str(name) not in COLLATORS:
        raise ConfigError(f"{where}: unknown collator {name!r}. {suggest(name, COLLATORS)}")
    takes = COLLATORS[name].takes
    for member in dataset.members:
        kept = list(member.chain.field_names)
        if (kept or not member.has_user_code) and (not kept or kept[: len(takes)] != takes):
            raise ConfigError(f"{where}: {name} needs KeepKeys last, with keep_keys: [{', '.join(takes) or '...'}].")
    return COLLATORS[name]
