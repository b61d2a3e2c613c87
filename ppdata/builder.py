"""From a config to a loader. The builder finds the logger, the checkout and the ranks, and hands them down."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from importlib.util import find_spec
from typing import Any, Literal

from ppdata.adapters.paddleocr.checkout import Checkout
from ppdata.adapters.paddleocr.finding import find_checkout, is_under_paddleocrs_script
from ppdata.adapters.paddleocr.ignored_settings import without_ignored_settings
from ppdata.adapters.paddleocr.trainers import check_config_on_the_command_line, give_trainers_the_loader
from ppdata.base.errors import ConfigError, suggest
from ppdata.base.global_keys import check_global_keys
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import Proportion, as_mapping, options, parse_section
from ppdata.base.random_keys import seed_of
from ppdata.base.registry import import_plugins
from ppdata.base.surroundings import Surroundings
from ppdata.batching.collators import COLLATORS
from ppdata.datasets.caching import add_automatic_cache
from ppdata.datasets.create import create_dataset
from ppdata.datasets.dictionary_building import build_missing_dictionary
from ppdata.datasets.interface import BaseDataSet
from ppdata.datasets.section import Placement, mode_named
from ppdata.datasets.splits import check_splits_agree
from ppdata.datasets.user_datasets import PaddleOCRDataset
from ppdata.imaug.create import AnyOperator, build_operators
from ppdata.loader.assembly import ONE_RANK, LoaderParts, Ranks, assemble
from ppdata.loader.numpy_loader import NumpyLoader
from ppdata.loader.settings import DEFAULT_MAX_BAD_RATIO, LoaderOptions
from ppdata.sampling.checkout_plan import SamplerNeedsItsLoader
from ppdata.sampling.samplers import Sampler, create_sampler, first_shape_of

_TENSOR_KINDS = ("paddle", "numpy", "torch")
_KEYS_OF_A_MODE = ("dataset", "sampler", "loader")

# Takes the parts, the logger, the first epoch and the device.
_LoaderClass = Callable[[LoaderParts, logging.Logger, int, Any], NumpyLoader]


def build_dataloader(
    config: Mapping[str, Any],
    mode: str,
    device: Any = None,
    logger: logging.Logger | None = None,
    seed: int | None = None,
    *,
    tensors: Literal["paddle", "numpy", "torch"] = "paddle",
    rank: int | None = None,
    world_size: int | None = None,
) -> NumpyLoader:
    """Build the loader for one mode of a config. The first five arguments are PaddleOCR's.

    Args:
        config: the whole config, as `load_config` gives it.
        mode: `Train`, `Eval` or `Test`.
        device: where the tensors go. By default that is Paddle's current device, and for PyTorch the CPU.
        logger: gets all messages. By default it is `logging.getLogger("ppdata")`.
        seed: the number of the first epoch, as in PaddleOCR 2.x. The random seed is `Global.seed`.
        tensors: what a batch holds. With `paddle`, the loader is a `paddle.io.DataLoader`.
        rank: this process's number in distributed training. By default the framework says it, or it is 0.
        world_size: the number of processes. By default the framework says it, or it is 1.
    """
    mode = mode_named(mode)
    loader_class, framework_ranks = _load_framework(tensors, device)
    ranks = _checked_ranks(rank, world_size, framework_ranks)
    surroundings = find_surroundings(logger)
    can_use_checkouts_loader = tensors == "paddle" and ranks == framework_ranks
    parts = _parts_or_checkouts_builder(config, mode, ranks, surroundings, can_use_checkouts_loader)
    if not isinstance(parts, LoaderParts):
        builder_from_checkout = parts
        return builder_from_checkout(deepcopy(config), mode, device, surroundings.logger, seed)
    add_automatic_cache(parts.batch_maker.datasets, ranks.world_size, mode, surroundings.logger)
    loader = loader_class(parts, surroundings.logger, seed or 0, device)
    # PaddleOCR starts no workers on Windows, so its operators need not survive pickling. Fasttext does not.
    loader.must_have_workers = surroundings.is_strict
    if mode == "Train" and is_under_paddleocrs_script():
        check_config_on_the_command_line(surroundings)
        give_trainers_the_loader(loader, config, build_dataloader)
    return loader


def create_operators(op_param_list: Sequence[Any], global_config: Mapping[str, Any] | None = None) -> list[AnyOperator]:
    """Build the operators of a `transforms` list, for use with `transform`. The arguments are PaddleOCR's.

    A key of `global_config` overrides an operator's setting of the same name.
    """
    surroundings = find_surroundings()
    operators = build_operators(op_param_list, global_config or {}, "transforms", surroundings)
    surroundings.log_checkout_choices("transforms")
    return operators


def find_surroundings(logger: logging.Logger | None = None) -> Surroundings:
    logger = logger or DEFAULT_LOGGER
    return Surroundings(logger, find_checkout(logger), is_strict=not is_under_paddleocrs_script())


# A user may build a dataset without a loader. `datasets/` may not import `adapters/`, so it gets this function here.
BaseDataSet.find_surroundings = find_surroundings


def build_parts(
    config: Mapping[str, Any],
    mode: str,
    ranks: Ranks = ONE_RANK,
    surroundings: Surroundings | None = None,
    max_bad_ratio: float | None = None,
    sampler: Sampler | None = None,
    drop_last: bool | None = None,
) -> LoaderParts:
    """Check one mode's section, and build all that it names. The last three arguments replace its own settings."""
    mode = mode_named(mode)
    surroundings = surroundings or find_surroundings()
    section = _section_of(config, mode, surroundings)
    global_config = as_mapping(config.get("Global"), "Global")
    import_plugins(global_config)
    check_global_keys(global_config, surroundings)

    settings = parse_section(LoaderOptions, section.get("loader"), f"{mode}.loader", surroundings)
    if drop_last is not None:
        settings.drop_last = drop_last
    if max_bad_ratio is not None:
        settings.max_bad_ratio = max_bad_ratio
    if settings.max_bad_ratio is None:
        settings.max_bad_ratio = _global_max_bad_ratio(global_config, surroundings)
    sampler = sampler or create_sampler(section.get("sampler"), f"{mode}.sampler", surroundings)

    training_dataset = as_mapping(config.get("Train"), "Train").get("dataset")
    check_splits_agree(training_dataset, section["dataset"], f"{mode}.dataset")
    build_missing_dictionary(training_dataset, global_config, Placement("Train.dataset", surroundings=surroundings))
    placement = Placement(f"{mode}.dataset", mode, first_shape_of(sampler, mode == "Train"), surroundings)
    dataset = create_dataset(section["dataset"], global_config, placement)
    settings.collate_fn = _choose_collator(settings.collate_fn, dataset, global_config, surroundings)
    surroundings.log_checkout_choices(mode)
    return assemble(dataset, mode, settings, sampler, seed_of(global_config), ranks)


