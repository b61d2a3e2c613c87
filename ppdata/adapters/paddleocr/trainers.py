"""Keeping PaddleOCR's trainers on ppdata's loader.

Before 3.7, `tools/program.py` imports PaddleOCR's builder for itself, and calls it at the start of each epoch. A user
who changes only the import in `tools/train.py` would therefore train on PaddleOCR's loader. So ppdata gives that module
another builder. It returns the loader that is already running, and so the workers are not restarted either.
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
from ppdata.loader.numpy_loader import NumpyLoader

# The name of the function that builds a loader, in PaddleOCR and in ppdata.
BUILDER = "build_dataloader"


def find_trainer_modules() -> list[ModuleType]:
    """Find the imported modules that have PaddleOCR's training loop. In a checkout, that is `tools/program.py`."""
    if "ppocr" not in sys.modules:
        return []
    modules = [module for name, module in list(sys.modules.items()) if name != "__main__"]
    # Subclasses of ModuleType are skipped, because some of them import more when they are looked at.
    return [module for module in modules if type(module) is ModuleType and _has_training_loop(module)]


def _has_training_loop(module: ModuleType) -> bool:
    """Whether the module has a builder, and defines a function that reads `need_reset`, as the training loop does."""
    if BUILDER not in vars(module):
        return False
    functions = [value for value in vars(module).values() if isinstance(value, FunctionType)]
    defined_here = [function for function in functions if function.__globals__ is vars(module)]
    return any("need_reset" in function.__code__.co_names for function in defined_here)


def give_trainers_the_loader(loader: NumpyLoader, config: Mapping[str, Any], build: Callable[..., Any]) -> None:
    """Replace the builder in each trainer module. `loader` is what `build` has just made from `config`'s `Train`."""
    for module in find_trainer_modules():
        builder = vars(module)[BUILDER]
        package_of_builder = getattr(builder, "__module__", "").partition(".")[0]
        # A builder from any other package is the user's choice, and stays.
        if package_of_builder in ("ppocr", "ppdata"):
            vars(module)[BUILDER] = _NextEpochBuilder(loader, config, build)


def check_config_on_the_command_line(surroundings: Surroundings) -> None:
    """Look for repeated keys in the file after `-c`. PaddleOCR's scripts read it themselves, and do not notice them."""
    for option, name in pairwise(sys.argv):
        if option in ("-c", "--config") and os.path.isfile(name):
            with suppress(DataError, yaml.YAMLError):  # The file is not a config.
                check_repeated_keys(read_text(name), name, surroundings)


class _NextEpochBuilder:
    """A `build_dataloader` for the training loop, which asks for each epoch with `seed=epoch`.

    If the settings are still the same, this moves the running loader to that epoch. Otherwise it builds a new loader.
    """

    def __init__(self, loader: NumpyLoader, config: Mapping[str, Any], build: Callable[..., Any]) -> None:
        # The reference is weak, so that the loader stops its workers when the program no longer uses it.
        self._loader = weakref.ref(loader)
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
        can_reuse = mode == "Train" and _training_settings(config) == self._settings
        if can_reuse and loader is not None and seed is not None:
            loader.set_epoch(seed)
            return loader
        return self._build(config, mode, device, logger, seed)


def _training_settings(config: Mapping[str, Any]) -> str:
    """Return the settings as text. That is a copy, which stays the same if a trainer changes the config in place."""
    return repr([config.get("Global"), config.get("Train")])
