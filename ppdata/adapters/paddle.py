"""The loader that gives Paddle's tensors."""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ppdata.adapters.importing_paddle import import_paddle
from ppdata.adapters.in_workers import prepare_paddle
from ppdata.adapters.staging import TensorLoader, Uploader, ready_for_a_tensor
from ppdata.base.errors import ConfigError
from ppdata.base.samples import Batch
from ppdata.loader.assembly import LoaderParts, Ranks
from ppdata.loader.numpy_loader import map_arrays

if TYPE_CHECKING:
    import paddle
else:
    paddle = import_paddle()

_CPU = paddle.CPUPlace()
_Convert = Callable[[np.ndarray], object]


def current_ranks() -> Ranks:
    return Ranks(paddle.distributed.get_rank(), paddle.distributed.get_world_size())


class PaddleLoader(TensorLoader, paddle.io.DataLoader):
    """A `paddle.io.DataLoader`. None of that class's own code runs, so its constructor is not called."""

    _prepare_worker = staticmethod(prepare_paddle)

    def __init__(self, parts: LoaderParts, logger: logging.Logger, epoch: int = 0, device: Any = None) -> None:
        self._place = place_of(device)
        # These GPUs have no float64. Like PaddleOCR, we also look at the current device.
        self._lacks_float64 = "iluvatar" in f"{self._place} {paddle.get_device()}"
        if self._place is not None:
            upload_array = partial(_upload_array, self._place, paddle.is_compiled_with_cuda())
            self._uploader = Uploader(self._with_known_type(upload_array), partial(_select_device, self._place))
        super().__init__(parts, logger, epoch)

    def _convert(self, batch: Batch) -> Any:
        # A program may switch modes after it has built the loader, so this is asked for each batch.
        if not paddle.in_dynamic_mode():
            return map_arrays(self._with_known_type(partial(_as_static_graph_tensor, self._place)), batch)
        return self._to_device(batch, self._with_known_type(as_tensor))

    def _with_known_type(self, convert: _Convert) -> _Convert:
        """`convert`, but with float32 in place of float64 if the device needs that."""
        return partial(_without_float64, convert) if self._lacks_float64 else convert


def as_tensor(array: np.ndarray) -> Any:
    """A CPU tensor on the array's own memory, which it keeps alive."""
    # Paddle 3.3's constructor leaks about 100 bytes a call, which over a week is gigabytes. A copy leaks nothing.
    tensor = _blank_tensor()._copy_to(_CPU, True)
    tensor.get_tensor().set(ready_for_a_tensor(array), _CPU, True)
    return tensor


def place_of(device: Any) -> Any:
    """The accelerator that `device` names, or None for the CPU. Without a `device`, it is Paddle's current one."""
    if isinstance(device, list | tuple):
        (device,) = device
    if device is None:
        device = paddle.get_device()
    if isinstance(device, str):
        try:
            device = paddle.device._convert_to_place(device)
        except ValueError as error:
            raise ConfigError(f"device {device!r}: {error}") from None
    is_cpu = isinstance(device, paddle.CPUPlace) or (hasattr(device, "is_cpu_place") and device.is_cpu_place())
    return None if is_cpu else device


@cache
def _blank_tensor() -> Any:
    return paddle.Tensor(value=np.zeros(1, np.float32), place=_CPU)


def _as_static_graph_tensor(place: Any, array: np.ndarray) -> Any:
    """Making a `paddle.Tensor` in static-graph mode is a segfault. An `Executor` takes this older kind."""
    tensor = paddle.base.core.LoDTensor()
    shares_memory = place is None
    tensor.set(ready_for_a_tensor(array), _CPU if place is None else place, shares_memory)
    return tensor


def _without_float64(convert: _Convert, array: np.ndarray) -> object:
    return convert(array.astype(np.float32) if array.dtype == np.float64 else array)


def _upload_array(place: Any, can_pin: bool, array: np.ndarray) -> Any:
    tensor = as_tensor(array)
    if can_pin:
        tensor = tensor.pin_memory()
    return tensor._copy_to(place, True)


def _select_device(place: Any) -> None:
    """A first copy makes the device current in this thread. Pinning before that would claim memory on GPU 0."""
    as_tensor(np.zeros(1, np.float32))._copy_to(place, True)
