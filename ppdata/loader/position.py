"""Where a loader stands in its epochs."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ppdata.base.errors import ConfigError
from ppdata.batching.batch_maker import BatchMaker
from ppdata.loader.state import States
from ppdata.sampling.planner import Replan
from ppdata.sampling.timetable import Timetable


@dataclass(eq=False)
class Iteration:
    """One `for` loop over a loader."""

    epoch: int
    first_step: int


class Position:
    """The epoch and the step of the next batch. It is also the loader's `batch_sampler`."""

    def __init__(self, batch_maker: BatchMaker, replan: Replan, epoch: int) -> None:
        self._batch_maker = batch_maker
        self._states = States(batch_maker.datasets, batch_maker.plan, replan)
        self.batch_size = batch_maker.plan.schedule.scales[0].size
        self.epoch = _checked_epoch(epoch)
        self.step = 0
        self._running: Iteration | None = None  # only the newest iteration moves the position
        self._was_selected_by_trainer = False

    def __len__(self) -> int:
        return self._batch_maker.timetable.steps_in(self.epoch)

    def __iter__(self) -> Iterator[list[int]]:
        """The indices that are planned for each batch of the current epoch."""
        timetable = self._batch_maker.timetable
        for step in range(timetable.first_step_in(self.epoch), len(self)):
            _, batch = timetable.draw(self.epoch, step)
            yield [index for part in batch.parts for index in part.indices]

    @property
    def epochs_done(self) -> float:
        return self.epoch + self._batch_maker.timetable.share_done(self.epoch, self.step)

    def go_to_epoch(self, epoch: int) -> None:
        # Many training loops set the epoch before each epoch. That must not undo a state that was just restored.
        is_already_there = self._running is None and epoch == self.epoch
        if not is_already_there:
            self.epoch = _checked_epoch(epoch)
            self.step = 0
            timetable = self._batch_maker.timetable
            if timetable.rest is not None and self.epoch <= timetable.rest.epoch:  # that epoch will come again, whole
                self._batch_maker.timetable = Timetable(timetable.plan)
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
        return self._states.write(self._batch_maker.timetable, self.epoch, self.step)

    def set_state_dict(self, state: Mapping[str, Any]) -> None:
        timetable, self.epoch, self.step = self._states.read(state)
        self._running = None
        current = self._batch_maker.timetable
        is_unchanged = timetable.plan is current.plan and timetable.rest is current.rest
        if not is_unchanged:  # a new timetable needs new workers
            self._batch_maker.timetable = timetable


def _checked_epoch(epoch: Any) -> int:
    if not hasattr(epoch, "__index__") or epoch < 0:
        raise ConfigError(f"An epoch must be a whole number from 0, but it is {epoch!r}.")
    return operator.index(epoch)
