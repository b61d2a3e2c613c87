"""What every format provides."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError


class Source:
    """One label file, one LMDB, or the like. Reading changes nothing, so forked workers share it."""

    name: str
    notices: Sequence[str] = ()  # warnings from opening it, which its dataset logs
    keys: Sequence[str] | None = ("image", "label", "img_path", "filename")  # of a record; None if unknown

    def __len__(self) -> int:
        raise NotImplementedError

    def read(self, index: int, context: Context) -> Any:
        """A new record, or `BadSample`."""
        raise NotImplementedError

    def label(self, index: int) -> Any:
        """A record's label. Formats that can, give it without reading the image."""
        return self.read(index, Context(0))["label"]

    def listed_size(self, index: int) -> tuple[int, int]:
        """The height and width under which the format lists a record, if its dataset has `own_batches`."""
        raise NotImplementedError

    def image_name(self, index: int, record: Any) -> str | None:
        """A relative path that suits the record's image in a copy of the dataset, if it has one."""
        return None

    @property
    def whole(self) -> "Source":
        """What this is a part of, under `validation_split`."""
        return self

    def index_in_whole(self, index: int) -> int:
        return index

    def locate(self, index: int) -> str:
        """Where a person finds the record, as `file:line`."""
        return f"{self.name}:{index}"

    def fingerprint(self, state_version: int) -> int:
        """A number that differs for other data, but not for the same data in another place.

        Saved positions hold it. So for each `state_version`, the way to compute it must never change.
        """
        return len(self)

    def aspect_ratios(self) -> np.ndarray:
        """Each image's width over its height, without reading it."""
        raise ConfigError(f"{self.name}: ds_width needs a label file with width and height columns.")