def _parts_or_checkouts_builder(
    config: Mapping[str, Any], mode: str, ranks: Ranks, surroundings: Surroundings, can_use_checkouts_loader: bool
) -> LoaderParts | Callable[..., Any]:
    """The parts of ppdata's loader. Or the checkout's `build_dataloader`, if its own loader must run."""
    checkout = surroundings.checkout
    if not isinstance(checkout, Checkout):
        return build_parts(config, mode, ranks, surroundings)
    builder_from_checkout = checkout.builder_to_use(config, mode, can_use_checkouts_loader)
    if builder_from_checkout is not None:
        return builder_from_checkout
    try:
        return build_parts(config, mode, ranks, surroundings, sampler=checkout.sampler_to_use(config, mode, ranks))
    except SamplerNeedsItsLoader as refusal:
        return checkout.builder_for_its_sampler(config, mode, can_use_checkouts_loader, refusal)


def _load_framework(tensors: str, device: Any) -> tuple[_LoaderClass, Ranks]:
    """Only the framework that is asked for is imported."""
    if tensors == "paddle":
        if find_spec("paddle") is None:
            raise ModuleNotFoundError(
                "PaddlePaddle is not installed. Install ppdata with its [cpu] or [gpu] extra, or pass tensors='numpy' "
                "or tensors='torch'.",
                name="paddle",
            )
        from ppdata.adapters import paddle

        return paddle.PaddleLoader, paddle.current_ranks()
    if tensors == "torch":
        if find_spec("torch") is None:
            raise ConfigError("tensors='torch' needs PyTorch. Install it, or install ppdata with its [torch] extra.")
        from ppdata.adapters import torch

        return torch.TorchLoader, torch.current_ranks()
    if tensors != "numpy":
        raise ConfigError(f"tensors={tensors!r} is unknown. {suggest(tensors, _TENSOR_KINDS)}")
    if device not in (None, "cpu"):
        raise ConfigError(f"NumPy arrays cannot go to the device {device!r}. Use tensors='paddle' or 'torch'.")
    return (lambda parts, logger, epoch, device: NumpyLoader(parts, logger, epoch)), ONE_RANK


