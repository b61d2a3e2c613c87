"""Pickling for a spawned worker. cloudpickle sends the code of what a script or a notebook defines."""

import logging
import sys
from collections.abc import Callable
from functools import cached_property, lru_cache
from types import FunctionType
from typing import Any

import cloudpickle
from numba.core.dispatcher import Dispatcher

from ppdata.sources.storage.lmdb_reader import LMDBReader, open_lmdb
from ppdata.sources.storage.read_ahead import ReadAhead

_CACHED_FUNCTION = type(lru_cache(len))


class WorkerPickler(cloudpickle.Pickler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.last_value: object = None  # after an error, this is what could not be pickled
        self.definitions_of_the_script: dict[str, object] = {}

    def reducer_override(self, value: Any) -> Any:
        """`pickle` calls this for every value except plain numbers, strings and containers."""
        self.last_value = value
        if isinstance(value, type | FunctionType) and _module_that_has(value) == "__main__":
            self.definitions_of_the_script[value.__qualname__] = value
        if isinstance(value, logging.Logger):  # `pickle` refuses one that does not come from `getLogger`
            return logging.getLogger, (value.name,)
        if isinstance(value, cached_property):  # before Python 3.12, it holds a lock
            return _make_cached_property, (value.func, value.attrname)
        if isinstance(value, Dispatcher) and _can_be_imported(value):  # by value, Numba would compile it again
            return value.__qualname__
        if isinstance(value, _CACHED_FUNCTION) and not _can_be_imported(value):
            return _make_cached_function, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, LMDBReader):
            return open_lmdb, (value.path, value.environment.flags()["readahead"])
        if isinstance(value, ReadAhead):  # without its threads
            return ReadAhead, (value._max_threads,)
        return super().reducer_override(value)


def _module_that_has(definition: Any) -> str | None:
    """The name of the module in which the definition is found under its own name."""
    module_name = getattr(definition, "__module__", "")
    found = getattr(sys.modules.get(module_name), getattr(definition, "__qualname__", ""), None)
    return module_name if found is definition else None


def _can_be_imported(definition: Any) -> bool:
    return _module_that_has(definition) not in (None, "__main__")


def _make_cached_property(function: Callable[[Any], Any], name: str) -> cached_property:
    result = cached_property(function)
    result.attrname = name
    return result


def _make_cached_function(function: Callable[..., Any], settings: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**settings)(function)
