"""Parquet files in the layout of Hugging Face's image datasets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path

import deflate
import pyarrow as pa
import pyarrow.parquet as pq

from ppdata.base.errors import DataError, StorageError
from ppdata.sources.shards.cache import ShardCache, name_for
from ppdata.sources.shards.finding import find_shards, for_each
from ppdata.sources.shards.parquet_columns import Columns, choose_columns, images_and_names, label_bytes
from ppdata.sources.shards.pieces import cut_between_groups
from ppdata.sources.shards.rows import ROW, Field, pack_row
from ppdata.sources.shards.source import Shard, ShardSource, Span, identity_of
from ppdata.sources.storage.files import Location, RangeReader, Storage, StoredFile

_MAGIC = b"PAR1"
_TAIL_BYTES = 8  # the footer's length, and then the magic
_FIRST_READ_BYTES = 1 << 16  # most footers are shorter, so they take one request


class ParquetShards(ShardSource):
    """Parquet is packed in row groups. So even the pieces of a local file are unpacked into the cache, once."""

    def __init__(
        self,
        entries: Sequence[Location],
        storage: Storage,
        cache: ShardCache,
        image_column: str | None,
        text_column: str | None,
    ) -> None:
        self._storage = storage
        self.cache = cache
        self.columns = (image_column, text_column)
        files = [file for entry in entries for file in find_shards(entry, ".parquet", storage)]
        shards_and_groups = for_each(self._shard_and_groups, files)
        shards = [shard for shard, _ in shards_and_groups]
        pieces = cut_between_groups([groups for _, groups in shards_and_groups])
        super().__init__(", ".join(map(str, entries)), shards, pieces, cache, self.columns)

    def fetch(self, span: Span) -> Sequence[bytes]:
        file = self.shards[span.shard_number].file
        with _explaining_damage(file):
            metadata = pq.read_metadata(pa.BufferReader(self._footer(file)))
            columns = self._columns_of(metadata, file)
            groups = _groups_of(span, metadata)
            start, stop = _byte_range(metadata, groups, columns)
            reader = _FetchedRange(self._storage, file, start, stop)
            self._storage.check_is_unchanged(file)
            # Without pre_buffer and use_threads, pyarrow needs none of its threads, which a fork would not copy.
            parquet = pq.ParquetFile(reader, metadata=metadata, pre_buffer=False, page_checksum_verification=True)
            table = parquet.read_row_groups(groups, [columns.image, columns.text], use_threads=False)
            return _as_piece(table, columns)

    def wrong_contents(self, shard: Shard) -> DataError:
        return StorageError(f"The cache {self.cache.folder} does not keep what is written to it. Check that disk.")

    def _shard_and_groups(self, file: StoredFile) -> tuple[Shard, list[tuple[int, int]]]:
        footer = self._footer(file)
        with _explaining_damage(file):
            metadata = pq.read_metadata(pa.BufferReader(footer))
            self._columns_of(metadata, file)
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        counts_and_sizes = [(group.num_rows, group.total_byte_size) for group in groups]
        return Shard(file, metadata.num_rows, deflate.crc32(footer)), counts_and_sizes

    def _columns_of(self, metadata: pq.FileMetaData, file: StoredFile) -> Columns:
        image_column, text_column = self.columns
        return choose_columns(metadata.schema.to_arrow_schema(), image_column, text_column, str(file.location))

    def _footer(self, file: StoredFile) -> bytes:
        """The end of the file, which lists its columns and row groups."""
        if isinstance(file.location, Path):
            self._storage.check_is_unchanged(file)
            return self._read_footer(file)
        name = name_for("parquet", identity_of(file))
        return self._storage.read(self.cache.remembered(name, partial(self._read_footer, file)))

    def _read_footer(self, file: StoredFile) -> bytes:
        end = self._storage.read_range(file, max(0, file.size - _FIRST_READ_BYTES), file.size)
        size = int.from_bytes(end[-_TAIL_BYTES : -len(_MAGIC)], "little") + _TAIL_BYTES
        if not end.endswith(_MAGIC) or size > file.size:
            raise DataError(f"{file.location} is cut off, or is no Parquet file. Copy it again.")
        if size > len(end):
            end = self._storage.read_range(file, file.size - size, file.size)
        return _MAGIC + end[-size:]


class _FetchedRange(RangeReader):
    """pyarrow reads each column of each row group by itself. This fetches them all in one request."""

    def __init__(self, storage: Storage, file: StoredFile, start: int, stop: int) -> None:
        super().__init__(storage, file)
        self._start = start
        self._content = storage.read_range(file, start, stop)

    def read(self, size: int = -1) -> bytes:
        offset = self.tell() - self._start
        if offset < 0 or size < 0 or offset + size > len(self._content):
            return super().read(size) or b""
        self.seek(self._start + offset + size)
        return self._content[offset : offset + size]


def _groups_of(span: Span, metadata: pq.FileMetaData) -> list[int]:
    counts = [metadata.row_group(number).num_rows for number in range(metadata.num_row_groups)]
    groups = []
    for number, stop in enumerate(accumulate(counts)):
        if counts[number] > 0 and span.first < stop <= span.first + span.length:
            groups.append(number)
    return groups


def _byte_range(metadata: pq.FileMetaData, groups: list[int], columns: Columns) -> tuple[int, int]:
    starts = []
    stops = []
    for number in groups:
        for chunk in map(metadata.row_group(number).column, range(metadata.num_columns)):
            if f"{chunk.path_in_schema}.".startswith((f"{columns.image}.", f"{columns.text}.")):
                starts.append(chunk.dictionary_page_offset or chunk.data_page_offset)
                stops.append(starts[-1] + chunk.total_compressed_size)
    return min(starts), max(stops)


def _as_piece(table: pa.Table, columns: Columns) -> list[bytes]:
    images, names = images_and_names(table[columns.image])
    rows = []
    contents = []
    position = len(table) * ROW.size
    for image, text, name in zip(images, table[columns.text].to_pylist(), names, strict=True):
        fields: list[Field | None] = []
        for content in (image, label_bytes(text, columns.class_names), (name or "").encode()):
            if content is None:
                fields.append(None)
            else:
                fields.append(Field(position, content))
                contents.append(content)
                position += len(content)
        rows.append(pack_row(fields[0], fields[1], fields[2]))
    return [b"".join(rows), b"".join(contents)]


@contextmanager
def _explaining_damage(file: StoredFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{file.location} is damaged ({error}). Copy it again.") from None
