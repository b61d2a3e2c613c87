"""Writing only a label file. The images stay where they are."""

from collections.abc import Iterable
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.commands.convert.writers.base import LabeledImage
from ppdata.commands.convert.writers.lines import LinesWriter
from ppdata.sources.storage.relative_paths import RelativePaths


class LabelFileWriter(LinesWriter):
    needs_content = False

    def __init__(self, target: Path) -> None:
        super().__init__(target)
        self._paths = RelativePaths(target.parent)

    def check(self, image: LabeledImage) -> None:
        if not image.existing_file:
            raise BadSample("the image is no file", fix="Give a folder as the target, so that the image is written.")
        self._line(image)

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        with draft.open("w", encoding="utf-8", newline="\n") as label_file:
            label_file.writelines(f"{self._line(image)}\n" for image in images)

    def _line(self, image: LabeledImage) -> str:
        return self.line_of(self._paths.path_to(image.existing_file), image)


FILE_WRITER = LabelFileWriter
