"""Reading users' text files: the one place that knows about encodings, BOMs and line endings."""

import codecs
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import AfterValidator

from ppdata.errors import DataError

DEFAULT_ENCODING = "utf-8-sig"
_CHUNK_CHARACTERS = 1 << 20


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"Python knows no text encoding called {name!r}.") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


def read_utf8(path: Path, encoding: str = DEFAULT_ENCODING, fix: str = "") -> bytearray:
    try:
        with path.open("rb") as file:
            return decode_to_utf8(file, str(path), encoding, fix)
    except OSError as error:
        raise DataError(f"Cannot read {path.absolute()}: {error.strerror}.") from None


def decode_to_utf8(stream: BinaryIO, name: str, encoding: str, fix: str = "") -> bytearray:
    """The text as UTF-8 with LF line endings and no BOM. It goes by chunks, since label files reach gigabytes."""
    fix = fix or "Save it as UTF-8, or set `encoding` (such as gbk, cp1252 or utf-16)."
    content = bytearray()
    try:
        # Undecodable bytes become surrogates, which fail to encode at a place that gives the line.
        with TextIOWrapper(stream, encoding, "surrogateescape") as file:
            while chunk := file.read(_CHUNK_CHARACTERS):
                content += chunk.encode()
    except UnicodeEncodeError as error:
        line = content.count(b"\n") + error.object.count("\n", 0, error.start) + 1
        raise DataError(f"{name}:{line}: this is not {encoding} text. {fix}") from None
    except UnicodeError as error:
        raise DataError(f"{name}: this is not {encoding} text ({error}). {fix}") from None
    if b"\0" in content:
        raise DataError(f"{name}: this holds NUL bytes, so it is not {encoding} text. {fix}")
    if content.startswith(codecs.BOM_UTF8):
        del content[: len(codecs.BOM_UTF8)]
    return content
