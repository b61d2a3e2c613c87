"""What sources and operators know about a sample besides its fields."""

from collections.abc import Callable, Sequence
from random import Random, getrandbits
from typing import NamedTuple

from ppdata.base.samples import Sample


class Note(NamedTuple):
    """A change that was made to a sample, such as stripping characters. The sample is still delivered."""

    reason: str  # what is counted, in the plural
    detail: str
    fix: str
    amount: int = 1
    characters: Sequence[str] = ()  # those that the dictionary lacks


class Context:
    """Goes with one sample, from its source to the end of its chain.

    Attributes:
        rng: the sample's own `random.Random`. It gives the same numbers in any worker.
        epoch: the number of the epoch, from 0. Outside training it is always 0.
    """

    __slots__ = (
        "_rng",
        "draw_extra_sample",
        "epoch",
        "has_checked_polygons",
        "image_bytes_wanted",
        "key",
        "notes",
        "paddleocr_epoch",
        "shape",
    )

    def __init__(self, key: int | None = None, epoch: int = 0, shape: tuple[int, int] | None = None) -> None:
        """`key` seeds `rng`. `shape` is the (height, width) that a multi-scale plan chose for this sample's batch."""
        self.key = key
        self.epoch = epoch
        self.shape = shape
        # PaddleOCR tells its operators the epoch only if some entry of `ratio_list` is below 1.
        self.paddleocr_epoch = 0
        self.has_checked_polygons = False
        # If this is set, a source may give only that many bytes from the start of the image's file.
        self.image_bytes_wanted: int | None = None
        self.notes: tuple[Note, ...] = ()
        # Gives another sample of the dataset, or None if there is none. The operator must not change that sample.
        self.draw_extra_sample: Callable[[Random], Sample | None] = _no_extra_sample
        self._rng: Random | None = None

    @property
    def rng(self) -> Random:
        # Seeding takes microseconds, so only a chain that draws random numbers pays for it.
        if self._rng is None:
            self._rng = Random(getrandbits(64) if self.key is None else self.key)
        return self._rng


def _no_extra_sample(rng: Random) -> None:
    return None
