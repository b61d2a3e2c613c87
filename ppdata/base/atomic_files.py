"""Writing files and folders so that a reader never sees them half written, and so that an interrupt loses nothing."""

import glob
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ppdata.base.errors import FileInUse

_SCRATCH_SUFFIX = ".partial"
# Windows cannot rename or replace what a program has open. It then gives "access denied" or "sharing violation".
_WINDOWS_CODES_OF_AN_OPEN_FILE = (5, 32)
# A virus scanner or a sync program opens each new file, but only for a moment.
_SECONDS_BETWEEN_TRIES = (0.1,) * 20


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a temporary path, at which the caller writes a file or a folder.

    When the block ends, that file or folder replaces `target`. If the block raises, `target` stays as it was.

        with replacing(Path("labels.txt")) as draft:
            draft.write_text(text)
    """
    with replacing_together([target]) as (draft,):
        yield draft


@contextmanager
def replacing_together(targets: Sequence[Path], stale: Iterable[Path] = ()) -> Iterator[list[Path]]:
    """Give a temporary path for each target. When the block ends, all targets are replaced, and `stale` is deleted.

        with replacing_together([train, val], stale=[test]) as (train_draft, val_draft):
            ...

    After an error or Ctrl-C, everything is as it was. If the process is killed, old and new files never lie side by
    side, because all old files move away before the first new one arrives. Some targets are then missing, and both
    of their versions are in the folders that `leftovers_of` gives.
    """
    replacements: list[_Replacement] = []
    try:
        for path in dict.fromkeys([*targets, *filter(os.path.lexists, stale)]):
            replacements.append(_Replacement(path))
        written = [replacement for replacement in replacements if replacement.target in targets]
        yield [replacement.draft for replacement in written]
        for replacement in written:
            replacement.flush()
        _swap(replacements, written)
    except BaseException:
        for replacement in replacements:
            if not os.path.lexists(replacement.old):  # if the old version could not be put back, it must stay here
                replacement.delete_scratch()
        raise
    for replacement in replacements:
        replacement.delete_scratch()


def write_lines(target: Path, lines: Iterable[str]) -> None:
    """Replace `target` with a UTF-8 file that has these lines."""
    with replacing(target) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def move_into_new_folder(paths: Iterable[Path], folder: Path) -> None:
    """If one of the files cannot be moved, all stay where they were."""
    folder.mkdir()
    moved = []
    try:
        for path in paths:
            _move(path, folder / path.name)
            moved.append(path)
    except OSError:
        for path in moved:
            _move(folder / path.name, path)
        folder.rmdir()
        raise


def leftovers_of(target: Path) -> list[Path]:
    """The scratch folders of other processes that are writing `target`, or that were killed while they did so."""
    return sorted(target.parent.glob(f".{glob.escape(target.name)}.*{_SCRATCH_SUFFIX}"))


def is_scratch_folder(name: str) -> bool:
    return name.startswith(".") and name.endswith(_SCRATCH_SUFFIX)


class _Replacement:
    """One target, and the scratch folder that holds its draft and later its old version."""

    def __init__(self, target: Path) -> None:
        self.target = target
        target.parent.mkdir(parents=True, exist_ok=True)
        # The draft lies next to the target, because a rename works only within one file system.
        self._scratch = tempfile.mkdtemp(prefix=f".{target.name}.", suffix=_SCRATCH_SUFFIX, dir=target.parent)
        self.draft = Path(self._scratch, target.name)
        self.old = Path(self._scratch, f"{target.name}.old")

    def flush(self) -> None:
        """This also raises an error if the caller has written no draft."""
        if not self.draft.is_dir():
            with self.draft.open("rb+") as file:
                os.fsync(file.fileno())

    def move_draft_in(self) -> None:
        _when_closed(lambda: self.draft.replace(self.target), self.target)

    def delete_scratch(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)


def _move(path: Path, new_path: Path) -> None:
    _when_closed(lambda: path.rename(new_path), path)


def _when_closed(rename: Callable[[], object], path: Path) -> None:
    """Call `rename`. If Windows refuses because `path` is open, try again for two seconds."""
    for seconds in _SECONDS_BETWEEN_TRIES:
        try:
            rename()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_CODES_OF_AN_OPEN_FILE:
                raise
        time.sleep(seconds)
    raise FileInUse(
        f"Cannot replace {path}, because another program has it open, or because it is read-only. It is unchanged. "
        "Close that program, such as Excel or a training run, or choose another name."
    )


def _swap(replacements: list[_Replacement], written: list[_Replacement]) -> None:
    for replacement in replacements:
        if replacement.target.is_dir() and not replacement.draft.is_dir():
            raise IsADirectoryError(f"{replacement.target} is a folder, so a file cannot replace it.")
    if len(replacements) == 1 and replacements[0].draft.is_file():
        replacements[0].move_draft_in()  # one rename does it, so the target is never missing
        return
    try:
        for replacement in replacements:
            if os.path.lexists(replacement.target):
                _move(replacement.target, replacement.old)
        for replacement in written:
            replacement.move_draft_in()
    except BaseException:
        _undo(replacements, written)
        raise


def _undo(replacements: list[_Replacement], written: list[_Replacement]) -> None:
    """An interrupt can come directly after any rename. So only the files can tell which renames were done."""
    for replacement in written:
        if not replacement.draft.exists():
            _move(replacement.target, replacement.draft)
    for replacement in replacements:
        if os.path.lexists(replacement.old):
            _move(replacement.old, replacement.target)
