"""The LMDB layout of text recognition: `num-samples`, and `image-%09d` and `label-%09d` from 1."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import lmdb
from PIL import Image

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Sample
from ppdata.pixels.codecs.decode import decode_image
from ppdata.sources.base import Source
from ppdata.sources.storage.lmdb_reader import DATA_FILE, open_lmdb
from ppdata.sources.storage.tree import walk

VERSION_KEY, LMDB_VERSION = b"ppdata-version", 1  # of the LMDBs that we write
_LABEL_KEY = b"label-%09d"
_NOT_ALPHANUMERIC = re.compile("[^0-9A-Za-z]")
_FIX = "Write the LMDB again."

# A saved position is compared with every label of an LMDB, up to 100,000 labels. Of a larger LMDB it compares that
# many, in runs that are spread evenly. A run lies on a few pages, so this is quick on a cold disk too.
_COMPARED_RUNS, _LABELS_IN_A_RUN = 200, 500


def find_environments(root: Path, logger: logging.Logger) -> list[Path]:
    """The LMDBs at or under `root`, in a fixed order."""
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise DataError(f"There is no folder {root.absolute()}. Set data_dir to an LMDB, or to a folder of them.")
    found, strays = [], []
    for folder, children, files in walk(root):
        if DATA_FILE in files:
            found.append(Path(folder))
        elif not children:
            strays.append(folder)
    if not found:
        raise DataError(f"There is no {DATA_FILE} in or under {root.absolute()}. Check data_dir.")
    for folder in strays:
        logger.warning(f"{folder}: skipped this folder, since it has no {DATA_FILE}")
    return found


class RecognitionLMDB(Source):
    _image_keys: Sequence[tuple[str, bytes]] = (("image", b"image-%09d"),)

    def __init__(self, path: Path, encoding: str, readahead: bool) -> None:
        self.name = str(path)
        self._encoding = encoding
        self.reader = open_lmdb(path, readahead)
        if (version := self._get(VERSION_KEY)) not in (None, b"%d" % LMDB_VERSION):
            raise DataError(f"{path} has format version {version!r}. Upgrade ppdata to read it.")
        count = self._get(b"num-samples")
        if count is None or not count.strip().isdigit():
            raise DataError(f"{path}: expected a number under the key num-samples, but found {count!r}. {_FIX}")
        self._count = int(count)
        if self._get(self._image_keys[0][1] % 0) is not None:
            raise DataError(f"{path}: its keys count from 0, so a sample would be lost. Write it again, from 1.")
        if self._get(self._image_keys[0][1] % (self._count + 1)) is not None:
            self.notices = [f"{path}: num-samples is {self._count}, so the samples after that are not used"]

    def __len__(self) -> int:
        return self._count

    def read(self, index: int, context: Context) -> Sample:
        number, place = index + 1, self.locate(index)
        data: Sample = {"img_path": place, "filename": place}
        fields = (*self._image_keys, ("label", _LABEL_KEY))
        try:
            values = self.reader.get([key % number for _, key in fields])
            for (name, key), value in zip(fields, values, strict=True):
                if value is None:
                    raise BadSample("missing record", f"no key {(key % number).decode()}", _FIX)
                data[name] = value
            data["label"] = data["label"].decode(self._encoding)
        except lmdb.Error as error:
            raise BadSample("damaged record", str(error), _FIX) from None
        except UnicodeError:
            raise BadSample(
                "undecodable label", f"{data['label']!r:.200} is not {self._encoding}", "Set `encoding`."
            ) from None
        return data

    def image_name(self, index: int, record: Sample) -> str | None:
        name = self._get(b"name-%09d" % (index + 1))
        return name.decode(errors="replace") if name else None

    def label(self, index: int) -> str:
        with suppress(UnicodeError):
            if (label := self._get(_LABEL_KEY % (index + 1))) is not None:
                return label.decode(self._encoding)
        return super().label(index)  # which says what is wrong

    def locate(self, index: int) -> str:
        return f"{self.name}:{index + 1}"

    def fingerprint(self, state_version: int) -> int:
        labels = self._get_all([_LABEL_KEY % number for number in self._numbers_to_compare(state_version)])
        return crc32(b"\n".join(label or b"" for label in labels), self._count)

    def _numbers_to_compare(self, state_version: int) -> Sequence[int]:
        numbers = range(1, self._count + 1)
        if state_version == 1:
            return numbers[:: max(1, self._count // 16)]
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
            # In pieces, since a read starts again whenever another program writes to the LMDB.
            for start in range(0, len(keys), _LABELS_IN_A_RUN):
                values += self.reader.get(keys[start : start + _LABELS_IN_A_RUN])
        except lmdb.Error as error:
            raise DataError(f"The LMDB {self.name} is damaged: {error}") from None
        return values


class PairLMDB(RecognitionLMDB):
    """TextZoom's layout, with `image_hr-%09d` and `image_lr-%09d`. Labels keep only ASCII letters and digits."""

    keys = ("image_hr", "image_lr", "label", "img_path", "filename")
    _image_keys = (("image_hr", b"image_hr-%09d"), ("image_lr", b"image_lr-%09d"))

    def read(self, index: int, context: Context) -> Sample:
        data = super().read(index, context)
        for key, _ in self._image_keys:
            data[key] = Image.fromarray(decode_image(data[key], "RGB"))
        if others := _NOT_ALPHANUMERIC.findall(data["label"]):
            reason = "characters other than letters and digits"
            context.notes += (
                Note(reason, f"stripped {''.join(others)!r}", "These models read no others.", len(others)),
            )
            data["label"] = _NOT_ALPHANUMERIC.sub("", data["label"])
        return data
