"""Giving a loader's datasets the automatic cache of decoded images."""

import logging
from collections.abc import Sequence

from ppdata.base.resources import ranks_on_this_machine
from ppdata.datasets.base import Dataset
from ppdata.imaug.common.decode import DecodeImage
from ppdata.pixels.automatic_cache import create_automatic_cache


def add_automatic_cache(datasets: Sequence[Dataset], world_size: int, mode: str, logger: logging.Logger) -> None:
    """All datasets of one loader share a cache. A `DecodeImage` that has the setting `cache_mb` is left as it is."""
    decoders = []
    image_count = 0
    for dataset in datasets:
        own_decoders = [each for each in dataset.ops if isinstance(each, DecodeImage) and each.cache_mb is None]
        if own_decoders:
            decoders += own_decoders
            image_count += len(dataset.records)
    if not decoders:
        return
    # If no launcher says where the other ranks are, they may all be on this machine.
    cache = create_automatic_cache(image_count, ranks_on_this_machine(default=world_size))
    if cache is None:
        logger.info(f"{mode}: the {image_count:,} images do not fit in memory. Each epoch decodes them again.")
        return
    logger.info(
        f"{mode}: the decoded images stay in memory if they all fit in {cache.room() // 2**20:,} MiB. "
        "To turn that off, set Global.cache_mb: 0."
    )
    for decoder in decoders:
        decoder.share_cache(cache)
