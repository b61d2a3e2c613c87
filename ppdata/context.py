"""What sources and operators know about a sample besides its fields."""

from collections.abc import Callable, Sequence
from random import Random, getrandbits
from typing import Any, NamedTuple

Sample = dict[str, Any]


class Note(NamedTuple):
    """A change to a sample that is delivered all the same."""

    reason: str  # what is counted, in the plural
    detail: str
    fix: str
    amount: int = 1
    characters: Sequence[str] = ()


class Context:
    """Goes with one sample from its source to the end of its chain."""

    __slots__ = (
        "_rng",
        "draw_partner",
        "epoch",
        "has_checked_polygons",
        "image_bytes_wanted",
        "key",
        "notes",
        "paddleocr_epoch",
        "shape",
    )

    def __init__(self, key: int | None = None, epoch: int = 0, shape: tuple[int, int] | None = None) -> None:
        self.key = key
        self.epoch = epoch
        self.paddleocr_epoch = 0  # PaddleOCR tells operators the epoch only where `ratio_list` has an entry below 1
        self.has_checked_polygons = False
        self.shape = shape  # (height, width), where the plan chooses it
        self.image_bytes_wanted: int | None = None  # if set, a source may give only the start of the image's file
        self.notes: tuple[Note, ...] = ()
        # Gives another sample, which is read-only, or None if there is none to be had.
        self.draw_partner: Callable[[Random], Sample | None] = _no_partner
        self._rng: Random | None = None

    @property
    def rng(self) -> Random:
        """The sample's own stream. Seeding takes microseconds, so only a chain that draws pays for it."""
        if self._rng is None:
            self._rng = Random(getrandbits(64) if self.key is None else self.key)
        return self._rng


def _no_partner(rng: Random) -> None:
    return None
