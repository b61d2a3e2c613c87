"""From a batch's arrays to Paddle's tensors."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import paddle

from ppdata.errors import ConfigError, DataError

# Paddle reads uint16 as bfloat16, and has no wider unsigned types.
_WIDER = {np.dtype(np.uint16): np.int32, np.dtype(np.uint32): np.int64, np.dtype(np.uint64): np.int64}
_CPU = paddle.CPUPlace()
_BLANK = paddle.Tensor(value=np.zeros(1, np.float32), place=_CPU)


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
    if array.dtype.kind not in "biufc":
        return array.tolist()
    if array.dtype == np.uint64 and array.size and array.max() >> np.uint64(63):
        raise DataError(f"Paddle has no integer type that holds {array.max()}.")
    if not (array.flags.carray and array.dtype.isnative) or array.dtype in _WIDER:
        array = np.require(array, _WIDER.get(array.dtype, array.dtype.newbyteorder("=")), ["C", "W", "A"])
    # Paddle 3.3's constructor leaks about 100 bytes a call, which over a week is gigabytes. A copy leaks nothing.
    tensor = _BLANK._copy_to(_CPU, True)
    tensor.get_tensor().set(array, _CPU, True)
    return tensor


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
    """Copies batches to an accelerator. A thread starts on the next batch while the caller works on this one."""

    def __init__(self, place: Any) -> None:
        self._place = place
        self._pins = paddle.is_compiled_with_cuda()
        # A first copy makes the device current in the thread. Pinning before that would claim memory on GPU 0.
        self._thread = ThreadPoolExecutor(1, "ppdata-upload", lambda: wrap(np.zeros(1))._copy_to(place, True))
        self._next: tuple[Any, Future[Any]] | None = None

    def upload(self, batch: Any, following: Any) -> Any:
        current = self._next[1] if self._next and self._next[0] is batch else self._start(batch)
        self._next = None if following is None else (following, self._start(following))
        return current.result()

    def _start(self, batch: Any) -> Future[Any]:
        return self._thread.submit(map_leaves, self._copy, np.ndarray, batch)

    def _copy(self, array: np.ndarray) -> Any:
        tensor = wrap(array)
        if not isinstance(tensor, paddle.Tensor):
            return tensor
        return (tensor.pin_memory() if self._pins else tensor)._copy_to(self._place, True)

    def close(self) -> None:
        self._next = None
