"""The names of the images in a target."""

import hashlib
import re
from collections import Counter
from pathlib import PurePosixPath

_SUFFIX_BY_FIRST_TWO_BYTES = {
    b"\xff\xd8": ".jpg",
    b"\x89P": ".png",
    b"BM": ".bmp",
    b"GI": ".gif",
    b"RI": ".webp",
    b"II": ".tif",
    b"MM": ".tif",
}
# Windows refuses most of these. The last ones stand for bytes that are not UTF-8.
_FORBIDDEN_CHARACTERS = re.compile('[<>:"|?*\0-\x1f\ud800-\udfff]')
_MAX_NAME_BYTES = 220  # file systems allow 255, and an ending such as _crop12_aug3 needs room


def name_in_target(listed_name: str | None, content: bytes, number: int) -> str:
    """A relative path that stays inside the target folder on every system.

    It is the listed name if that is possible. Otherwise it keeps the name's last part, or else it is made of `number`.
    """
    listed_path = PurePosixPath((listed_name or "").replace("\\", "/"))
    for path in (listed_path, PurePosixPath("images", listed_path.name)):
        if _is_safe(path):
            return str(path)
    return f"images/{number + 1:09d}{_SUFFIX_BY_FIRST_TWO_BYTES.get(content[:2], '.img')}"


def without_suffix(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))


def digest_of(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()


class Numbering:
    """Numbers the different images that want one name, from 1. An image that comes again keeps its number."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._numbers: dict[tuple[str, bytes], int] = {}

    def number_of(self, name: str, digest: bytes) -> int:
        if (name, digest) not in self._numbers:
            self._counts[name] += 1
            self._numbers[name, digest] = self._counts[name]
        return self._numbers[name, digest]


def _is_safe(path: PurePosixPath) -> bool:
    leaves_the_folder = path.is_absolute() or ".." in path.parts
    if leaves_the_folder or not path.suffix or _FORBIDDEN_CHARACTERS.search(str(path)):
        return False
    return all(len(part.encode()) <= _MAX_NAME_BYTES for part in path.parts)
