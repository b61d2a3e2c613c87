"""The training part or the validation part of a source."""

from typing import Any

import numpy as np

from ppdata.base.context import Context
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Record
from ppdata.base.shuffle import permute
from ppdata.sources.base import Source


class Part(Source):
    """One of the two parts that `validation_split` makes of a source.

    The records are shuffled by `seed`, and the last `fraction` of them are the validation part. With 10 records, a
    fraction of 0.2 and no seed, those are records 8 and 9. The parts do not depend on what the records hold.
    """

    def __init__(self, whole: Source, fraction: float, seed: int | None, for_training: bool) -> None:
        self.name = whole.name
        self.keys = whole.keys
        self._whole = whole
        training_size = len(whole) - round(len(whole) * fraction)
        # These are places in the shuffled order.
        self._places = range(training_size) if for_training else range(training_size, len(whole))
        self._shuffle_key = None if seed is None else derive_key(seed, "split")

    @property
    def whole(self) -> Source:
        return self._whole

    def __len__(self) -> int:
        return len(self._places)

    def read(self, index: int, context: Context) -> Record:
        return self._whole.read(self.index_in_whole(index), context)

    def label(self, index: int) -> Any:
        return self._whole.label(self.index_in_whole(index))

    def image_size(self, index: int) -> tuple[int, int] | None:
        if type(self._whole).image_size is Source.image_size:  # then we can save the time of finding the index
            return None
        return self._whole.image_size(self.index_in_whole(index))

    def image_name(self, index: int, record: Record) -> str | None:
        return self._whole.image_name(self.index_in_whole(index), record)

    def listed_size(self, index: int) -> tuple[int, int]:
        return self._whole.listed_size(self.index_in_whole(index))

    def locate(self, index: int) -> str:
        return self._whole.locate(self.index_in_whole(index))

    def fingerprint(self, state_version: int) -> int:
        return derive_key(self._whole.fingerprint(state_version), str(self._places), str(self._shuffle_key))

    def aspect_ratios(self) -> np.ndarray:
        places = np.arange(self._places.start, self._places.stop)
        return self._whole.aspect_ratios()[self._indices_in_whole(places)]

    def index_in_whole(self, index: int) -> int:
        places = np.array([self._places[index]])
        return int(self._indices_in_whole(places)[0])

    def _indices_in_whole(self, places: np.ndarray) -> np.ndarray:
        if self._shuffle_key is None:
            return places
        return permute(places, len(self._whole), self._shuffle_key)
