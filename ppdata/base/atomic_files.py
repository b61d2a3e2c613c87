"""Writing a file or a folder so that a reader never sees it half written."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a temporary path, at which the caller writes a file or a folder.

    When the block ends, that file or folder replaces `target`. If the block raises, `target` stays as it was.

        with replacing(Path("labels.txt")) as draft:
            draft.write_text(text)
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    # The draft lies next to the target, because a rename works only within one file system.
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", suffix=".partial", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if draft.is_file():
            _flush_to_disk(draft)
        elif target.exists():
            # A rename cannot replace a folder. So the old one moves into the scratch folder, and is deleted with it.
            target.rename(draft.with_name(f"{target.name}.old"))
        draft.replace(target)


def write_lines(target: Path, lines: Iterable[str]) -> None:
    """Replace `target` with a UTF-8 file that has these lines."""
    with replacing(target) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def _flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
