"""Writing only a label file. The images stay where they are."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.commands.convert.writers.base import LabeledImage, Writer
from ppdata.sources.label_file import label_line


class LabelFileWriter(Writer):
    needs_content = False

    def __init__(self, target: Path) -> None:
        super().__init__(target)
        self._own_folder = target.parent.resolve()
        self._way_by_folder: dict[str, Path] = {}

    def check(self, image: LabeledImage) -> None:
        if not image.existing_file:
            raise BadSample("the image is no file", fix="Give a folder as the target, so that the image is written.")
        self._line(image)

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        with draft.open("w", encoding="utf-8", newline="\n") as label_file:
            label_file.writelines(f"{self._line(image)}\n" for image in images)

    def _line(self, image: LabeledImage) -> str:
        folder, name = os.path.split(image.existing_file)
        if folder not in self._way_by_folder:
            self._way_by_folder[folder] = _way_to(folder, self._own_folder)
        return label_line((self._way_by_folder[folder] / name).as_posix(), image.label)


def _way_to(folder: str, start: Path) -> Path:
    """The path of `folder` from `start`. It keeps the user's links if that leads to the same place.

    It does not always, because `link/..` is the parent of the link's target, and not the folder that holds the link.
    """
    real_folder = Path(folder).resolve()
    for spelling in (folder, real_folder):
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            way = Path(os.path.relpath(spelling, start))
            if (start / way).resolve() == real_folder:
                return way
    return real_folder


WRITER = LabelFileWriter
