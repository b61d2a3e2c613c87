"""A *parcel* is a function and all that it refers to, pickled once for all spawned workers.

It lies in shared memory. Large arrays stay there, so the workers need no copies of them.
"""

import io
import pickle
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any, NamedTuple

from ppdata.base.errors import ConfigError, PpdataError
from ppdata.base.registry import imported_plugins
from ppdata.base.sending import sending_to_a_worker
from ppdata.base.sharing import SharedBytes, create_shared_bytes
from ppdata.loader.starting.pickler import WorkerPickler
from ppdata.loader.starting.searching import describe_place

_MIN_SHARED_BYTES = 1 << 16
_ALIGNMENT = 64


class CannotBeSent(ConfigError):
    """Something that a spawned worker needs cannot be pickled."""


class _Program(NamedTuple):
    """What a worker must know about the caller's program before it can unpickle the rest."""

    argv: list[str]
    module_files: dict[str, str]  # by the module's name
    plugins: list[str]


class _Place(NamedTuple):
    block: SharedBytes
    start: int
    stop: int

    def view(self) -> memoryview:
        self.block.commit(self.start, self.stop - self.start)
        return memoryview(self.block.mapping)[self.start : self.stop]


class Parcel:
    """Make it in the parent. Then pickle it for each worker, which takes little time and few bytes."""

    def __init__(self, function: Callable[..., None]) -> None:
        buffers: list[memoryview] = []

        def stays_in_the_pickle(buffer: pickle.PickleBuffer) -> bool:
            view = buffer.raw()
            is_small = view.nbytes < _MIN_SHARED_BYTES
            if not is_small:
                buffers.append(view)
            return is_small

        # The stream gets three pickles, which `unpack` reads in the same order.
        stream = io.BytesIO()
        pickle.dump(_Program(sys.argv, _module_files(), imported_plugins), stream)
        pickler = WorkerPickler(function, stream, stays_in_the_pickle)
        with sending_to_a_worker() as self.descriptors:
            try:
                pickler.dump(function)
                pickler.dump(pickler.definitions_of_the_script.copy())  # pickling may add to the original
            except PpdataError:
                raise
            except Exception as error:
                raise CannotBeSent(
                    f"{describe_place(pickler.last_value, function)} cannot be sent to a spawned worker: {error}. "
                    "Make it when it is first used, or leave it out in `__getstate__`. A Source can make it in "
                    "`open`. Or set num_workers: 0."
                ) from error
        self._pickle, *self._buffers = _share([stream.getbuffer().toreadonly(), *buffers])

    def unpack(self) -> Callable[..., None]:
        """In the worker."""
        stream = io.BytesIO(self._pickle.view())
        program: _Program = pickle.load(stream)
        sys.argv = program.argv
        sys.meta_path.append(_KnownFiles(program.module_files))
        # A plugin may do more than define classes. For example, it may teach Pillow a new format.
        for name in program.plugins:
            import_module(name)
        unpickler = pickle.Unpickler(stream, buffers=[place.view() for place in self._buffers])
        function = unpickler.load()
        definitions = unpickler.load()
        # With these, a worker can send back an object of one of the script's classes.
        vars(sys.modules["__main__"]).update(definitions)
        return function


def _share(buffers: list[memoryview]) -> list[_Place]:
    """A worker may write into a writable array. As after a fork, only that worker then sees the change."""
    read_only = _copy_into_one_block([each for each in buffers if each.readonly], copy_on_write=False)
    writable = _copy_into_one_block([each for each in buffers if not each.readonly], copy_on_write=True)
    # `pickle` needs them in their first order.
    return [read_only.pop(0) if each.readonly else writable.pop(0) for each in buffers]


def _copy_into_one_block(buffers: list[memoryview], copy_on_write: bool) -> list[_Place]:
    if not buffers:
        return []
    size = sum(buffer.nbytes + _ALIGNMENT for buffer in buffers)
    block = create_shared_bytes(size, "parcel", copy_on_write=copy_on_write)
    places = []
    start = 0
    for buffer in buffers:
        place = _Place(block, start, start + buffer.nbytes)
        place.view()[:] = buffer
        places.append(place)
        padding = -place.stop % _ALIGNMENT
        start = place.stop + padding
    return places


def _module_files() -> dict[str, str]:
    files = {}
    for name, module in sys.modules.copy().items():
        if "." not in name and type(module) is ModuleType:
            file: Any = vars(module).get("__file__")
            if isinstance(file, str):
                files[name] = file
    return files


class _KnownFiles(MetaPathFinder):
    """Finds a module that the parent has imported, but that is not on `sys.path`. A plugin's file is such a module."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return spec_from_file_location(name, self._files[name]) if name in self._files else None
