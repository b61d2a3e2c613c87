"""From a batch's arrays to Paddle's tensors."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import paddle

from ppdata.errors import ConfigError, DataError

# Paddle reads uint16 as bfloat16, and has no wider unsigned types.
_WIDER = {np.dtype(np.uint16): np.int32, np.dtype(np.uint32): np.int64, np.dtype(np.uint64): np.int64}
_CPU = paddle.CPUPlace()


class TensorMaker:
    """Turns batches of arrays into what Paddle's own DataLoader would give on `device`."""

    def __init__(self, device: Any) -> None:
        self._place = place_of(device)
        self._uploader = None if self._place is None else Uploader(self._place, self._wrap)
        # These GPUs have no float64. Like PaddleOCR, we also look at the current device.
        self._lacks_float64 = "iluvatar" in f"{self._place} {paddle.get_device()}"

    def make(self, batch: Any, next_batch: Any) -> Any:
        """`next_batch` is the batch that will be asked for next, or None if that is not known yet."""
        # A program may switch modes after it has built the loader, so this is asked for each batch.
        if not paddle.in_dynamic_mode():
            return map_leaves(self._for_static_graph, np.ndarray, batch)
        if self._uploader is None:
            return map_leaves(self._wrap, np.ndarray, batch)
        return self._uploader.upload(batch, next_batch)

    def close(self) -> None:
        if self._uploader:
            self._uploader.close()

    def _wrap(self, array: np.ndarray) -> Any:
        return wrap(self._narrowed(array))

    def _for_static_graph(self, array: np.ndarray) -> Any:
        """Making a `paddle.Tensor` in static-graph mode is a segfault. An `Executor` takes this older kind."""
        if not _holds_numbers(array):
            return array.tolist()
        tensor = paddle.base.core.LoDTensor()
        tensor.set(_in_a_type_of_paddle(self._narrowed(array)), self._place or _CPU, self._place is None)
        return tensor

    def _narrowed(self, array: np.ndarray) -> np.ndarray:
        return array.astype(np.float32) if self._lacks_float64 and array.dtype == np.float64 else array


def map_leaves(function: Callable[[Any], Any], kind: Any, batch: Any) -> Any:
    if isinstance(batch, kind):
        return function(batch)
    if isinstance(batch, list | tuple):
        return [map_leaves(function, kind, field) for field in batch]
    if isinstance(batch, dict):
        return {key: map_leaves(function, kind, field) for key, field in batch.items()}
    return batch


def wrap(array: np.ndarray) -> Any:
    """A tensor on the same memory, which it keeps alive. Text and objects become a list."""
    if not _holds_numbers(array):
        return array.tolist()
    # Paddle 3.3's constructor leaks about 100 bytes a call, which over a week is gigabytes. A copy leaks nothing.
    tensor = _blank_tensor()._copy_to(_CPU, True)
    tensor.get_tensor().set(_in_a_type_of_paddle(array), _CPU, True)
    return tensor


@cache
def _blank_tensor() -> Any:
    return paddle.Tensor(value=np.zeros(1, np.float32), place=_CPU)


def _holds_numbers(array: np.ndarray) -> bool:
    return array.dtype.kind in "biufc"


def _in_a_type_of_paddle(array: np.ndarray) -> np.ndarray:
    """The array itself if Paddle can use its memory, and otherwise a copy that Paddle can use."""
    if array.dtype == np.uint64 and array.size and array.max() >> np.uint64(63):
        raise DataError(f"Paddle has no integer type that holds {array.max()}.")
    if array.flags.carray and array.dtype.isnative and array.dtype not in _WIDER:
        return array
    return np.require(array, _WIDER.get(array.dtype, array.dtype.newbyteorder("=")), ["C", "W", "A"])


def place_of(device: Any) -> Any:
    """The accelerator that `device` names, or None for the CPU. Without a `device`, Paddle's current one."""
    if isinstance(device, list | tuple):
        (device,) = device
    device = paddle.get_device() if device is None else device
    if isinstance(device, str):
        try:
            device = paddle.device._convert_to_place(device)
        except ValueError as error:
            raise ConfigError(f"device {device!r}: {error}") from None
    is_cpu = isinstance(device, paddle.CPUPlace) or (hasattr(device, "is_cpu_place") and device.is_cpu_place())
    return None if is_cpu else device


class Uploader:
    """Copies batches to an accelerator. A thread starts on the next batch while the caller works on this one.

    Only the pinning overlaps with the caller's work. The copy itself waits its turn on the device's default stream.
    """

    def __init__(self, place: Any, to_tensor: Callable[[np.ndarray], Any]) -> None:
        self._place = place
        self._to_tensor = to_tensor
        self._pins = paddle.is_compiled_with_cuda()
        self._thread = ThreadPoolExecutor(1, "ppdata-upload", partial(_make_current, place))
        self._next: tuple[Any, Future[Any]] | None = None

    def upload(self, batch: Any, following: Any) -> Any:
        current = self._next[1] if self._next and self._next[0] is batch else self._start(batch)
        self._next = None if following is None else (following, self._start(following))
        return current.result()

    def _start(self, batch: Any) -> Future[Any]:
        return self._thread.submit(map_leaves, self._copy, np.ndarray, batch)

    def _copy(self, array: np.ndarray) -> Any:
        tensor = self._to_tensor(array)
        if not isinstance(tensor, paddle.Tensor):
            return tensor
        return (tensor.pin_memory() if self._pins else tensor)._copy_to(self._place, True)

    def close(self) -> None:
        self._next = None


def _make_current(place: Any) -> None:
    """A first copy makes the device current in this thread. Pinning before that would claim memory on GPU 0."""
    wrap(np.zeros(1, np.float32))._copy_to(place, True)
