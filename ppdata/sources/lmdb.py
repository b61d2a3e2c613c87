"""The LMDB layout of text recognition: `num-samples`, and `image-%09d` and `label-%09d` from 1."""

import os
import re
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import lmdb
from PIL import Image

from ppdata.context import Context, Note, Sample
from ppdata.errors import BadSample, DataError
from ppdata.kernels.decode import decode_image
from ppdata.log import current_logger
from ppdata.resources import usable_memory
from ppdata.sources.base import Source
from ppdata.sources.tree import walk

VERSION_KEY, LMDB_VERSION = b"ppdata-version", 1  # of the LMDBs that we write
_DATA_FILE = "data.mdb"
_NOT_ALPHANUMERIC = re.compile("[^0-9A-Za-z]")
_FIX = "Write the LMDB again."

# lmdb refuses to open an environment twice in a process.
_open_environments: weakref.WeakValueDictionary[tuple[int, int], lmdb.Environment] = weakref.WeakValueDictionary()


def find_environments(root: Path) -> list[Path]:
    """The LMDBs at or under `root`, in a fixed order."""
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise DataError(f"There is no folder {root.absolute()}. Set data_dir to an LMDB, or to a folder of them.")
    found, strays = [], []
    for folder, children, files in walk(root):
        if _DATA_FILE in files:
            found.append(Path(folder))
        elif not children:
            strays.append(folder)
    if not found:
        raise DataError(f"There is no {_DATA_FILE} in or under {root.absolute()}. Check data_dir.")
    for folder in strays:
        current_logger().warning(f"{folder}: skipped this folder, since it has no {_DATA_FILE}")
    return found


def fit_in_memory(paths: Iterable[Path]) -> bool:
    """Whether these LMDBs, with those that are open, can stay in the system's file cache."""
    sizes = {}
    for path in (*paths, *(Path(environment.path()) for environment in _open_environments.values())):
        with suppress(OSError):  # opening it says what is wrong
            status = _data_file(path).stat()
            sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values()) <= usable_memory() // 2


def _data_file(path: Path) -> Path:
    return path / _DATA_FILE if path.is_dir() else path


def open_environment(path: Path, readahead: bool) -> lmdb.Environment:
    """Open an LMDB's folder or data file for reading. It takes no lock, so it works on read-only storage.

    With `readahead`, the system reads a page's neighbours too. That is waste unless they stay in memory until used.
    """
    data_file = _data_file(path)
    try:
        status = data_file.stat()
        identity = status.st_dev, status.st_ino
        environment = _open_environments.get(identity)
        if environment is None:
            environment = lmdb.open(str(path), subdir=path.is_dir(), readonly=True, lock=False, readahead=readahead)
        needed = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
    except (lmdb.Error, OSError) as error:
        raise DataError(f"Cannot open the LMDB {path}: {error}") from None
    # Reading past the end of a mapped file would be a SIGBUS.
    if status.st_size < needed:
        raise DataError(f"{data_file} is cut off: it has {status.st_size} of {needed} bytes. Copy it again.")
    _open_environments[identity] = environment
    return environment


class RecognitionLMDB(Source):
    _image_keys: Sequence[tuple[str, bytes]] = (("image", b"image-%09d"),)

    def __init__(self, path: Path, encoding: str, readahead: bool) -> None:
        self.name = str(path)
        self._encoding = encoding
        self._environment = open_environment(path, readahead)
        self._file = _data_file(path).open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        self._size = os.fstat(self._file.fileno()).st_size
        if (version := self._get(VERSION_KEY)) not in (None, b"%d" % LMDB_VERSION):
            raise DataError(f"{path} has format version {version!r}. Upgrade ppdata to read it.")
        count = self._get(b"num-samples")
        if count is None or not count.strip().isdigit():
            raise DataError(f"{path}: expected a number under the key num-samples, but found {count!r}. {_FIX}")
        self._count = int(count)
        if self._get(self._image_keys[0][1] % 0) is not None:
            raise DataError(f"{path}: its keys count from 0, so a sample would be lost. Write it again, from 1.")
        if self._get(self._image_keys[0][1] % (self._count + 1)) is not None:
            current_logger().warning(f"{path}: num-samples is {self._count}, so the samples after that are not used")

    def __len__(self) -> int:
        return self._count

    def read(self, index: int, context: Context) -> Sample:
        number, place = index + 1, self.locate(index)
        if self._file.seek(0, os.SEEK_END) < self._size:  # reading on would be a SIGBUS
            raise DataError(f"{self.name} has been cut short or overwritten since it was opened.")
        data: Sample = {"img_path": place, "filename": place}
        try:
            with self._environment.begin() as transaction:
                for name, key in (*self._image_keys, ("label", b"label-%09d")):
                    data[name] = transaction.get(key % number)
                    if data[name] is None:
                        raise BadSample("missing record", f"no key {(key % number).decode()}", _FIX)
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
            if (label := self._get(b"label-%09d" % (index + 1))) is not None:
                return label.decode(self._encoding)
        return super().label(index)  # which says what is wrong

    def locate(self, index: int) -> str:
        return f"{self.name}:{index + 1}"

    def fingerprint(self) -> int:
        # Some labels only, so that the time does not grow with the size.
        numbers = range(1, self._count + 1, max(1, self._count // 16))
        return crc32(b"\n".join(self._get(b"label-%09d" % number) or b"" for number in numbers), self._count)

    def _get(self, key: bytes) -> bytes | None:
        try:
            with self._environment.begin() as transaction:
                value = transaction.get(key)
        except lmdb.Error as error:
            raise DataError(f"The LMDB {self.name} is damaged: {error}") from None
        return None if value is None else bytes(value)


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
