"""Reading a whole JSON file, within the limits on its size and depth."""

import json
import os
from pathlib import Path
from typing import Any

from ppdata.base.errors import DataError
from ppdata.base.limits import MAX_JSON_BYTES
from ppdata.base.text_files import DEFAULT_ENCODING, read_text


def check_file_size(path: Path | str, max_bytes: int, fix: str) -> None:
    """A missing file passes, since reading it gives a better message."""
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    if size > max_bytes:
        raise DataError(f"{path} has {size:,} bytes, but the limit is {max_bytes:,}. {fix}")


def read_json(path: Path | str, encoding: str = DEFAULT_ENCODING) -> Any:
    check_file_size(path, MAX_JSON_BYTES, "Divide it into several files.")
    try:
        return json.loads(read_text(path, encoding))
    except RecursionError:
        raise DataError(f"{path}: not valid JSON: its lists or objects are nested too deeply.") from None
    except ValueError as error:
        raise DataError(f"{path}: not valid JSON: {error}") from None
