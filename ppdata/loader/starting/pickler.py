"""Pickling for a spawned worker. cloudpickle sends the code of what a script or a notebook defines."""

import io
import logging
import os
import pickle
import sys
from collections.abc import Callable
from functools import cached_property, lru_cache
from types import FunctionType
from typing import Any, BinaryIO

import cloudpickle
import lmdb
from numba.core.dispatcher import Dispatcher

from ppdata.loader.starting.open_lmdbs import recipe_for_environment, recipe_for_transaction
from ppdata.loader.starting.searching import walk
from ppdata.sources.storage.lmdb_reader import LMDBReader, open_lmdb

_CACHED_FUNCTION = type(lru_cache(len))


class WorkerPickler(cloudpickle.Pickler):
    """Knows how to send some things that `pickle` refuses. `root` is the object that it will pickle.

    `stays_in_the_pickle` is asked about the bytes of each array. If it says no, it must send those bytes itself.
    """

    def __init__(
        self, root: object, stream: io.BytesIO, stays_in_the_pickle: Callable[[pickle.PickleBuffer], bool]
    ) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL, stays_in_the_pickle)
        self._root = root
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
        if _can_be_opened_again(value):
            return _open_at, (os.path.abspath(value.name), isinstance(value, io.BufferedReader), value.tell())
        if isinstance(value, lmdb.Environment):
            return recipe_for_environment(value)
        if isinstance(value, lmdb.Transaction):
            return recipe_for_transaction(value, self._lmdb_environments)
        return super().reducer_override(value)

    @cached_property
    def _lmdb_environments(self) -> list[lmdb.Environment]:
        return [value for _, value in walk(self._root) if isinstance(value, lmdb.Environment)]


def _module_that_has(definition: Any) -> str | None:
    """The name of the module in which the definition is found under its own name."""
    module_name = getattr(definition, "__module__", "")
    found = getattr(sys.modules.get(module_name), getattr(definition, "__qualname__", ""), None)
    return module_name if found is definition else None


def _can_be_imported(definition: Any) -> bool:
    return _module_that_has(definition) not in (None, "__main__")


def _can_be_opened_again(value: Any) -> bool:
    """Whether it is a binary file that is open only for reading, and its name still leads to it."""
    file = value.raw if type(value) is io.BufferedReader else value
    if type(file) is not io.FileIO or file.closed or file.writable():
        return False
    has_a_path = not isinstance(file.name, int) and os.path.isfile(file.name)
    return has_a_path and os.path.samestat(os.fstat(file.fileno()), os.stat(file.name))


def _open_at(path: str, is_buffered: bool, position: int) -> BinaryIO:
    file = open(path, "rb", buffering=io.DEFAULT_BUFFER_SIZE if is_buffered else 0)  # noqa: SIM115
    file.seek(position)
    return file


def _make_cached_property(function: Callable[[Any], Any], name: str) -> cached_property:
    result = cached_property(function)
    result.attrname = name
    return result


def _make_cached_function(function: Callable[..., Any], settings: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**settings)(function)
