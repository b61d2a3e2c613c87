"""Checkpoints.

`NAME.pdparams` has the weights, for `paddle.load`. `NAME.state.npz` has all that resuming needs, the weights
included, so that one rename makes a checkpoint current. `NAME.dict.txt` is a copy of the dictionary.
"""

import json
import zipfile
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER

CHECKPOINT_VERSION = 1
LATEST, BEST = "latest", "best_accuracy"
_ENDINGS = _WEIGHTS, _STATE, _DICTIONARY = ".pdparams", ".state.npz", ".dict.txt"


class Checkpoints:
    def __init__(self, folder: Path, model: Any, optimizer: Any, dictionary: Path | None) -> None:
        self._dictionary = dictionary.read_bytes() if dictionary else None
        self.folder = folder
        self._model = model
        self._optimizer = optimizer
        self._owns_folder = False

    def save(self, name: str, progress: dict[str, Any]) -> None:
        if not self._owns_folder:
            self._set_earlier_run_aside()
        arrays = {
            f"{part}/{key}": tensor.numpy()
            for part, holder in (("model", self._model), ("optimizer", self._optimizer))
            for key, tensor in holder.state_dict().items()
        }
        with replacing(self.folder / f"{name}{_STATE}") as draft:
            np.savez(draft, progress=json.dumps({"version": CHECKPOINT_VERSION, **progress}), **arrays)
        with replacing(self.folder / f"{name}{_WEIGHTS}") as draft:
            paddle.save(self._model.state_dict(), str(draft))
        if self._dictionary is not None:
            with replacing(self.folder / f"{name}{_DICTIONARY}") as draft:
                draft.write_bytes(self._dictionary)

    def resume(self, prefix: Path) -> dict[str, Any]:
        """Restore the model and the optimizer, and return what was saved as `progress`."""
        path = _with_ending(prefix, _STATE, "Global.checkpoints")
        try:
            with np.load(path) as archive:
                arrays = dict(archive)
            progress = json.loads(arrays.pop("progress").item())
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ConfigError(f"Global.checkpoints: {path} is damaged, or is no checkpoint: {error}") from None
        if progress["version"] != CHECKPOINT_VERSION:
            raise ConfigError(f"{path} has format version {progress['version']}. Upgrade ppdata to read it.")
        weights, moments = (
            {key.removeprefix(part): array for key, array in arrays.items() if key.startswith(part)}
            for part in ("model/", "optimizer/")
        )
        if misfits := self._misfits(weights):
            raise ConfigError(
                f"Global.checkpoints: {path} is of another model or dictionary: {', '.join(misfits)} do not fit. "
                "To start from the weights that do, give it as Global.pretrained_model."
            )
        self._model.set_state_dict(weights)
        self._optimizer.set_state_dict({key: paddle.to_tensor(array) for key, array in moments.items()})
        self._owns_folder = path.parent.resolve() == self.folder.resolve()
        return progress

    def start_from(self, prefix: Path) -> None:
        """Take the weights that fit, as for a new dictionary."""
        path = _with_ending(prefix, _WEIGHTS, "Global.pretrained_model")
        weights, ours = paddle.load(str(path)), self._model.state_dict()
        misfits = self._misfits(weights)
        if len(misfits) > len(ours) / 2:
            raise ConfigError(f"Global.pretrained_model: {path} is of another model.")
        if misfits:
            DEFAULT_LOGGER.warning(f"{path}: {', '.join(misfits)} do not fit this model, and start anew")
        self._model.set_state_dict({key: ours[key] if key in misfits else weights[key] for key in ours})

    def _misfits(self, weights: dict[str, Any]) -> list[str]:
        ours = self._model.state_dict()
        return [key for key in ours if key not in weights or list(weights[key].shape) != list(ours[key].shape)]

    def _set_earlier_run_aside(self) -> None:
        paths = (self.folder / f"{name}{ending}" for name in (LATEST, BEST) for ending in _ENDINGS)
        if earlier := [path for path in paths if path.exists()]:
            aside = next(path for number in count(1) if not (path := self.folder / f"earlier_{number}").exists())
            aside.mkdir()
            for path in earlier:
                path.rename(aside / path.name)
            DEFAULT_LOGGER.info(f"Moved an earlier run's checkpoints to {aside}")
        self._owns_folder = True


def _with_ending(prefix: Path, ending: str, key: str) -> Path:
    prefix = prefix / LATEST if prefix.is_dir() else prefix
    path = prefix.with_name(prefix.name.removesuffix(_WEIGHTS).removesuffix(_STATE) + ending)
    if not path.is_file():
        raise ConfigError(f"{key}: there is no file {path.absolute()}.")
    return path
