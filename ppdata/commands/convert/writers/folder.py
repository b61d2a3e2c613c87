"""Writing a folder with `labels.txt` and the images."""

from collections.abc import Iterable
from pathlib import Path

from ppdata.commands.convert.names import Numbering, digest_of
from ppdata.commands.convert.writers.base import LabeledImage
from ppdata.commands.convert.writers.lines import LinesWriter

LABEL_FILE = "labels.txt"


class FolderWriter(LinesWriter):
    label_file = LABEL_FILE

    @property
    def path_to_load(self) -> Path:
        return self.target / self.label_file

    def check(self, image: LabeledImage) -> None:
        self.line_of(image.name, image)

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        draft.mkdir()
        numbering = Numbering()
        with (draft / self.label_file).open("w", encoding="utf-8", newline="\n") as label_file:
            for image in images:
                path = _find_free_path(draft / image.name, image.content, numbering)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(image.content)
                label_file.write(self.line_of(path.relative_to(draft).as_posix(), image) + "\n")


def _find_free_path(path: Path, content: bytes, numbering: Numbering) -> Path:
    """If `a.png` already holds another image, this gives `a~2.png`, then `a~3.png`, and so on.

    It asks the file system, since only that knows whether `A.png` and `a.png` are the same file.
    """
    while path.exists() and not _holds(path, content):
        number = 1 + numbering.number_of(str(path), digest_of(content))
        path = path.with_stem(f"{path.stem}~{number}")
    return path


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


WRITER = FolderWriter
