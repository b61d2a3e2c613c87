"""The base class of all file formats, ppdata's and users' alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError, DataError, PpdataError
from ppdata.base.samples import Record
from ppdata.sources.storage.per_thread import PerThread
from ppdata.sources.storage.read_ahead import MAX_THREADS


class Source:
    """Gives the records of one label file, one LMDB, or the like. A subclass writes `__len__` and `read`.

        @register_dataset
        @options
        class NamedByLabel(Source):
            data_dir: ConfigPath

            def __post_init__(self):
                self.paths = sorted(self.data_dir.glob("*.png"))

            def __len__(self):
                return len(self.paths)

            def read(self, index, context):
                return {"image": self.paths[index].read_bytes(), "label": self.paths[index].stem}

    Several processes and threads call `read` at the same time, so it must not change the source.
    Files and connections belong in `open`.
    """

    name: str = ""  # for messages
    notices: Sequence[str] = ()  # warnings that came up while the source was built; its dataset logs them
    keys: Sequence[str] | None = ("image", "label", "img_path", "filename")  # of a record; None if they are unknown
    max_read_threads: int = MAX_THREADS  # in each process, on slow storage; 0 turns reading ahead off

    def __len__(self) -> int:
        raise NotImplementedError

    def read(self, index: int, context: Context) -> Record:
        """Return a new record, or raise `BadSample`. Random choices should come from `context.rng`."""
        raise NotImplementedError

    def open(self) -> Any:
        """Open a file or a connection, and return it. Other methods find it in `self.opened`."""
        raise NotImplementedError("a source that uses `self.opened` needs a method `open`")

    @property
    def opened(self) -> Any:
        """What `open` returned in this process and this thread. The first use in each of them calls `open`."""
        # This is made on first use, since a subclass need not call our constructor.
        if "_opened_by_thread" not in self.__dict__:
            self.__dict__.setdefault("_opened_by_thread", PerThread())  # two threads may get here together
        try:
            return self.__dict__["_opened_by_thread"].get(self.open)
        except PpdataError:
            raise
        except Exception as error:  # No sample is at fault, so this stops the run.
            raise DataError(
                f"{type(self).__name__}.open raised {type(error).__name__}: {error}. Check the dataset's settings. "
                "Only if it says that too many files or connections are open, lower the class's max_read_threads."
            ) from error

    def label(self, index: int) -> Any:
        """A record's label. A format that can give it without reading the image should override this."""
        return self.read(index, Context(0))["label"]

    def image_size(self, index: int) -> tuple[int, int] | None:
        """The image's height and width, if the format knows them. With None, ppdata reads the image's header."""
        return None

    def locate(self, index: int) -> str:
        """Where a person finds the record, such as `labels.txt:12`."""
        return f"{self.name}:{index}"

    def fingerprint(self, state_version: int) -> int:
        """A number that differs for other data, but not for the same data in another place.

        Saved loader states hold it. So for each `state_version`, the way to compute it must never change.
        """
        return len(self)

    def image_name(self, index: int, record: Any) -> str | None:
        """The relative path that `ppdata convert` should give to a copy of the image. With None, it makes one up."""
        return None

    def listed_size(self, index: int) -> tuple[int, int]:
        """The height and width under which the format lists a record. Only a dataset with `listed_batching` asks."""
        raise NotImplementedError

    def aspect_ratios(self) -> np.ndarray:
        """Each image's width divided by its height, without reading the images. Only `ds_width` asks."""
        raise ConfigError(f"{self.name}: ds_width needs a label file with width and height columns.")

    @property
    def whole(self) -> "Source":
        """Under `validation_split`, the source of which this is a part. Otherwise this source itself."""
        return self

    def index_in_whole(self, index: int) -> int:
        return index
