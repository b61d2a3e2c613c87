"""Telling the system which pages of an LMDB a batch will need, so that the disk reads them all at the same time.

This is done only for LMDBs that are too large for the file cache. Without it, a worker waits for the disk two or
three times for each sample.
"""

from collections import defaultdict
from collections.abc import Sequence

from ppdata.datasets.base import Dataset
from ppdata.sources.base import Source
from ppdata.sources.lmdb import RecognitionLMDB


def needs_page_hints(dataset: Dataset) -> bool:
    return any(_takes_hints(source.whole) for source in dataset.sources)


class PageHints:
    """The hints for some records. They come in two steps, because a leaf page tells where its large values lie.

    Creating the object asks for the leaves. Do that early, and call `ask_for_values` just before reading the records.
    """

    def __init__(self, dataset: Dataset, indices: Sequence[int]) -> None:
        self._keys_by_source: dict[RecognitionLMDB, list[bytes]] = defaultdict(list)
        for index in indices:
            source, index_in_source = dataset.records.source_of(index)
            whole = source.whole
            if isinstance(whole, RecognitionLMDB) and whole.reader.takes_hints:
                self._keys_by_source[whole] += whole.keys_of(source.index_in_whole(index_in_source))
        for whole, keys in self._keys_by_source.items():
            whole.reader.ask_for_leaves(keys)

    def ask_for_values(self) -> None:
        for source, keys in self._keys_by_source.items():
            source.reader.ask_for_large_values(keys)


def _takes_hints(source: Source) -> bool:
    return isinstance(source, RecognitionLMDB) and source.reader.takes_hints
