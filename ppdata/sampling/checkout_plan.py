"""Batches that a sampler from a PaddleOCR checkout chooses."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.base.random_keys import derive_key
from ppdata.datasets.base import Dataset
from ppdata.sampling.paddleocr_view import PaddleOCRView
from ppdata.sampling.plan import Plan, PlannedBatch, PlanSettings
from ppdata.sampling.samplers import CheckoutSampler
from ppdata.sampling.schedule import Scale, Schedule
from ppdata.sampling.user_order import as_plain_values, global_generators_seeded

# A worker may read ahead into the next epoch while it still makes batches of the current one.
_MAX_EPOCHS_TO_KEEP = 2
_SEED_LIMIT = 2**31  # Samplers add the epoch to a seed, and NumPy takes only seeds below 2**32.


class SamplerNeedsItsLoader(ConfigError):
    """The checkout's sampler cannot run inside ppdata's loader. The message says why."""


class _Batch(NamedTuple):
    indices: np.ndarray
    shape: tuple[int, int] | None  # (height, width)


@dataclass
class _Running:
    """One instance of the sampler, and the epoch that it gives next."""

    sampler: Any
    view: PaddleOCRView
    next_epoch: int = 0


class CheckoutPlan(Plan):
    """Runs a batch sampler in PaddleOCR's style, which is made as `cls(dataset, **settings)` and yields batches.

    A batch is a list of positions, or of tuples (width, height, position, aspect ratio). The sampler asks Paddle for
    its rank, and gives only that rank's batches.

    Each process runs the sampler itself, with seeded random numbers. So an epoch's batches follow from its number:

    - A sampler with `set_epoch` is made anew for each epoch, on newly shuffled lines, and is told the epoch.
    - A sampler without it may count its epochs itself. So it is made once, and goes through all epochs in turn.
    """

    knows_other_ranks = False

    def __init__(self, dataset: Dataset, sampler: CheckoutSampler, settings: PlanSettings) -> None:
        self._dataset = dataset
        self._sampler = sampler
        self.settings = settings
        self._running: _Running | None = None
        first_epoch = self._ask_sampler(0)
        self._batches_by_epoch = {0: first_epoch}
        self.steps = len(first_epoch)
        scale = Scale(len(first_epoch[0].indices), first_epoch[0].shape)
        super().__init__([dataset.pool], Schedule([scale]), settings)

        if _hash_of(self._ask_sampler(0)) != _hash_of(first_epoch):
            raise SamplerNeedsItsLoader("it has random numbers that ppdata cannot seed, so workers would disagree")
        second_steps = len(self._batches_of(1))
        if second_steps != self.steps:
            raise SamplerNeedsItsLoader(f"its first two epochs have {self.steps} and {second_steps} batches")

    def __getstate__(self) -> dict[str, object]:
        """A spawned worker makes its own instance of the sampler."""
        return vars(self) | {"_running": None}

    def draw(self, epoch: int, step: int) -> PlannedBatch:
        try:
            batches = self._batches_of(epoch)
        except SamplerNeedsItsLoader as problem:  # It is now too late to change to the checkout's loader.
            raise ConfigError(
                f"Train.sampler: the checkout's {self._sampler.name} failed in epoch {epoch}: {problem}. Fix it, or "
                "list build_dataloader in Global.fork_operators to use the checkout's whole loader."
            ) from problem
        # All epochs have as many steps as the first. If a later one has fewer batches, its first ones come again.
        batch = batches[step % len(batches)]
        repeated = len(batch.indices) if step >= len(batches) else 0
        # The sampler may put similar samples together, so extra samples must come from the whole dataset.
        part = self._with_keys(epoch, step, 0, batch.indices, can_be_extra_samples=False, pass_number=epoch)
        return PlannedBatch([part], batch.shape, repeated)

    def description(self) -> list[object]:
        quotas = self._dataset.pool.quotas
        sampler = [self._sampler.name, as_plain_values(self._sampler.settings)]
        return [type(self).__name__, quotas, self.settings.shuffle, sampler]

    def hash_of_user_orders(self, epoch: int, step: int) -> str | None:
        # One rank's state must load on all ranks, and we cannot know the batches of the others.
        if self.settings.world_size > 1:
            return None
        return _hash_of(self._batches_of(epoch))

    def _batches_of(self, epoch: int) -> list[_Batch]:
        batches = self._batches_by_epoch.pop(epoch, None) or self._ask_sampler(epoch)
        self._batches_by_epoch[epoch] = batches  # the epoch that was used last is the last in the dict
        for old_epoch in list(self._batches_by_epoch)[:-_MAX_EPOCHS_TO_KEEP]:
            del self._batches_by_epoch[old_epoch]
        return batches

    def _ask_sampler(self, epoch: int) -> list[_Batch]:
        view = PaddleOCRView(self._dataset, self.settings.shuffle)
        try:
            if hasattr(self._sampler.cls, "set_epoch"):
                running = self._start(view, epoch)
            else:
                if self._running is None or self._running.next_epoch > epoch:
                    self._running = self._start(view, 0)
                running = self._running
                view = running.view
                while running.next_epoch < epoch:
                    self._run_next_epoch(running)
            batches = [self._read_batch(items, view) for items in self._run_next_epoch(running)]
        except SamplerNeedsItsLoader:
            raise
        except Exception as error:
            _refuse_missing_names(view)
            raise SamplerNeedsItsLoader(f"on ppdata's dataset, it raised {type(error).__name__}: {error}") from error
        _refuse_missing_names(view)
        if not batches:
            raise SamplerNeedsItsLoader(f"it gave no batch for epoch {epoch}")
        return batches

    def _start(self, view: PaddleOCRView, epoch: int) -> _Running:
        self._show_epoch(view, epoch)
        with global_generators_seeded(self.settings.key("make sampler", epoch)):
            return _Running(self._sampler.create_instance(view), view, epoch)

    def _run_next_epoch(self, running: _Running) -> list[Iterable[Any]]:
        epoch = running.next_epoch
        running.next_epoch += 1
        if self._dataset.pool.has_fraction:  # Under `ratio_list`, each epoch has other lines.
            self._show_epoch(running.view, epoch)
        with global_generators_seeded(self.settings.key("run sampler", epoch)):
            if hasattr(running.sampler, "set_epoch"):
                running.sampler.set_epoch(epoch)
            # A sampler may fill the same list again, so each batch is copied at once.
            return [list(items) for items in running.sampler]

    def _show_epoch(self, view: PaddleOCRView, epoch: int) -> None:
        pool = self._dataset.pool
        indices = pool.select(np.arange(len(pool)), self.settings.key("pass", epoch, 0), self.settings.shuffle)
        view.show(indices, seed=self.settings.key("sampler's seed", epoch) % _SEED_LIMIT)

    def _read_batch(self, items: Any, view: PaddleOCRView) -> _Batch:
        if self._dataset.shape is None:
            positions = np.array([operator.index(item) for item in items])
            return _Batch(view.indices_at(positions, are_sorted_by_width=False), None)
        forms = {self._form_of(item) for item in items}
        if len(forms) != 1:
            raise SamplerNeedsItsLoader(f"one of its batches has {len(forms)} shapes")
        shape, is_by_width = forms.pop()
        positions = np.array([operator.index(item[2]) for item in items])
        return _Batch(view.indices_at(positions, is_by_width), shape)

    def _form_of(self, item: Any) -> tuple[tuple[int, int], bool]:
        """The (height, width) that a tuple asks for, and whether its position counts lines sorted by width."""
        width = operator.index(item[0])
        height = operator.index(item[1])
        is_by_width = self._dataset.by_width and item[3] is not None
        if is_by_width:
            width = height * max(1, round(item[3]))
        return (height, width), is_by_width


def _refuse_missing_names(view: PaddleOCRView) -> None:
    if view.missing_names:
        raise SamplerNeedsItsLoader(f"it reads `{view.missing_names[0]}`, which ppdata's dataset lacks")


def _hash_of(batches: list[_Batch]) -> str:
    indices = np.concatenate([batch.indices for batch in batches]).astype("<i8")
    forms = repr([(len(batch.indices), batch.shape) for batch in batches])
    return f"{derive_key(blake2b(indices.tobytes()).hexdigest(), forms):x}"
