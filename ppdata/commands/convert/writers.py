"""The three kinds of target that `convert` can write."""

import os
from collections.abc import Iterable
from pathlib import Path

from ppdata.base.errors import BadSample, ConfigError
from ppdata.commands.arguments import is_empty_folder
from ppdata.commands.convert.converter import LabeledImage
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb

_LABEL_FILE = "labels.txt"
_LMDB_FILE = "data.mdb"
_CHARACTERS_THAT_BREAK_A_LINE = "\t\r\n\0"


class Writer:
    """Writes images and their labels in one format."""

    def __init__(self, target: Path) -> None:
        self.target = target

    @property
    def path_to_load(self) -> Path:
        """The path that a config must name to read the result."""
        return self.target

    def check(self, image: LabeledImage) -> None:
        """Raise `BadSample` if this format cannot hold the image or its label."""

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        """Write a file or a folder at `draft`. It is moved to `target` afterwards."""
        raise NotImplementedError


class LmdbWriter(Writer):
    """Writes an LMDB that PaddleOCR can read."""

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        samples = ((image.content, image.label, image.name) for image in images)
        write_lmdb(draft, recognition_entries(samples))


class LabelFileWriter(Writer):
    """Writes only a label file. The images stay where they are."""

    def check(self, image: LabeledImage) -> None:
        _check_fits_in_a_line(image)
        if not image.existing_file:
            raise BadSample("the image is no file", fix="Give a folder as the target, so that the image is written.")

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        folder = self.target.resolve().parent
        with draft.open("w", encoding="utf-8", newline="\n") as label_file:
            for image in images:
                relative_path = Path(os.path.relpath(image.existing_file, folder))
                label_file.write(f"{relative_path.as_posix()}\t{image.label}\n")


class FolderWriter(Writer):
    """Writes a folder with `labels.txt` and the images."""

    @property
    def path_to_load(self) -> Path:
        return self.target / _LABEL_FILE

    def check(self, image: LabeledImage) -> None:
        _check_fits_in_a_line(image)

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        draft.mkdir()
        with (draft / _LABEL_FILE).open("w", encoding="utf-8", newline="\n") as label_file:
            for image in images:
                path = _find_free_path(draft / image.name, image.content)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(image.content)
                label_file.write(f"{path.relative_to(draft).as_posix()}\t{image.label}\n")


def check_folder_can_be_replaced(target: Path) -> None:
    """A mistyped target must not delete a folder with other files, even with `--force`."""
    if not target.is_dir() or is_empty_folder(target):
        return
    looks_converted = (target / _LABEL_FILE).exists() or (target / _LMDB_FILE).exists()
    if not looks_converted:
        raise ConfigError(
            f"{target} is a folder that `convert` did not write, so even --force does not replace it. "
            "Choose another place."
        )


def _check_fits_in_a_line(image: LabeledImage) -> None:
    text = image.label + image.name + image.existing_file
    if any(character in text for character in _CHARACTERS_THAT_BREAK_A_LINE):
        fix = "A label file cannot hold it. Use --to lmdb."
        raise BadSample("tab or line break in a label", f"{image.label!r:.200}", fix)


def _find_free_path(wanted_path: Path, content: bytes) -> Path:
    """If `a.png` already holds another image, this tries `a~2.png`, `a~3.png` and so on."""
    path = wanted_path
    number = 1
    while path.exists():
        if path.is_file() and path.read_bytes() == content:
            break
        number += 1
        path = wanted_path.with_stem(f"{wanted_path.stem}~{number}")
    return path
