"""Asking a user's sampler for the order of a dataset's samples, and checking its answers."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from random import Random

import numpy as np

from ppdata.base.errors import ConfigError
from ppdata.base.random_keys import derive_key, global_generators_preserved, seed_global_generators
from ppdata.datasets.base import Dataset
from ppdata.sampling.dataset_view import DatasetView
from ppdata.sampling.samplers import UserSampler

# A worker may read ahead into the next pass while it still makes batches of the current one.
_MAX_PASSES_TO_KEEP = 2


class UserOrder:
    """The order that a user's sampler gives to one dataset, for each pass over it.

    A pass is an epoch, except in a mix. There, each dataset counts its passes separately.

    For example, a sampler gives [5, 5, 0, 3] for a pass. With 2 ranks, the plan then gives [5, 0] to rank 0, and [5, 3]
    to rank 1. Each process asks the sampler itself, so the sampler must give all of them the same answer.
    """

    def __init__(
        self, sampler: UserSampler, dataset: Dataset, dataset_number: int, seed: int, is_training: bool
    ) -> None:
        self._dataset = DatasetView(dataset)
        self._is_training = is_training
        self._key = derive_key(seed, "sampler", dataset_number)
        self._where = f"{sampler.where}: for {dataset.where}, {sampler.name}.order"
        # Each dataset of a mix has a separate instance, since `prepare` keeps its results in the instance.
        with global_generators_seeded(derive_key(self._key, "prepare")):
            self._sampler = sampler.create_instance()
            if hasattr(self._sampler, "prepare"):
                self._sampler.prepare(self._dataset)
        first_order = self._ask_sampler(0)
        self._length = len(first_order)
        self._order_by_pass = {0: first_order}
        self._check_before_training()
        self.description = [sampler.name, as_plain_values(sampler.settings), self.hash_of_pass(0)]

    def __len__(self) -> int:
        """The number of samples in each pass."""
        return self._length

    def of_pass(self, pass_number: int) -> np.ndarray:
        """The indices of one pass. Outside training, every pass is the same as the first."""
        if not self._is_training:
            pass_number = 0
        if pass_number in self._order_by_pass:
            order = self._order_by_pass.pop(pass_number)
        else:
            order = self._ask_sampler(pass_number)
            self._check_length(order, pass_number)
        self._order_by_pass[pass_number] = order  # the pass that was used last is the last in the dict
        for old_number in list(self._order_by_pass)[:-_MAX_PASSES_TO_KEEP]:
            del self._order_by_pass[old_number]
        return order

    def hash_of_pass(self, pass_number: int) -> str:
        little_endian = self.of_pass(pass_number).astype("<i8", copy=False)
        return blake2b(little_endian.tobytes(), digest_size=8).hexdigest()

    def _check_before_training(self) -> None:
        """Find two common mistakes now. One would show only after a whole epoch, and the other would never show."""
        if self._is_training:
            self.of_pass(1)  # this checks its length
        if not np.array_equal(self._ask_sampler(0), self.of_pass(0)):
            raise ConfigError(
                f"{self._where} gave two different orders for epoch 0, so workers and ranks would disagree. Draw "
                "random numbers from `rng`, and change nothing in `self`. For example, copy a list before shuffling it."
            )

    def _check_length(self, order: np.ndarray, pass_number: int) -> None:
        if len(order) != self._length:
            raise ConfigError(
                f"{self._where} gave {self._length} indices for epoch 0, but {len(order)} for epoch {pass_number}. "
                "All epochs must have the same length. Repeat some indices, or leave some out."
            )

    def _ask_sampler(self, pass_number: int) -> np.ndarray:
        rng = Random(derive_key(self._key, "rng", pass_number))
        with global_generators_seeded(derive_key(self._key, "global generators", pass_number)):
            answer = self._sampler.order(self._dataset, pass_number, rng)
            # A generator runs only when we read it, so that must also happen in this block.
            if isinstance(answer, Iterable) and not hasattr(answer, "__array__"):
                answer = list(answer)
        return self._checked_indices(answer, pass_number)

    def _checked_indices(self, answer: object, pass_number: int) -> np.ndarray:
        try:
            indices = np.asarray(answer)
        except ValueError:  # lists of different lengths
            indices = np.array(None)
        if indices.size == 0:
            raise ConfigError(f"{self._where} gave no index for epoch {pass_number}. It must give at least one.")
        if indices.ndim != 1 or not np.issubdtype(indices.dtype, np.integer):
            raise ConfigError(
                f"{self._where} must return one flat list or array of whole numbers, but for epoch {pass_number} it "
                f"returned {answer!r:.80}."
            )
        is_outside = (indices < 0) | (indices >= len(self._dataset))
        if is_outside.any():
            raise ConfigError(
                f"{self._where} gave the index {indices[is_outside][0]} for epoch {pass_number}. The dataset has "
                f"{len(self._dataset)} samples, so an index must be from 0 to {len(self._dataset) - 1}."
            )
        return indices.astype(np.int64)  # this is a copy, so the sampler cannot change it later


@contextmanager
def global_generators_seeded(key: int) -> Iterator[None]:
    """A sampler may draw from `random` or `numpy.random`. It must get the same numbers in every process."""
    with global_generators_preserved():
        seed_global_generators(Random(key))
        yield


def as_plain_values(value: object) -> object:
    """A setting in a form that JSON can hold, and that is the same in every run."""
    if isinstance(value, np.ndarray | np.generic):
        return as_plain_values(value.tolist())
    if isinstance(value, Mapping):
        return [[str(key), as_plain_values(value[key])] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple):
        return [as_plain_values(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    # The text of another object may hold its address in memory. If the object changes the order, the hash shows that.
    return type(value).__name__
