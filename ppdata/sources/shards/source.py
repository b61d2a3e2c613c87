"""Giving records from the pieces of shards, whatever their format is."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, StorageError
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Record
from ppdata.sources.base import Source
from ppdata.sources.shards.background import BackgroundFetcher
from ppdata.sources.shards.cache import ShardCache, name_for
from ppdata.sources.shards.pieces import Pieces
from ppdata.sources.shards.rows import MISSING, ROW, checksum_of
from ppdata.sources.storage.files import StoredFile, read_local_range
from ppdata.sources.storage.read_ahead import MAX_THREADS

_MAX_OPEN_PIECES = 1024  # each has only its table in memory
_TRIES_TO_READ = 5  # a piece may be deleted from the cache just before it is read
_PIECES_AHEAD_WITHOUT_A_PLAN = 4


class Shard(NamedTuple):
    file: StoredFile
    sample_count: int
    checksum: int  # depends on what the shard holds, and not on where it is stored


class Span(NamedTuple):
    """The samples of one piece."""

    shard_number: int
    first: int  # counted within the shard
    length: int


class OpenPiece(NamedTuple):
    path: str  # of a local file
    file_size: int
    table: bytes  # says where the piece's samples are in that file


class _StoredSample(NamedTuple):
    image: bytes | None
    label: bytes | None
    name: bytes
    label_is_json: bool


class ShardSource(Source):
    """The base class of formats whose samples lie in shards. One source has all the shards of a dataset."""

    def __init__(
        self, name: str, shards: Sequence[Shard], pieces: Pieces, cache: ShardCache, columns: tuple[str | None, ...]
    ) -> None:
        """`columns` are the settings that choose the image and the label."""
        self.name = name
        self.shards = shards
        self.pieces = pieces
        self.cache = cache
        self.columns = columns
        self.needs_cache = not all(map(self.is_read_in_place, shards))
        # Reading samples on threads would not help with the cache, since whole pieces arrive in the background.
        self.max_read_threads = 0 if self.needs_cache else MAX_THREADS
        self._shard_names = [str(shard.file.location) for shard in shards]
        self._shard_starts = np.cumsum([0, *(shard.sample_count for shard in shards)], dtype=np.int64).tolist()
        self._piece_starts = np.concatenate([[0], np.cumsum(pieces.sample_counts)]).tolist()
        self._open_pieces: dict[int, OpenPiece] = {}
        self._background = BackgroundFetcher()
        self._follows_a_plan = False

    def fetch(self, span: Span) -> Sequence[bytes]:
        """The contents of a piece's file in the cache: its table, and then the bytes that the table points to."""
        raise NotImplementedError

    def is_read_in_place(self, shard: Shard) -> bool:
        return False

    def open_in_place(self, span: Span) -> OpenPiece:
        raise NotImplementedError

    def wrong_contents(self, shard: Shard) -> DataError:
        """The error for a sample that does not have its checksum."""
        raise NotImplementedError

    def text_in_json(self, text: str) -> str:
        raise NotImplementedError

    def __len__(self) -> int:
        return self._shard_starts[-1]

    def read(self, index: int, context: Context) -> Record:
        sample = self._stored_sample(index)
        if sample.image is None:
            raise BadSample("missing image", _name_of(sample), "Write the shard again, or set image_column.")
        location = self.locate(index)
        return {"img_path": location, "filename": location, "label": self._text_of(sample), "image": sample.image}

    def label(self, index: int) -> str:
        return self._text_of(self._stored_sample(index))

    def image_name(self, index: int, record: Record) -> str | None:
        return _name_of(self._stored_sample(index)) or None

    def locate(self, index: int) -> str:
        number = bisect_right(self._shard_starts, index) - 1
        return f"{self._shard_names[number]}:{index - self._shard_starts[number] + 1}"

    def fingerprint(self, state_version: int) -> int:
        return derive_key(str([(shard.sample_count, shard.checksum) for shard in self.shards]))

    def fetch_ahead(self, pieces: Iterable[int]) -> None:
        """Start to fetch these pieces into the cache, and return at once."""
        self._follows_a_plan = True
        self._background.add(pieces, self._fill_cache)

    def _text_of(self, sample: _StoredSample) -> str:
        if sample.label is None:
            raise BadSample("missing label", _name_of(sample), "Write the shard again, or set text_column.")
        try:
            text = sample.label.decode()
        except UnicodeError:
            raise BadSample("undecodable label", f"{sample.label!r:.200}", "Write the labels as UTF-8.") from None
        return self.text_in_json(text) if sample.label_is_json else text

    def _stored_sample(self, index: int) -> _StoredSample:
        piece = bisect_right(self._piece_starts, index) - 1
        row_number = index - self._piece_starts[piece]
        wrong_reads = 0
        for _ in range(_TRIES_TO_READ):
            with suppress(FileNotFoundError):
                sample = _read_sample(self._open_pieces.get(piece) or self._open(piece), row_number)
                if sample is not None:
                    return sample
                # Perhaps only the cache's copy is damaged, as after a power failure.
                wrong_reads += 1
                self.cache.discard(self._name_in_cache(piece))
            self._open_pieces.pop(piece, None)
            shard = self.shards[self.pieces.shard_numbers[piece]]
            if wrong_reads > 1 or self.is_read_in_place(shard):
                raise self.wrong_contents(shard)
        raise StorageError(f"Pieces vanish from {self.cache.folder} before they can be read. Raise cache_mb.")

    def _open(self, piece: int) -> OpenPiece:
        span = self._span_of(piece)
        if self.is_read_in_place(self.shards[span.shard_number]):
            opened = self.open_in_place(span)
        else:
            is_read_in_order = piece - 1 in self._open_pieces  # as `check` and `convert` do
            if is_read_in_order and not self._follows_a_plan:
                later_pieces = range(piece + 1, len(self.pieces.sizes))
                self._background.add(later_pieces[:_PIECES_AHEAD_WITHOUT_A_PLAN], self._fill_cache)
            self._fill_cache(piece, waits=True)
            path = str(self.cache.path_of(self._name_in_cache(piece)))
            opened = OpenPiece(path, os.path.getsize(path), read_local_range(path, 0, span.length * ROW.size))
        if len(self._open_pieces) >= _MAX_OPEN_PIECES:
            self._open_pieces = {}
        self._open_pieces[piece] = opened
        return opened

    def _fill_cache(self, piece: int, waits: bool) -> bool:
        span = self._span_of(piece)
        if self.is_read_in_place(self.shards[span.shard_number]):
            return True
        return self.cache.fill(self._name_in_cache(piece), partial(self.fetch, span), waits)

    def _span_of(self, piece: int) -> Span:
        shard_number = int(self.pieces.shard_numbers[piece])
        first = self._piece_starts[piece] - self._shard_starts[shard_number]
        return Span(shard_number, first, int(self.pieces.sample_counts[piece]))

    def _name_in_cache(self, piece: int) -> str:
        span = self._span_of(piece)
        shard = self.shards[span.shard_number]
        return name_for(identity_of(shard.file), shard.checksum, self.columns, span.first, span.length)


