"""Writing files and folders so that a reader never sees them half written, and so that an interrupt loses nothing."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_SCRATCH_SUFFIX = ".partial"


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

    def delete_scratch(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)


def _swap(replacements: list[_Replacement], written: list[_Replacement]) -> None:
    for replacement in replacements:
        if replacement.target.is_dir() and not replacement.draft.is_dir():
            raise IsADirectoryError(f"{replacement.target} is a folder, so a file cannot replace it.")
    if len(replacements) == 1 and replacements[0].draft.is_file():
        replacements[0].draft.replace(replacements[0].target)  # one rename does it, so the target is never missing
        return
    try:
        for replacement in replacements:
            if os.path.lexists(replacement.target):
                replacement.target.rename(replacement.old)
        for replacement in written:
            replacement.draft.replace(replacement.target)
    except BaseException:
        _undo(replacements, written)
        raise


def _undo(replacements: list[_Replacement], written: list[_Replacement]) -> None:
    """An interrupt can come directly after any rename. So only the files can tell which renames were done."""
    for replacement in written:
        if not replacement.draft.exists():
            replacement.target.rename(replacement.draft)
    for replacement in replacements:
        if os.path.lexists(replacement.old):
            replacement.old.rename(replacement.target)
