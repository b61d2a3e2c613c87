"""Each contender as an endless stream of batches."""

import importlib
import logging
import os
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any


def batches(loader_name: str, config: dict[str, Any], mode: str) -> Iterator[Any]:
    """Imports happen now, and all else when the first batch is asked for."""
    if ": " in loader_name:
        from benchmarks.other_loaders.setups import other_loaders_batches

        return other_loaders_batches(loader_name, _listed_files(config[mode]["dataset"]), config[mode])
    if loader_name == "floor":
        from benchmarks.floor import floor_batches

        return floor_batches(config, mode)
    import paddle

    if loader_name == "Pillow":
        from benchmarks.plain import plain_loader

        return _endless(lambda: plain_loader(config, mode))
    if loader_name == "ppdata":
        from ppdata import build_dataloader

        seed = None  # ppdata reads Global.seed itself.
    else:
        from ppocr.data import build_dataloader

        seed = config["Global"].get("seed")  # PaddleOCR's trainer passes it in this way.

    logger = logging.getLogger("benchmark")
    logger.disabled = True
    return _endless(lambda: build_dataloader(config, mode, paddle.CPUPlace(), logger, seed))


def _endless(build: Callable[[], Any]) -> Iterator[Any]:
    loader = build()
    while True:
        yield from loader


def bare_samples(loader_name: str, config: dict[str, Any], mode: str) -> Iterator[Any]:
    """`transform` on files that are already in memory, as batches of one."""
    module = importlib.import_module("ppdata" if loader_name == "ppdata" else "ppocr.data")
    dataset = config[mode]["dataset"]
    operators = module.create_operators(dataset["transforms"], config["Global"])
    for content in cycle(Path(name).read_bytes() for name in _listed_files(dataset)[:2000]):
        yield [[module.transform({"image": content, "label": "word"}, operators)]]


def _listed_files(dataset: dict[str, Any]) -> list[str]:
    with open(dataset["label_file_list"][0], encoding="utf-8") as lines:
        return [os.path.join(dataset["data_dir"], line.split("\t")[0]) for line in lines]
