"""Where a loader stands in its epochs, and saving that as a state."""

import json
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ppdata.base.errors import ConfigError
from ppdata.base.random_keys import derive_key
from ppdata.batching.batch_maker import BatchMaker

STATE_VERSION = 2
_READABLE_VERSIONS = (1, 2)  # version 1 compares fewer of an LMDB's labels
# For each key of a state that must match, how a message describes the difference.
_DIFFERENCES = {
    "world_size": "a world size of {}, not {}",
    "seed": "the seed {}, not {}",
    "data": "other data",
    "plan": "other batch sizes, ratios or shuffling, or another sampler",
}


@dataclass(eq=False)
class Iteration:
    """One `for` loop over a loader."""

    epoch: int
    first_step: int


class Position:
    """The epoch and the step of the next batch. It is also the loader's `batch_sampler`."""

    def __init__(self, batch_maker: BatchMaker, epoch: int) -> None:
        self._datasets = batch_maker.datasets
        self._plan = batch_maker.plan
        self.batch_size = self._plan.schedule.scales[0].size
        self.epoch = _checked_epoch(epoch)
        self.step = 0
        self._running: Iteration | None = None  # only the newest iteration moves the position
        self._was_selected_by_trainer = False
        self._identity_by_version: dict[int, dict[str, int | str]] = {}

    def __len__(self) -> int:
        return self._plan.steps

    def __iter__(self) -> Iterator[list[int]]:
        """The indices that are planned for each batch of the current epoch."""
        for step in range(len(self)):
            parts = self._plan.draw(self.epoch, step).parts
            yield [index for part in parts for index in part.indices]

    def go_to_epoch(self, epoch: int) -> None:
        # Many training loops set the epoch before each epoch. That must not undo a state that was just restored.
        is_already_there = self._running is None and epoch == self.epoch
        if not is_already_there:
            self.epoch = _checked_epoch(epoch)
            self.step = 0
        self._running = None
        self._was_selected_by_trainer = False

    def select_epoch(self, epoch: int) -> None:
        """What `dataset.reset_data_lines` does."""
        self.go_to_epoch(epoch)
        self._was_selected_by_trainer = True

    def set_epoch(self, epoch: int) -> None:
        # PaddleOCR's trainer follows `reset_data_lines` with `set_epoch(0)`, whatever the epoch is.
        if not (self._was_selected_by_trainer and epoch == 0):
            self.go_to_epoch(epoch)

    def begin_iteration(self) -> Iteration:
        if self._running is not None:  # the last loop was left early
            self._go_to_next_epoch()
        self._running = Iteration(self.epoch, self.step)
        self._was_selected_by_trainer = False
        return self._running

    def advance(self, iteration: Iteration) -> None:
        if iteration is self._running:
            self.step += 1
            if self.step == len(self):
                self._go_to_next_epoch()

    def _go_to_next_epoch(self) -> None:
        self.epoch += 1
        self.step = 0
        self._running = None

    def state_dict(self) -> dict[str, Any]:
        state = {"version": STATE_VERSION, "epoch": self.epoch, "step": self.step, **self._identity(STATE_VERSION)}
        order_hash = self._plan.hash_of_user_orders(self.epoch, self.step)
        if order_hash is not None:
            state["order"] = order_hash
        return state

    def set_state_dict(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping) or "version" not in state:
            raise ConfigError(f"Expected a loader's state_dict(), but got {state!r:.200}.")
        if state["version"] not in _READABLE_VERSIONS:
            raise ConfigError(f"This loader state has version {state['version']!r}. Upgrade ppdata to read it.")
        for key, value in self._identity(state["version"]).items():
            if state.get(key) != value:
                difference = _DIFFERENCES[key].format(state.get(key), value)
                raise ConfigError(
                    f"This loader state was saved with {difference}, so its position would mean other samples here. "
                    "Undo the change, or start a new epoch with set_epoch()."
                )
        if state.get("step") not in range(len(self)):
            raise ConfigError(f"This loader state has step {state.get('step')!r}, but an epoch has {len(self)}.")
        epoch = _checked_epoch(state.get("epoch"))
        step = int(state["step"])
        if state.get("order") != self._plan.hash_of_user_orders(epoch, step):
            raise ConfigError(
                f"This loader state was saved with another order from the sampler for epoch {epoch}. "
                "Undo the change to the sampler, or start a new epoch with set_epoch()."
            )
        self.epoch = epoch
        self.step = step
        self._running = None

    def _identity(self, version: int) -> dict[str, int | str]:
        """What must be the same for a saved position to mean the same batch."""
        if version not in self._identity_by_version:
            fingerprints = [source.fingerprint(version) for dataset in self._datasets for source in dataset.sources]
            self._identity_by_version[version] = {
                "world_size": self._plan.settings.world_size,
                "seed": self._plan.settings.seed,
                "data": f"{derive_key(*fingerprints):x}",
                "plan": f"{derive_key(json.dumps(self._plan.description())):x}",
            }
        return self._identity_by_version[version]


def _checked_epoch(epoch: Any) -> int:
    if not hasattr(epoch, "__index__") or epoch < 0:
        raise ConfigError(f"An epoch must be a whole number from 0, but it is {epoch!r}.")
    return operator.index(epoch)
