"""WebDataset's tar files. A sample is a run of files with one name, such as `12.jpg` and `12.txt`."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from ppdata.base.errors import AccessDenied, BadSample, DataError, StorageError
from ppdata.base.urls import Url, is_web_url
from ppdata.sources.shards.cache import ShardCache, name_for
from ppdata.sources.shards.finding import find_shards, for_each, is_folder
from ppdata.sources.shards.pieces import cut_anywhere
from ppdata.sources.shards.rows import ROW, moved, row_at
from ppdata.sources.shards.source import OpenPiece, Shard, ShardSource, Span, identity_of
from ppdata.sources.shards.tar_index import INDEX_NAME, IndexEntry, entry_for, read_index
from ppdata.sources.shards.tar_scan import TarScan
from ppdata.sources.storage.files import Location, Storage, StoredFile

_SUFFIX = ".tar"
_TEXT_KEYS = ("text", "transcription")  # in a label that is a JSON object
_INDEX_FIX = f"Put the earlier shard back. To use the shards as they are now, delete {INDEX_NAME}."


class TarShards(ShardSource):
    """A local shard is read in place. The pieces of any other go through the cache."""

    def __init__(
        self,
        entries: Sequence[Location],
        storage: Storage,
        cache: ShardCache,
        image_column: str | None,
        text_column: str | None,
        logger: logging.Logger,
    ) -> None:
        self._storage = storage
        self._image_column = image_column
        self._text_column = text_column
        self.cache = cache
        files_and_entries = [pair for entry in entries for pair in self._find(entry)]
        unindexed_count = sum(1 for file, entry in files_and_entries if entry is None and not self._was_scanned(file))
        if unindexed_count:
            logger.info(f"Scanning {unindexed_count} shards that have no index. This machine does that only once.")
        shards_and_tables = for_each(self._shard_and_table, files_and_entries)
        shards = [shard for shard, _ in shards_and_tables]
        self._tables = [table for _, table in shards_and_tables]
        pieces = cut_anywhere([shard.sample_count for shard in shards], [shard.file.size for shard in shards])
        super().__init__(", ".join(map(str, entries)), shards, pieces, cache, (image_column, text_column))

    def is_read_in_place(self, shard: Shard) -> bool:
        return isinstance(shard.file.location, Path)

    def open_in_place(self, span: Span) -> OpenPiece:
        file = self.shards[span.shard_number].file
        return OpenPiece(str(file.location), file.size, self._table_of(span))

    def fetch(self, span: Span) -> Sequence[bytes]:
        shard = self.shards[span.shard_number]
        table = self._table_of(span)
        start = row_at(table, 0).start
        last_row = row_at(table, span.length - 1)
        stop = last_row.start + last_row.size
        if not 0 <= start <= stop <= shard.file.size:
            raise self.wrong_contents(shard)
        return [moved(table, len(table) - start), self._storage.read_range(shard.file, start, stop)]

    def wrong_contents(self, shard: Shard) -> DataError:
        return StorageError(f"{shard.file.location} was changed or damaged after it was indexed. {_INDEX_FIX}")

    def text_in_json(self, text: str) -> str:
        """A list is a page's label. An object has the label under one of its keys."""
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            raise BadSample("malformed label", f"{text!r:.200} is no JSON", "Write the shard again.") from None
        if isinstance(value, dict):
            wanted_keys = _TEXT_KEYS if self._text_column in (None, "json") else (self._text_column,)
            keys = [key for key in wanted_keys if value.get(key) is not None]
            if not keys:
                fix = "Set text_column to the key that has the text."
                raise BadSample("missing label", f"its JSON has the keys {list(value)!r:.200}", fix)
            value = value[keys[0]]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def _table_of(self, span: Span) -> bytes:
        table = self._tables[span.shard_number]
        return self._storage.read_range(table, span.first * ROW.size, (span.first + span.length) * ROW.size)

    def _find(self, entry: Location) -> list[tuple[StoredFile, IndexEntry | None]]:
        is_whole_folder = is_folder(entry, _SUFFIX)
        if is_whole_folder and isinstance(entry, Url) and is_web_url(entry.address):
            return self._find_on_web_server(entry)
        files = find_shards(entry, _SUFFIX, self._storage)
        # Our index points to the images and the labels that `convert` wrote, and to no other files.
        if self._image_column is not None or self._text_column not in (None, "txt"):
            return [(file, None) for file in files]
        folders = list(dict.fromkeys(file.location.parent for file in files))
        indexes = for_each(self._read_index if is_whole_folder else self._read_index_if_allowed, folders)
        index_by_folder = dict(zip(folders, indexes, strict=True))
        found = [(file, index_by_folder[file.location.parent].get(file.location.name)) for file in files]
        if is_whole_folder:
            listed = {file.location for file in files}
            for folder, index in index_by_folder.items():
                for name in index:
                    if folder / name not in listed:
                        raise DataError(f"{folder / name} is in the index, but it is missing. {_INDEX_FIX}")
        return found

    def _find_on_web_server(self, folder: Url) -> list[tuple[StoredFile, IndexEntry | None]]:
        index = self._read_index(folder)
        if not index:
            raise DataError(
                f"There is no {folder / INDEX_NAME}, and a web server cannot list a folder. Name the shards in "
                "data_dir, as in https://host/shard-{000..099}.tar."
            )
        return [(StoredFile(folder / name, entry.size, ""), entry) for name, entry in index.items()]

    def _read_index(self, folder: Location) -> dict[str, IndexEntry]:
        return read_index(folder, self._storage)

    def _read_index_if_allowed(self, folder: Location) -> dict[str, IndexEntry]:
        """A signed URL gives access to one shard, and not to the index beside it."""
        try:
            return self._read_index(folder)
        except AccessDenied:
            return {}

    def _shard_and_table(self, file_and_entry: tuple[StoredFile, IndexEntry | None]) -> tuple[Shard, StoredFile]:
        file, entry = file_and_entry
        if entry is None:
            scan = TarScan(file, self._storage, self._image_column, self._text_column)
            table_location: Location = self.cache.remembered(self._name_of_scan(file), scan.table)
            entry = entry_for(file.location.name, file.size, self._storage.read(table_location))
        elif entry.size != file.size:
            raise DataError(f"{file.location} has {file.size:,} bytes, but its index says {entry.size:,}. {_INDEX_FIX}")
        else:
            table_location = file.location.with_name(entry.table_name)
        return Shard(file, entry.samples, entry.checksum), StoredFile(table_location, entry.samples * ROW.size, "")

    def _name_of_scan(self, file: StoredFile) -> str:
        return name_for("tar", identity_of(file), self._image_column, self._text_column)

    def _was_scanned(self, file: StoredFile) -> bool:
        return self.cache.path_of_scan(self._name_of_scan(file)).exists()
