"""The loader that gives PyTorch's tensors."""

import logging
import os
from functools import partial
from typing import Any

import numpy as np
import torch

from ppdata.adapters.in_workers import prepare_torch
from ppdata.adapters.staging import TensorLoader, Uploader, ready_for_a_tensor
from ppdata.base.errors import ConfigError
from ppdata.base.samples import Batch
from ppdata.loader.assembly import LoaderParts, Ranks


def current_ranks() -> Ranks:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return Ranks(torch.distributed.get_rank(), torch.distributed.get_world_size())
    # torchrun sets these. So a loader that is built before `init_process_group` also gets its own share.
    return Ranks(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))


class TorchLoader(TensorLoader):
    """Without a `device`, the tensors stay on the CPU, in the memory that the workers wrote them to."""

    _prepare_worker = staticmethod(prepare_torch)

    def __init__(self, parts: LoaderParts, logger: logging.Logger, epoch: int = 0, device: Any = None) -> None:
        device = _checked_device(device)
        if device.type != "cpu":
            self._uploader = Uploader(partial(_upload_array, device), partial(_select_device, device))
        super().__init__(parts, logger, epoch)

    def _convert(self, batch: Batch) -> Any:
        return self._to_device(batch, _as_tensor)


def _checked_device(name: Any) -> "torch.device":
    try:
        device = torch.device("cpu" if name is None else name)
    except (RuntimeError, TypeError) as error:
        raise ConfigError(f"device {name!r}: {error}") from None
    if device.type != "cuda":
        return device
    if not torch.cuda.is_available():
        raise ConfigError(f"device {name!r}: PyTorch finds no GPU. Leave out `device` to get tensors on the CPU.")
    # "cuda" means the caller's current GPU. The thread that copies would otherwise take GPU 0.
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def _as_tensor(array: np.ndarray) -> "torch.Tensor":
    return torch.from_numpy(ready_for_a_tensor(array))


def _upload_array(device: "torch.device", array: np.ndarray) -> "torch.Tensor":
    tensor = _as_tensor(array)
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device)


def _select_device(device: "torch.device") -> None:
    """Pinning before this would claim memory on GPU 0."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
