"""The training or the validation part of a source."""

from typing import Any

import numpy as np

from ppdata.base.context import Context
from ppdata.base.random_keys import derive_key
from ppdata.base.shuffle import permute
from ppdata.sources.base import Source


class Part(Source):
    """The parts depend on the source's size, the fraction and the seed alone. With no seed, validation is the tail."""

    def __init__(self, whole: Source, fraction: float, seed: int | None, for_training: bool) -> None:
        self.name, self.keys, self._whole = whole.name, whole.keys, whole
        cut = len(whole) - round(len(whole) * fraction)
        self._places = range(cut) if for_training else range(cut, len(whole))
        self._key = None if seed is None else derive_key(seed, "split")

    @property
    def whole(self) -> Source:
        return self._whole

    def __len__(self) -> int:
        return len(self._places)

    def read(self, index: int, context: Context) -> Any:
        return self._whole.read(self.index_in_whole(index), context)

    def label(self, index: int) -> Any:
        return self._whole.label(self.index_in_whole(index))

    def image_name(self, index: int, record: Any) -> str | None:
        return self._whole.image_name(self.index_in_whole(index), record)

    def listed_size(self, index: int) -> tuple[int, int]:
        return self._whole.listed_size(self.index_in_whole(index))

    def locate(self, index: int) -> str:
        return self._whole.locate(self.index_in_whole(index))

    def fingerprint(self, state_version: int) -> int:
        return derive_key(self._whole.fingerprint(state_version), str(self._places), str(self._key))

    def aspect_ratios(self) -> np.ndarray:
        return self._whole.aspect_ratios()[self._indices(np.arange(self._places.start, self._places.stop))]

    def index_in_whole(self, index: int) -> int:
        return int(self._indices(np.array([self._places[index]]))[0])

    def _indices(self, places: np.ndarray) -> np.ndarray:
        return places if self._key is None else permute(places, len(self._whole), self._key)
