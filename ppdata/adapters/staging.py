"""What Paddle's and PyTorch's loaders share: arrays in types that both know, and the way to a GPU."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from ppdata.base.errors import DataError
from ppdata.base.samples import Batch
from ppdata.loader.numpy_loader import NumpyLoader, map_arrays

# Paddle reads uint16 as bfloat16. Neither framework can compute with these unsigned types.
_SIGNED_TYPE_FOR = {np.dtype(np.uint16): np.int32, np.dtype(np.uint32): np.int64, np.dtype(np.uint64): np.int64}


def ready_for_a_tensor(array: np.ndarray) -> np.ndarray:
    """The array itself if a tensor can use its memory, and otherwise a copy that a tensor can use."""
    if array.flags.carray and array.dtype.isnative and array.dtype not in _SIGNED_TYPE_FOR:
        return array
    if array.dtype == np.uint64 and array.size and array.max() > np.iinfo(np.int64).max:
        raise DataError(f"A tensor has no integer type that holds {array.max()}.")
    dtype = _SIGNED_TYPE_FOR.get(array.dtype, array.dtype.newbyteorder("="))
    return np.require(array, dtype, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED"])


class Uploader:
    """Copies batches to an accelerator. A thread starts on the next batch while the caller works on this one.

    Only the pinning overlaps with the caller's work. The copy itself waits its turn on the device's default stream.
    It blocks the thread until it is done, and that is what makes it safe to reuse the batch's memory.
    """

    def __init__(self, upload_array: Callable[[np.ndarray], object], select_device: Callable[[], object]) -> None:
        """Both functions run on the thread. `select_device` runs once, before any array is pinned."""
        self._upload_array = upload_array
        self._thread = ThreadPoolExecutor(1, "ppdata-upload", select_device)
        self._next_batch: Batch | None = None
        self._next_upload: Future[Any] | None = None

    def upload(self, batch: Batch, next_batch: Batch | None) -> Any:
        """`next_batch` is the batch that will be asked for next, or None if it has not arrived yet."""
        upload = self._next_upload
        if upload is None or batch is not self._next_batch:
            upload = self._start(batch)
        self._next_batch = next_batch
        self._next_upload = None if next_batch is None else self._start(next_batch)
        return upload.result()

    def forget_next_batch(self) -> None:
        self._next_batch = None
        self._next_upload = None

    def _start(self, batch: Batch) -> Future[Any]:
        return self._thread.submit(map_arrays, self._upload_array, batch)


class TensorLoader(NumpyLoader):
    """The base class of Paddle's and PyTorch's loaders."""

    _uploader: Uploader | None = None  # None if the tensors stay on the CPU

    def close(self) -> None:
        super().close()
        if self._uploader:
            self._uploader.forget_next_batch()

    def _to_device(self, batch: Batch, as_cpu_tensor: Callable[[np.ndarray], object]) -> Any:
        if self._uploader is None:
            return map_arrays(as_cpu_tensor, batch)
        return self._uploader.upload(batch, self._next_batch_if_ready())
