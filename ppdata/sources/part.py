"""The training or the validation part of a source."""

from typing import Any

import numpy as np

from ppdata.context import Context
from ppdata.kernels.permute import permute
from ppdata.rng import derive_key
from ppdata.sources.base import Source


class Part(Source):
    """The parts depend on the source's size, the fraction and the seed alone. With no seed, validation is the tail."""

    def __init__(self, whole: Source, fraction: float, seed: int | None, for_training: bool) -> None:
        self.name, self.keys, self.whole = whole.name, whole.keys, whole
        cut = len(whole) - round(len(whole) * fraction)
        self._places = range(cut) if for_training else range(cut, len(whole))
        self._key = None if seed is None else derive_key(seed, "split")

    def __len__(self) -> int:
        return len(self._places)

    def read(self, index: int, context: Context) -> Any:
        return self.whole.read(self.index_in_whole(index), context)

    def label(self, index: int) -> Any:
        return self.whole.label(self.index_in_whole(index))

    def image_header(self, index: int, context: Context) -> Any:
        return self.whole.image_header(self.index_in_whole(index), context)

    def locate(self, index: int) -> str:
        return self.whole.locate(self.index_in_whole(index))

    def fingerprint(self) -> int:
        return derive_key(self.whole.fingerprint(), str(self._places), str(self._key))

    def aspect_ratios(self) -> np.ndarray:
        return self.whole.aspect_ratios()[self._indices(np.arange(self._places.start, self._places.stop))]

    def index_in_whole(self, index: int) -> int:
        return int(self._indices(np.array([self._places[index]]))[0])

    def _indices(self, places: np.ndarray) -> np.ndarray:
        return places if self._key is None else permute(places, len(self.whole), self._key)
