"""A Paddle loader for a mix of datasets that were built in Python, and not from a config."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from ppdata.adapters.paddle import PaddleLoader, current_ranks
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import options, parse
from ppdata.base.random_keys import DEFAULT_SEED
from ppdata.base.surroundings import Surroundings
from ppdata.datasets.balanced import Mix
from ppdata.loader.assembly import ONE_RANK, assemble
from ppdata.loader.settings import LoaderOptions
from ppdata.sampling.samplers import create_sampler


@options
class _MixArguments:
    ratio_list: list[NonNegativeFloat]
    steps_per_epoch: PositiveInt | None


class BatchBalancedDataLoader(PaddleLoader):
    """Training batches in which each dataset has a fixed share.

    With the ratios 3 and 1, a batch of 8 has 6 samples from the first dataset and 2 from the second.

    Args:
        dataset_list: ppdata's datasets, or anything else that has a length and indexing.
        ratio_list: each dataset's share of a batch.
        distributed: whether the ranks of `paddle.distributed` divide the data.
        device: where the tensors go. By default, Paddle's current device.
        loader_args: what a config's `loader` section would hold.
        sampler: what a config's `sampler` section would hold.
        steps_per_epoch: by default, an epoch ends when one of the datasets has been used once.
        seed: by default, the `Global.seed` of the first dataset that has one.
        logger: gets the messages about bad samples.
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
        logger = logger or DEFAULT_LOGGER
        given = {"ratio_list": list(ratio_list), "steps_per_epoch": steps_per_epoch}
        arguments = parse(_MixArguments, given, "BatchBalancedDataLoader")
        mix = Mix(dataset_list, arguments.ratio_list, "dataset_list", arguments.steps_per_epoch)
        if seed is None:
            own_seeds = [dataset.seed for dataset in mix.datasets if dataset.seed != DEFAULT_SEED]
            seed = own_seeds[0] if own_seeds else DEFAULT_SEED
        settings = parse(LoaderOptions, loader_args, "loader_args")
        own_sampler = create_sampler(sampler, "sampler", Surroundings(logger))
        ranks = current_ranks() if distributed else ONE_RANK
        super().__init__(assemble(mix, "Train", settings, own_sampler, seed, ranks), logger, device=device)
