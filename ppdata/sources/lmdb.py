"""LMDBs of images and their labels."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import lmdb
from PIL import Image

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.pixels.codecs.decode import decode_image
from ppdata.sources.base import Source
from ppdata.sources.storage.lmdb_reader import DATA_FILE, open_lmdb
from ppdata.sources.storage.tree import walk

VERSION_KEY = b"ppdata-version"
LMDB_VERSION = 1  # of the LMDBs that we write
_LABEL_KEY = b"label-%09d"
_NOT_ALPHANUMERIC = re.compile("[^0-9A-Za-z]")
_FIX = "Write the LMDB again."

# The fingerprint covers every label of an LMDB, up to 100,000 labels. In a larger LMDB it covers 200 runs of 500
# neighboring labels, spread evenly. A run lies on only a few pages, so this is quick on a cold disk too.
_COMPARED_RUNS = 200
_LABELS_IN_A_RUN = 500
_LABELS_COMPARED_IN_VERSION_1 = 16


def find_environments(root: Path, logger: logging.Logger) -> list[Path]:
    """The LMDBs at or under `root`, in a fixed order."""
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise DataError(f"There is no folder {root.absolute()}. Set data_dir to an LMDB, or to a folder of them.")
    found = []
    stray_folders = []
    for folder, subfolders, files in walk(root):
        if DATA_FILE in files:
            found.append(Path(folder))
        elif not subfolders:
            stray_folders.append(folder)
    if not found:
        raise DataError(f"There is no {DATA_FILE} in or under {root.absolute()}. Check data_dir.")
    for folder in stray_folders:
        logger.warning(f"{folder}: skipped this folder, since it has no {DATA_FILE}")
    return found


class RecognitionLMDB(Source):
    """The usual LMDB of text recognition.

    The key `num-samples` has the number of samples. The first sample has the keys `image-000000001` and
    `label-000000001`.
    """

    _image_keys: Mapping[str, bytes] = {"image": b"image-%09d"}  # from a record's key to the LMDB's key

    def __init__(self, path: Path, encoding: str, readahead: bool) -> None:
        self.name = str(path)
        self._encoding = encoding
        self.reader = open_lmdb(path, readahead)
        self._field_keys = {**self._image_keys, "label": _LABEL_KEY}
        version = self._get(VERSION_KEY)
        if version not in (None, b"%d" % LMDB_VERSION):
            raise DataError(f"{path} has format version {version!r}. Upgrade ppdata to read it.")
        count = self._get(b"num-samples")
        if count is None or not count.strip().isdigit():
            raise DataError(f"{path}: expected a number under the key num-samples, but found {count!r}. {_FIX}")
        self._count = int(count)
        image_key, *_ = self._image_keys.values()
        if self._get(image_key % 0) is not None:
            raise DataError(f"{path}: its keys count from 0, so a sample would be lost. Write it again, from 1.")
        if self._get(image_key % (self._count + 1)) is not None:
            self.notices = [f"{path}: num-samples is {self._count}, so the samples after that are not used"]

    def __len__(self) -> int:
        return self._count

    def read(self, index: int, context: Context) -> Record:
        location = self.locate(index)
        record: Any = {"img_path": location, "filename": location}  # a Record once it is complete
        lmdb_keys = self.keys_of(index)
        try:
            values = self.reader.get(lmdb_keys)
        except lmdb.Error as error:
            raise BadSample("damaged record", str(error), _FIX) from None
        for field, lmdb_key, value in zip(self._field_keys, lmdb_keys, values, strict=True):
            if value is None:
                raise BadSample("missing record", f"no key {lmdb_key.decode()}", _FIX)
            record[field] = value
        try:
            record["label"] = record["label"].decode(self._encoding)
        except UnicodeError:
            detail = f"{record['label']!r:.200} is not {self._encoding}"
            raise BadSample("undecodable label", detail, "Set `encoding`.") from None
        return record

    def keys_of(self, index: int) -> list[bytes]:
        """The LMDB's keys that `read` looks up."""
        return [pattern % (index + 1) for pattern in self._field_keys.values()]

    def image_name(self, index: int, record: Record) -> str | None:
        name = self._get(b"name-%09d" % (index + 1))
        return name.decode(errors="replace") if name else None

    def label(self, index: int) -> str:
        with suppress(UnicodeError):
            label = self._get(_LABEL_KEY % (index + 1))
            if label is not None:
                return label.decode(self._encoding)
        return super().label(index)  # this reads the record, and raises the right error

    def locate(self, index: int) -> str:
        return f"{self.name}:{index + 1}"

    def fingerprint(self, state_version: int) -> int:
        labels = self._get_all([_LABEL_KEY % number for number in self._numbers_to_compare(state_version)])
        return crc32(b"\n".join(label or b"" for label in labels), self._count)

    def _numbers_to_compare(self, state_version: int) -> Sequence[int]:
        numbers = range(1, self._count + 1)
        if state_version == 1:
            step = max(1, self._count // _LABELS_COMPARED_IN_VERSION_1)
            return numbers[::step]
        if self._count <= _COMPARED_RUNS * _LABELS_IN_A_RUN:
            return numbers
        last_start = self._count - _LABELS_IN_A_RUN
        starts = [last_start * run // (_COMPARED_RUNS - 1) for run in range(_COMPARED_RUNS)]
        return [number for start in starts for number in numbers[start : start + _LABELS_IN_A_RUN]]

    def _get(self, key: bytes) -> bytes | None:
        return self._get_all([key])[0]

    def _get_all(self, keys: Sequence[bytes]) -> list[bytes | None]:
        values = []
        try:
            # We read in pieces, since a read starts again whenever another program writes to the LMDB.
            for start in range(0, len(keys), _LABELS_IN_A_RUN):
                values += self.reader.get(keys[start : start + _LABELS_IN_A_RUN])
        except lmdb.Error as error:
            raise DataError(f"The LMDB {self.name} is damaged: {error}") from None
        return values


class PairLMDB(RecognitionLMDB):
    """TextZoom's LMDB for super-resolution. Each sample has a sharp image and a blurred one.

    The first sample's images have the keys `image_hr-000000001` and `image_lr-000000001`.
    A label keeps only its ASCII letters and digits.
    """

    keys = ("image_hr", "image_lr", "label", "img_path", "filename")
    _image_keys: Mapping[str, bytes] = {"image_hr": b"image_hr-%09d", "image_lr": b"image_lr-%09d"}

    def read(self, index: int, context: Context) -> Record:
        record = super().read(index, context)
        record["image_hr"] = Image.fromarray(decode_image(record["image_hr"], "RGB"))
        record["image_lr"] = Image.fromarray(decode_image(record["image_lr"], "RGB"))
        label = str(record["label"])
        stripped = "".join(_NOT_ALPHANUMERIC.findall(label))
        if stripped:
            reason = "characters other than letters and digits"
            note = Note(reason, f"stripped {stripped!r}", "These models read no others.", len(stripped))
            context.notes += (note,)
            record["label"] = _NOT_ALPHANUMERIC.sub("", label)
        return record
