"""Where a loader stands, and that as a state to save."""

import json
import operator
from collections.abc import Mapping
from typing import Any

from ppdata.errors import ConfigError
from ppdata.pipeline import Pipeline
from ppdata.rng import derive_key

STATE_VERSION = 2
_READABLE_VERSIONS = (1, 2)  # version 1 compares fewer of an LMDB's labels


class Cursor:
    """The position of the next batch to hand over. It is also the loader's `batch_sampler`."""

    def __init__(self, pipeline: Pipeline, epoch: int) -> None:
        self._pipeline = pipeline
        self._plan = pipeline.plan
        self.batch_size = self._plan.schedule.scales[0].size
        self.epoch, self.step = _as_epoch(epoch), 0
        self._iteration: object | None = None  # the one that is moving the cursor
        self._selected = False
        self._identities: dict[int, dict[str, Any]] = {}  # by state version

    def __len__(self) -> int:
        return self._plan.steps

    def __iter__(self) -> Any:
        """The indices planned for each batch of the current epoch."""
        for step in range(len(self)):
            yield [index for tickets in self._plan.draw(self.epoch, step).tickets for index in tickets.indices]

    def jump(self, epoch: int) -> None:
        """Go to an epoch's start; but a restored position within that epoch stands, for a loop that sets each epoch."""
        if self._iteration is not None or epoch != self.epoch:
            self.epoch, self.step = _as_epoch(epoch), 0
        self._iteration, self._selected = None, False

    def select_epoch(self, epoch: int) -> None:
        self.jump(epoch)
        self._selected = True

    def set_epoch(self, epoch: int) -> None:
        # PaddleOCR's trainer follows `reset_data_lines` with `set_epoch(0)`, whatever the epoch.
        if not (self._selected and epoch == 0):
            self.jump(epoch)

    def begin(self) -> tuple[object, int, int]:
        """Start an iteration: a token for `advance`, the epoch and the first step."""
        if self._iteration is not None:  # the last one was left early
            self.epoch, self.step = self.epoch + 1, 0
        self._iteration, self._selected = object(), False
        return self._iteration, self.epoch, self.step

    def advance(self, iteration: object) -> None:
        if iteration is self._iteration:
            self.step += 1
            if self.step == len(self):
                self.epoch, self.step, self._iteration = self.epoch + 1, 0, None

    def state_dict(self) -> dict[str, Any]:
        return {"version": STATE_VERSION, "epoch": self.epoch, "step": self.step, **self._identity(STATE_VERSION)}

    def set_state_dict(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping) or "version" not in state:
            raise ConfigError(f"Expected a loader's state_dict(), but got {state!r:.200}.")
        if state["version"] not in _READABLE_VERSIONS:
            raise ConfigError(f"This loader state has version {state['version']!r}. Upgrade ppdata to read it.")
        for key, value in self._identity(state["version"]).items():
            if state.get(key) != value:
                raise ConfigError(
                    f"This loader state was saved with {_DIFFERENCES[key].format(state.get(key), value)}, so its "
                    f"position means nothing here. Undo the change, or start an epoch anew with set_epoch()."
                )
        if state.get("step") not in range(len(self)):
            raise ConfigError(f"This loader state has step {state.get('step')!r}, but an epoch has {len(self)}.")
        self.epoch, self.step, self._iteration = _as_epoch(state.get("epoch")), int(state["step"]), None

    def _identity(self, version: int) -> dict[str, Any]:
        """What must be the same for a saved position to mean the same batch."""
        if version not in self._identities:
            sources = [source for member in self._pipeline.members for source in member.sources]
            self._identities[version] = {
                "world_size": self._plan.order.world_size,
                "seed": self._plan.order.seed,
                "data": f"{derive_key(*(source.fingerprint(version) for source in sources)):x}",
                "plan": f"{derive_key(json.dumps(self._plan.description())):x}",
            }
        return self._identities[version]


_DIFFERENCES = {
    "world_size": "a world size of {}, not {}",
    "seed": "the seed {}, not {}",
    "data": "other data",
    "plan": "other batch sizes, ratios or shuffling",
}


def _as_epoch(epoch: Any) -> int:
    if not hasattr(epoch, "__index__") or epoch < 0:
        raise ConfigError(f"An epoch is a whole number from 0, unlike {epoch!r}.")
    return operator.index(epoch)
