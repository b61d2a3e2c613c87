"""Telling the system what a batch will need, so that the disk reads all of it at the same time.

Hints are given for an LMDB that is too large for the file cache, and for image files whose reads have had to wait.
Without hints, a worker waits for the disk once for each image file, and two or three times for each sample of an LMDB.

A page here is a block of a file. An LMDB is a tree of pages. Its leaves hold the keys, and say where large values lie.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ppdata.base.errors import BadSample
from ppdata.datasets.base import Dataset
from ppdata.sources.base import Source
from ppdata.sources.image_list import ImageList
from ppdata.sources.lmdb import RecognitionLMDB
from ppdata.sources.storage.images import ask_for_file


def ask_for_image_files(dataset: Dataset, indices: Sequence[int]) -> None:
    if not hasattr(os, "posix_fadvise"):  # Only Linux takes these hints.
        return
    for index in indices:
        source, index_in_source = dataset.records.source_of(index)
        whole = source.whole
        if isinstance(whole, ImageList):
            with suppress(BadSample):  # Reading the record reports it.
                for path in whole.image_paths(source.index_in_whole(index_in_source)):
                    ask_for_file(path)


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
