"""Making the table of a tar file that has no index, by reading it from its start to its end."""

import codecs
import tarfile
from collections.abc import Iterator
from io import BufferedReader
from typing import NamedTuple

from ppdata.base.errors import DataError
from ppdata.base.limits import MAX_FILE_BYTES
from ppdata.sources.shards.rows import Field, pack_row
from ppdata.sources.storage.files import RangeReader, Storage, StoredFile
from ppdata.sources.storage.tree import IMAGE_SUFFIXES

MAX_NAME_BYTES = 100  # that fit into a member's header
_TEXT_ENDINGS = ("txt", "gt.txt", "text", "json")  # the first one that a sample has is its label
_READ_BYTES = 4 << 20


class _Member(NamedTuple):
    """A file in the archive. It is read as soon as it is found, since going back would cost another request."""

    info: tarfile.TarInfo
    name: Field | None
    content: Field | None  # None if it is no plain file, or if it is too large


class _Sample(NamedTuple):
    """Neighboring members with one key. `a/b.gt.txt` has the key `a/b` and the ending `gt.txt`."""

    key: str
    members: dict[str, _Member]  # by their endings


class TarScan:
    def __init__(self, file: StoredFile, storage: Storage, image_column: str | None, text_column: str | None) -> None:
        self._file = file
        self._reader = BufferedReader(RangeReader(storage, file), _READ_BYTES)
        self._image_column = image_column
        self._text_endings = _TEXT_ENDINGS if text_column is None else (text_column, "json")

    def table(self) -> bytes:
        table = bytearray()
        lone_images: set[str] = set()  # the keys of samples that have nothing else
        lone_labels: set[str] = set()
        endings: set[str] = set()
        has_complete_sample = False
        for sample in self._samples():
            endings.update(sample.members)
            image = self._image_of(sample)
            label_ending = next((ending for ending in self._text_endings if ending in sample.members), None)
            if image is None and label_ending is None:
                continue
            if image is None:
                lone_labels.add(sample.key)
            elif label_ending is None:
                lone_images.add(sample.key)
            else:
                has_complete_sample = True
            if sample.key in lone_images and sample.key in lone_labels:
                raise DataError(
                    f"{self._file.location}: the files of the sample {sample.key!r} do not follow each other. "
                    "Make the archive with `tar --sort=name`, or with `ppdata convert --to tar`."
                )
            table += self._row(sample, image, label_ending)
        if endings and not has_complete_sample:
            raise DataError(
                f"{self._file.location} has no sample with an image and a label, such as 1.jpg and 1.txt. Its files "
                f"end in {sorted(endings)!r:.200}. Set image_column and text_column to two of these."
            )
        return bytes(table)

    def _samples(self) -> Iterator[_Sample]:
        sample = _Sample("", {})
        for member in self._members():
            folder, slash, name = member.name.rpartition("/")
            if member.isdir() or name.startswith("."):
                continue
            stem, _, ending = name.partition(".")
            key = folder + slash + stem
            if key != sample.key or ending.lower() in sample.members:
                yield sample
                sample = _Sample(key, {})
            sample.members[ending.lower()] = _Member(member, self._name_of(member), self._content_of(member))
        yield sample

    def _members(self) -> Iterator[tarfile.TarInfo]:
        damaged = f"{self._file.location} is cut off, damaged or no tar file. Copy it again."
        try:
            with tarfile.open(fileobj=self._reader, mode="r:", encoding="utf-8") as archive:
                while member := archive.next():
                    archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all in memory
                    yield member
                end = archive.offset
        except tarfile.TarError:
            raise DataError(damaged) from None
        # `tarfile` takes a damaged or a missing header for the end. A real end has only zeros.
        self._reader.seek(end)
        rest = self._reader.read(_READ_BYTES)
        if not rest or rest.strip(b"\0"):
            raise DataError(damaged)

    def _image_of(self, sample: _Sample) -> _Member | None:
        if self._image_column is not None:
            return sample.members.get(self._image_column)
        endings = [ending for ending in sample.members if f".{ending}".endswith(IMAGE_SUFFIXES)]
        if len(endings) > 1:
            raise DataError(
                f"{self._file.location}: the sample {sample.key!r} has several images, which end in {endings}. "
                "Set image_column to one of these."
            )
        return sample.members[endings[0]] if endings else None

    def _row(self, sample: _Sample, image: _Member | None, label_ending: str | None) -> bytes:
        label = None if label_ending is None else _without_editors_marks(self._field(sample.members[label_ending]))
        named_member = image or next(iter(sample.members.values()))
        image_field = None if image is None else self._field(image)
        is_json = label_ending is not None and label_ending.endswith("json")
        return pack_row(image_field, label, named_member.name, is_json)

    def _field(self, member: _Member) -> Field:
        if member.content is not None:
            return member.content
        where = f"{self._file.location}: {member.info.name!r}"
        if member.info.size > MAX_FILE_BYTES:
            raise DataError(f"{where} is over {MAX_FILE_BYTES:,} bytes. Remove it.")
        raise DataError(f"{where} is no plain file. Make the archive with `tar -h --hard-dereference`.")

    def _content_of(self, member: tarfile.TarInfo) -> Field | None:
        if not member.isreg() or member.issparse() or member.size > MAX_FILE_BYTES:
            return None
        self._reader.seek(member.offset_data)
        return Field(member.offset_data, self._reader.read(member.size))

    def _name_of(self, member: tarfile.TarInfo) -> Field | None:
        """A header starts with the member's name, unless that is too long for it."""
        name = member.name.encode(errors="surrogateescape")
        header_start = member.offset_data - tarfile.BLOCKSIZE
        self._reader.seek(header_start)
        is_there = len(name) <= MAX_NAME_BYTES and self._reader.read(len(name)) == name
        return Field(header_start, name) if is_there else None


def _without_editors_marks(label: Field) -> Field:
    """A byte order mark and the last line break are no part of the text."""
    content = label.content.removeprefix(codecs.BOM_UTF8)
    start = label.start + len(label.content) - len(content)
    return Field(start, content.removesuffix(b"\n").removesuffix(b"\r"))
