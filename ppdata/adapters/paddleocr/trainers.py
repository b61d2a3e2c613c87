"""Keeping PaddleOCR's trainers on our loader.

Before 3.7, `tools/program.py` imports PaddleOCR's builder for itself, and calls it at the start of each epoch. A user
who changes only the import in `tools/train.py` would therefore train on PaddleOCR's loader. So we give that module
another builder. Ours gives back the loader that is already running, and so the workers are not restarted either.
"""

import logging
import os
import sys
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from types import FunctionType, ModuleType
from typing import Any

import yaml

from ppdata.base.errors import DataError
from ppdata.base.repeated_keys import check_repeated_keys
from ppdata.base.surroundings import Surroundings
from ppdata.base.text_files import read_text

BUILDER = "build_dataloader"


def find_trainer_modules() -> list[ModuleType]:
    """The imported modules that have PaddleOCR's training loop. In a checkout, that is `tools/program.py`."""
    if "ppocr" not in sys.modules:
        return []
    modules = [module for name, module in list(sys.modules.items()) if name != "__main__"]
    return [module for module in modules if type(module) is ModuleType and _has_training_loop(module)]


def _has_training_loop(module: ModuleType) -> bool:
    if BUILDER not in vars(module):
        return False
    functions = [value for value in vars(module).values() if isinstance(value, FunctionType)]
    own_functions = [function for function in functions if function.__globals__ is vars(module)]
    return any("need_reset" in function.__code__.co_names for function in own_functions)


def give_trainers_the_loader(loader: Any, config: Mapping[str, Any], build: Callable[..., Any]) -> None:
    """`loader` is the training loader that `build` has just made from `config`."""
    for module in find_trainer_modules():
        # A builder that the module defines itself is the user's choice.
        if getattr(vars(module)[BUILDER], "__module__", "").partition(".")[0] in ("ppocr", "ppdata"):
            vars(module)[BUILDER] = _NextEpochBuilder(loader, config, build)


def check_config_on_the_command_line(surroundings: Surroundings) -> None:
    """PaddleOCR's scripts read the YAML themselves, and so lose a repeated key in silence."""
    for option, name in pairwise(sys.argv):
        if option in ("-c", "--config") and os.path.isfile(name):
            with suppress(DataError, yaml.YAMLError):  # it is not a config after all
                check_repeated_keys(read_text(name), name, surroundings)


class _NextEpochBuilder:
    def __init__(self, loader: Any, config: Mapping[str, Any], build: Callable[..., Any]) -> None:
        self._loader = weakref.ref(loader)  # so that a loader that the program drops stops its workers
        self._settings = _training_settings(config)
        self._build = build

    def __call__(
        self,
        config: Mapping[str, Any],
        mode: str,
        device: Any = None,
        logger: logging.Logger | None = None,
        seed: int | None = None,
    ) -> Any:
        loader = self._loader()
        asks_for_an_epoch = mode == "Train" and seed is not None
        if loader is not None and asks_for_an_epoch and _training_settings(config) == self._settings:
            loader.set_epoch(seed)
            return loader
        return self._build(config, mode, device, logger, seed)


def _training_settings(config: Mapping[str, Any]) -> str:
    """As text, since a trainer may later change the config in place."""
    return repr([config.get("Global"), config.get("Train")])
