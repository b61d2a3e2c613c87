"""Saving and loading checkpoints. A checkpoint called NAME has up to three files:

- `NAME.state.npz` has all that resuming needs, including the weights. It is one file, so it is replaced in one step.
- `NAME.pdparams` has only the weights, for `paddle.load`.
- `NAME.dict.txt` is a copy of the dictionary.
"""

import json
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import paddle
from paddle import nn

from ppdata.base.atomic_files import move_into_new_folder, replacing
from ppdata.base.errors import ConfigError, FileInUse
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.samples import Shaped
from ppdata.commands.models.weights import (
    BEST,
    CHECKPOINT_VERSION,
    DICTIONARY_ENDING,
    LATEST,
    STATE_ENDING,
    WEIGHTS_ENDING,
    Weights,
    find_file,
    read_progress,
)

# In the state file, the name of each array begins with one of these.
_MODEL_PREFIX = "model/"
_OPTIMIZER_PREFIX = "optimizer/"


class Progress(TypedDict):
    """The part of a checkpoint that is stored as JSON."""

    loader: dict[str, Any]  # the training loader's `state_dict`
    best: dict[str, float] | None  # the best scores so far
    meaning: Sequence[str] | None  # the task's `class_names`
    line_input: dict[str, Any] | None  # how a recognizer's lines are prepared; older checkpoints lack this key


class Checkpoints:
    """Saves the model and the optimizer into `folder`, and loads them from any checkpoint."""

    def __init__(
        self, folder: Path, model: nn.Layer, optimizer: paddle.optimizer.Optimizer, dictionary: Path | None
    ) -> None:
        self.folder = folder
        self._model = model
        self._optimizer = optimizer
        self._dictionary = dictionary.read_bytes() if dictionary else None
        # While this is False, any checkpoints in the folder are from another run.
        self._may_overwrite = False
        self._start_time = time.strftime("%Y%m%d_%H%M%S")

    def save(self, name: str, progress: Progress) -> Path:
        """Returns the checkpoint's path. It has another name if Windows cannot replace the old checkpoint."""
        try:
            if not self._may_overwrite:
                self._move_earlier_run_away()
                self._may_overwrite = True
            self._write(name, progress)
        except FileInUse:
            spare_name = f"{name}_{self._start_time}"
            self._write(spare_name, progress)
            DEFAULT_LOGGER.warning(
                f"Another program has a checkpoint in {self.folder} open, so {name} was saved as {spare_name}."
            )
            return self.folder / spare_name
        return self.folder / name

    def _write(self, name: str, progress: Progress) -> None:
        arrays = _arrays_of(self._model, _MODEL_PREFIX) | _arrays_of(self._optimizer, _OPTIMIZER_PREFIX)
        progress_text = json.dumps({"version": CHECKPOINT_VERSION, **progress})
        with replacing(self.folder / f"{name}{STATE_ENDING}") as draft:
            np.savez(draft, progress=progress_text, **arrays)
        with replacing(self.folder / f"{name}{WEIGHTS_ENDING}") as draft:
            paddle.save(self._model.state_dict(), str(draft))
        if self._dictionary is not None:
            with replacing(self.folder / f"{name}{DICTIONARY_ENDING}") as draft:
                draft.write_bytes(self._dictionary)

    def resume(self, checkpoint: Path) -> Progress:
        """Restore the model and the optimizer, and return the progress that was saved with them."""
        path = find_file(checkpoint, STATE_ENDING, "Global.checkpoints")
        progress = cast("Progress", read_progress(path))
        try:
            with np.load(path) as archive:
                arrays = dict(archive)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise ConfigError(f"Global.checkpoints: {path} is damaged: {error}") from None
        weights = _arrays_under(_MODEL_PREFIX, arrays)
        unfit_names = names_that_do_not_fit(self._model, weights)
        if unfit_names:
            raise ConfigError(
                f"Global.checkpoints: {path} is from another model or dictionary: {', '.join(unfit_names)} do not fit. "
                "To start from the weights that do fit, give it as Global.pretrained_model."
            )
        self._model.set_state_dict(weights)
        optimizer_state = _arrays_under(_OPTIMIZER_PREFIX, arrays)
        self._optimizer.set_state_dict({name: paddle.to_tensor(array) for name, array in optimizer_state.items()})
        self._may_overwrite = path.parent.resolve() == self.folder.resolve()
        return progress

    def start_from(self, path: Path, saved_weights: Weights) -> None:
        """Load only the weights that fit. For example, the last layer does not fit if there are more classes."""
        new_weights = self._model.state_dict()
        unfit_names = names_that_do_not_fit(self._model, saved_weights)
        if len(unfit_names) > len(new_weights) / 2:
            raise ConfigError(
                f"Global.pretrained_model: {path} is from another model, since most of its weights do not fit. "
                "Use the Architecture section that it was trained with."
            )
        if unfit_names:
            DEFAULT_LOGGER.warning(f"{path}: {', '.join(unfit_names)} do not fit this model, and start untrained")
        fitting_weights = {name: saved_weights[name] for name in new_weights if name not in unfit_names}
        self._model.set_state_dict({**new_weights, **fitting_weights})

    def _move_earlier_run_away(self) -> None:
        endings = (WEIGHTS_ENDING, STATE_ENDING, DICTIONARY_ENDING)
        paths = [self.folder / f"{name}{ending}" for name in (LATEST, BEST) for ending in endings]
        earlier_files = [path for path in paths if path.exists()]
        if not earlier_files:
            return
        number = 1
        while (self.folder / f"earlier_{number}").exists():
            number += 1
        new_folder = self.folder / f"earlier_{number}"
        move_into_new_folder(earlier_files, new_folder)
        DEFAULT_LOGGER.info(f"Moved an earlier run's checkpoints to {new_folder}")


def names_that_do_not_fit(model: nn.Layer, saved_weights: Mapping[str, Shaped]) -> list[str]:
    """Name the model's weights that are missing from `saved_weights`, or have another shape there."""
    return [
        name
        for name, weight in model.state_dict().items()
        if name not in saved_weights or list(saved_weights[name].shape) != list(weight.shape)
    ]


def _arrays_of(holder: nn.Layer | paddle.optimizer.Optimizer, prefix: str) -> dict[str, Any]:
    return {f"{prefix}{name}": tensor.numpy() for name, tensor in holder.state_dict().items()}


def _arrays_under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