def _checked_ranks(rank: int | None, world_size: int | None, framework_ranks: Ranks) -> Ranks:
    if rank is None and world_size is None:
        return framework_ranks
    if rank is None and world_size == 1:
        return ONE_RANK
    # Otherwise every process would take the framework's rank 0, and all would train on the same samples.
    if rank is None and world_size != framework_ranks.world_size:
        raise ConfigError(f"With world_size={world_size!r}, also give this process's `rank`.")
    rank = framework_ranks.rank if rank is None else rank
    world_size = framework_ranks.world_size if world_size is None else world_size
    are_whole_numbers = hasattr(rank, "__index__") and hasattr(world_size, "__index__")
    if not (are_whole_numbers and 0 <= rank < world_size):
        raise ConfigError(f"rank must be a whole number from 0 and below world_size={world_size!r}, but is {rank!r}.")
    return Ranks(int(rank), int(world_size))


def _section_of(config: Mapping[str, Any], mode: str, surroundings: Surroundings) -> dict[str, Any]:
    section = as_mapping(as_mapping(config, "The config").get(mode), mode)
    if "dataset" not in section:
        raise ConfigError(f"{mode}.dataset: the config has no such section.")
    for key in section:
        if key not in _KEYS_OF_A_MODE:
            error = ConfigError(f"{mode}.{key}: unknown key. {suggest(key, _KEYS_OF_A_MODE)}")
            surroundings.refuse_or_warn(error, "It is ignored.")
    return section if surroundings.is_strict else without_ignored_settings(section, mode, surroundings)


@options
class _GlobalLimit:
    max_bad_ratio: Proportion = DEFAULT_MAX_BAD_RATIO


def _global_max_bad_ratio(global_config: Mapping[str, Any], surroundings: Surroundings) -> float:
    given = {"max_bad_ratio": global_config["max_bad_ratio"]} if "max_bad_ratio" in global_config else {}
    return parse_section(_GlobalLimit, given, "Global", surroundings).max_bad_ratio


def _choose_collator(
    name: object, dataset: BaseDataSet, global_config: Mapping[str, Any], surroundings: Surroundings
) -> object:
    """The checkout's collator if that must be used. Otherwise `name`, as it is."""
    if not isinstance(name, str) or surroundings.checkout is None:
        return name
    # PaddleOCR's LaTeXOCRDataSet makes whole batches, which only its own collator takes.
    must_come_from_checkout = name == "LaTeXOCRCollator" and isinstance(dataset, PaddleOCRDataset)
    is_built_in = name in COLLATORS and not must_come_from_checkout
    class_from_checkout = surroundings.checkout.class_to_use("collator", name, is_built_in, global_config)
    return name if class_from_checkout is None else class_from_checkout()