def identity_of(file: StoredFile) -> tuple[str, int, str]:
    """What the cache knows a file by. It stays the same when a URL is signed anew."""
    location = file.location
    is_known_by_version = bool(file.version)
    place = str(location) if is_known_by_version else getattr(location, "address", str(location))
    return place, file.size, file.version


def _read_sample(piece: OpenPiece, row_number: int) -> _StoredSample | None:
    """None if the file does not have the bytes that the table promises."""
    row_start = row_number * ROW.size
    if len(piece.table) < row_start + ROW.size:
        return None
    row = ROW.unpack_from(piece.table, row_start)  # making a `Row` of it would cost time for each sample
    start, size, image_offset, image_size, label_offset, label_size, name_offset, name_size, is_json, checksum = row
    is_blank = start == 0 and size == 0  # a power failure may leave a file full of zeros
    if is_blank or not 0 <= start <= start + size <= piece.file_size:
        return None
    content = read_local_range(piece.path, start, size)
    image = None if image_size == MISSING else content[image_offset : image_offset + image_size]
    label = None if label_size == MISSING else content[label_offset : label_offset + label_size]
    if checksum_of(image or b"", label or b"") != checksum:
        return None
    name = b"" if name_size == MISSING else content[name_offset : name_offset + name_size]
    return _StoredSample(image, label, name, is_json)


def _name_of(sample: _StoredSample) -> str:
    return sample.name.decode(errors="replace")
