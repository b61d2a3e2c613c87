"""Walking folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ppdata.base.errors import DataError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")


def walk(root: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, but in a fixed order, through links once each, and never in silence past a folder."""
    seen = set()
    for folder, children, files in os.walk(root, onerror=_refuse, followlinks=True):
        status = os.stat(folder)
        if (identity := (status.st_dev, status.st_ino)) in seen:
            children.clear()
            continue
        seen.add(identity)
        children[:] = sorted(child for child in children if child not in ("__MACOSX", ".ipynb_checkpoints"))
        yield folder, children, files


def files_under(root: Path, suffixes: Sequence[str]) -> list[Path]:
    names = ((folder, name) for folder, _, files in walk(root) for name in sorted(files))
    return [Path(folder, name) for folder, name in names if name.lower().endswith(tuple(suffixes)) and name[0] != "."]


def _refuse(error: OSError) -> None:
    raise DataError(f"Cannot list {Path(error.filename).absolute()}: {error.strerror}. Check data_dir.")
