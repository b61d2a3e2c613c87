"""Reading users' text files: the one place that knows about encodings, BOMs and line endings."""

import codecs
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from ppdata.base.errors import DataError

DEFAULT_ENCODING = "utf-8-sig"
_CHUNK_CHARACTERS = 1 << 18
_FIX = "Save it as UTF-8, or set `encoding` (such as gbk, cp1252 or utf-16)."


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"Python knows no text encoding called {name!r}.") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


def read_text(path: Path | str, encoding: str = DEFAULT_ENCODING, fix: str = _FIX, content: bytes | None = None) -> str:
    return b"".join(utf8_chunks(path, encoding, fix, content)).decode()


def utf8_chunks(path: Path | str, encoding: str, fix: str = _FIX, content: bytes | None = None) -> Iterator[bytes]:
    """The text as UTF-8 with LF line endings and no BOM. `content` stands for the file, if it is at hand."""
    done = 0  # characters, whose lines are counted only for an error
    try:
        # Undecodable bytes become surrogates, which fail to encode at a place that gives the line.
        with TextIOWrapper(
            open(path, "rb") if content is None else BytesIO(content), encoding, "surrogateescape"
        ) as file:
            while text := file.read(_CHUNK_CHARACTERS):
                try:
                    chunk = text.encode()
                except UnicodeEncodeError as error:
                    file.seek(0)
                    line = 1 + file.read(done + error.start).count("\n")
                    raise DataError(f"{path}:{line}: this is not {encoding} text. {fix}") from None
                if b"\0" in chunk:
                    raise DataError(f"{path}: this holds NUL bytes, so it is not {encoding} text. {fix}")
                yield chunk if done else chunk.removeprefix(codecs.BOM_UTF8)
                done += len(text)
    except OSError as error:
        raise DataError(f"Cannot read {Path(path).absolute()}: {error.strerror}.") from None
    except UnicodeError as error:
        raise DataError(f"{path}: this is not {encoding} text ({error}). {fix}") from None
