"""What the writers of JSON lines have in common."""

import json

from ppdata.base.errors import BadSample
from ppdata.base.limits import MAX_LINE_BYTES

LABEL_FILE = "labels.jsonl"


def json_line(entry: object) -> str:
    """The line without its line break. Raises `BadSample` if it could not be read again."""
    line = json.dumps(entry, ensure_ascii=False)
    try:
        size = len(line.encode())
    except UnicodeEncodeError:
        raise BadSample("half of a character in a label or a path", f"{line!r:.200}", "Type it again.") from None
    if size >= MAX_LINE_BYTES:
        raise BadSample("label too long for a line", f"it has {size:,} bytes", "Remove the sample.")
    return line
