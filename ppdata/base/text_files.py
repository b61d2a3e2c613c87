"""Reading users' text files. Only this module deals with encodings, byte order marks and line endings."""

import codecs
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from ppdata.base.errors import DataError

DEFAULT_ENCODING = "utf-8-sig"  # UTF-8, with or without a byte order mark
_CHUNK_CHARACTERS = 1 << 18
_DEFAULT_FIX = "Save it as UTF-8, or set `encoding` (such as gbk, cp1252 or utf-16)."


def check_encoding_name(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"Python knows no text encoding called {name!r}.") from None
    return name


# The type of a setting that names an encoding.
Encoding = Annotated[str, AfterValidator(check_encoding_name)]


def read_text(
    path: Path | str, encoding: str = DEFAULT_ENCODING, fix: str = _DEFAULT_FIX, content: bytes | None = None
) -> str:
    """Read a whole text file. `utf8_chunks` explains the arguments."""
    return b"".join(utf8_chunks(path, encoding, fix, content)).decode()


def utf8_chunks(
    path: Path | str, encoding: str, fix: str = _DEFAULT_FIX, content: bytes | None = None
) -> Iterator[bytes]:
    """Read a text file in pieces. The pieces are UTF-8, with LF line endings and no byte order mark.

    Args:
        path: the file.
        encoding: the encoding that the file has.
        fix: the last sentence of the error, if the file has another encoding.
        content: the file's bytes, if the caller has them already. Then `path` is used only in messages.
    """
    name = "UTF-8" if encoding == DEFAULT_ENCODING else encoding
    try:
        # With "surrogateescape", a wrong byte is no error while it is read. It fails later, when the text is encoded
        # as UTF-8. That later error gives its position in the text, and so its line.
        with (
            open(path, "rb") if content is None else BytesIO(content) as binary_file,
            TextIOWrapper(binary_file, encoding, errors="surrogateescape") as file,
        ):
            characters_done = 0
            while text := file.read(_CHUNK_CHARACTERS):
                try:
                    chunk = text.encode()
                except UnicodeEncodeError as error:
                    line = _line_number(file, characters_done + error.start)
                    raise DataError(f"{path}:{line}: this is not {name} text. {fix}") from None
                if b"\0" in chunk:
                    raise DataError(f"{path}: this holds NUL bytes, so it is not {name} text. {fix}")
                if characters_done == 0:
                    chunk = chunk.removeprefix(codecs.BOM_UTF8)
                yield chunk
                characters_done += len(text)
    except OSError as error:
        raise DataError(f"Cannot read {Path(path).absolute()}: {error.strerror}.") from None
    except UnicodeError as error:
        raise DataError(f"{path}: this is not {name} text ({error}). {fix}") from None


def encoding_for_a_copy(path: Path, encoding: str, keeps_byte_order_mark: bool) -> str:
    """The encoding in which to write lines that were read from `path` in `encoding`.

    Python's "utf-8-sig" reads a file with or without a byte order mark, but it always writes one.
    """
    if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        return encoding
    if keeps_byte_order_mark and path.is_file():
        with path.open("rb") as file:
            if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
                return "utf-8-sig"
    return "utf-8"


def _line_number(file: TextIOWrapper, character_index: int) -> int:
    """This reads the file again, so that a good file does not pay for counting its lines."""
    file.seek(0)
    return 1 + file.read(character_index).count("\n")
