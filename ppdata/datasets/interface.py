"""What `loader.dataset` offers, whether it is one dataset or a mix."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, SupportsIndex

from ppdata.base.surroundings import Surroundings
from ppdata.datasets.section import Placement, mode_named

if TYPE_CHECKING:
    from ppdata.datasets.base import Dataset


class EpochKeeper(Protocol):
    """Tells a dataset the epoch. If the dataset has a loader, this is the loader's position."""

    epoch: int

    def select_epoch(self, epoch: int) -> None: ...


class _EpochWithoutLoader:
    epoch = 0

    def select_epoch(self, epoch: int) -> None:
        self.epoch = epoch


class BaseDataSet:
    """One dataset, or a mix. It has a length and indexing, and what PaddleOCR's trainer asks of a dataset."""

    datasets: Sequence["Dataset"]  # those of a mix; a single dataset lists only itself
    need_reset = True  # PaddleOCR's trainer calls `reset_data_lines` only if this is true
    # A program may make a dataset itself, without the builder. The builder puts its own function here, so that such
    # a dataset also finds a PaddleOCR checkout.
    find_surroundings: ClassVar[Callable[[], Surroundings]] = Surroundings
    _epoch_keeper: EpochKeeper | None = None

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, position: Any) -> Any:
        raise NotImplementedError

    @property
    def info_dict(self) -> dict[str, Any]:
        """`character` is the label encoder's list of tokens, and `vocab_size` is its length."""
        for dataset in self.datasets:
            if description := dataset.describe():
                return description
        return {}

    def reset_data_lines(self, seed: int | None = None, epoch: int | None = None) -> None:
        """Select the next epoch, as PaddleOCR's trainer does. Either argument is the epoch's number."""
        if epoch is None:
            epoch = seed
        if epoch is None:
            return
        keeper = self._epoch_keeper or _EpochWithoutLoader()
        keeper.select_epoch(epoch)
        self.follow(keeper)

    def follow(self, keeper: EpochKeeper) -> None:
        """From now on, indexing gives the samples of the epoch that `keeper` is in."""
        for dataset in (self, *self.datasets):
            dataset._epoch_keeper = keeper

    def _checked_position(self, position: SupportsIndex) -> int:
        """As for a list: -1 is the last position, and one out of range raises IndexError."""
        return range(len(self))[operator.index(position)]


@contextmanager
def placed(placement: Placement | str) -> Iterator[Placement]:
    """The builder gives a dataset's constructor a `Placement`. A program that calls it gives only the mode."""
    if isinstance(placement, Placement):
        yield placement
        return
    surroundings = BaseDataSet.find_surroundings()
    yield Placement(mode=mode_named(placement), surroundings=surroundings)
    surroundings.log_checkout_choices("dataset")
