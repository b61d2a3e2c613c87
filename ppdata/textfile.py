"""Reading users' text files: the one place that knows about encodings, BOMs and line endings."""

import codecs
from pathlib import Path
from typing import Annotated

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
    """The file as UTF-8 with LF line endings and no BOM. It goes by chunks, since label files reach gigabytes."""
    fix = fix or "Save it as UTF-8, or set `encoding` (such as gbk, cp1252 or utf-16)."
    content = bytearray()
    try:
        # Undecodable bytes become surrogates, which fail to encode at a place that gives the line.
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            while chunk := file.read(_CHUNK_CHARACTERS):
                content += chunk.encode()
    except OSError as error:
        raise DataError(f"Cannot read {path.absolute()}: {error.strerror}.") from None
    except UnicodeEncodeError as error:
        line = content.count(b"\n") + error.object.count("\n", 0, error.start) + 1
        raise DataError(f"{path}:{line}: this is not {encoding} text. {fix}") from None
    except UnicodeError as error:
        raise DataError(f"{path}: this is not {encoding} text ({error}). {fix}") from None
    if b"\0" in content:
        raise DataError(f"{path}: this holds NUL bytes, so it is not {encoding} text. {fix}")
    if content.startswith(codecs.BOM_UTF8):
        del content[: len(codecs.BOM_UTF8)]
    return content
