"""The two ways to make a loader: from a config, and from datasets built in Python."""

import logging
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from ppdata.assemble import LoaderOptions, assemble, assemble_from
from ppdata.datasets.balanced import Mix
from ppdata.datasets.base import mode_named
from ppdata.forks import as_strict_as_the_caller_expects, current_fork, stands_in_for_paddleocr
from ppdata.loader.dataloader import DataLoader, rank_and_world_size
from ppdata.log import current_logger, logging_to
from ppdata.options import options, parse
from ppdata.rng import DEFAULT_SEED
from ppdata.sampling.samplers import create_sampler


def build_dataloader(
    config: Mapping[str, Any],
    mode: str,
    device: Any = None,
    logger: logging.Logger | None = None,
    seed: int | None = None,
) -> DataLoader:
    """The loader for `Train`, `Eval` or `Test`. As in PaddleOCR 2.x, `seed=n` selects epoch n."""
    with logging_to(logger), as_strict_as_the_caller_expects():
        if (fork := current_fork()) and (builder := fork.own_builder(config, mode_named(mode))):
            return builder(deepcopy(config), mode_named(mode), device, logger or current_logger(), seed)
        loader = DataLoader(assemble(config, mode, *rank_and_world_size()), device, current_logger(), seed or 0)
        if mode_named(mode) == "Train" and stands_in_for_paddleocr():
            from ppdata.compat.trainers import check_config_on_the_command_line, give_trainers_the_loader

            check_config_on_the_command_line()
            give_trainers_the_loader(loader, config, build_dataloader)
        return loader


@options
class _MixArguments:
    ratio_list: list[NonNegativeFloat]
    steps_per_epoch: PositiveInt | None


class BatchBalancedDataLoader(DataLoader):
    """Training batches that hold each dataset in its share. Anything with a length and indexing is a dataset.

    `loader_args` is a `loader` section and `sampler` a `sampler` section. The seed is by default the `Global.seed`
    of the first dataset that has one.
    """

    def __init__(
        self,
        dataset_list: Sequence[Any],
        ratio_list: Sequence[float],
        distributed: bool = False,
        device: Any = None,
        loader_args: Mapping[str, Any] | None = None,
        *,
        sampler: Mapping[str, Any] | None = None,
        steps_per_epoch: int | None = None,
        seed: int | None = None,
        logger: logging.Logger | None = None,
    ) -> None:
        given = {"ratio_list": list(ratio_list), "steps_per_epoch": steps_per_epoch}
        arguments = parse(_MixArguments, given, "BatchBalancedDataLoader")
        mix = Mix(dataset_list, arguments.ratio_list, "dataset_list", arguments.steps_per_epoch)
        if seed is None:
            seed = next((member.seed for member in mix.members if member.seed != DEFAULT_SEED), DEFAULT_SEED)
        settings = parse(LoaderOptions, loader_args, "loader_args")
        scales = create_sampler(sampler, "sampler")
        ranks = rank_and_world_size() if distributed else (0, 1)
        super().__init__(
            assemble_from(mix, "Train", settings, scales, seed, *ranks), device, logger or current_logger()
        )
