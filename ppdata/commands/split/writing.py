"""Replacing the files of an earlier split by those of a new one."""

import shutil
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import replacing_together
from ppdata.base.errors import ConfigError, DataError
from ppdata.base.paths import identity_of

if TYPE_CHECKING:
    from ppdata.sources.image_list import ImageList


def find_old_parts(paths: list[Path], targets: list[Path], label_file: Path, force: bool) -> list[Path]:
    """The files at `paths` that this split does not write, such as a `test.txt` when there are only two ratios."""
    other_files = [path for path in paths if path not in targets and path.is_file()]
    old_parts = [path for path in other_files if identity_of(path) != identity_of(label_file)]
    if old_parts and not force:
        raise ConfigError(
            f"{old_parts[0]} exists, and this split does not write it. Its lines could also be in the new parts. "
            "To remove it, add --force. To keep it, choose another folder with --out."
        )
    return old_parts


def write_parts(file: "ImageList", indices_by_target: dict[Path, list[int]], old_parts: list[Path]) -> None:
    """Write all parts, and remove `old_parts`. After an error, none of this has happened."""
    # A test.txt may also be a set that the user made by hand. That one must not be lost.
    backups = {path: _free_backup_path(path) for path in old_parts if _has_other_lines(path, file)}
    targets = [*indices_by_target, *backups.values()]
    with replacing_together(targets, stale=old_parts) as drafts:
        draft_by_target = dict(zip(targets, drafts, strict=True))
        for target, indices in indices_by_target.items():
            file.write_copy(draft_by_target[target], indices, target)
        for path, backup in backups.items():
            shutil.copyfile(path, draft_by_target[backup])
    for path in old_parts:
        if path in backups:
            print(f"Renamed {path} to {backups[path].name}, since it has lines that {file.name} lacks.")
        else:
            print(f"Removed {path}. All its lines are in the new parts.")


def _has_other_lines(path: Path, file: "ImageList") -> bool:
    from ppdata.base.text_files import read_text

    try:
        lines = set(read_text(path, file.encoding).split("\n"))
    except DataError:
        return True
    lines.difference_update(file.with_header(range(len(file))))
    return any(lines)


def _free_backup_path(path: Path) -> Path:
    candidates = (path.with_name(f"{path.name}.old{number}") for number in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())
