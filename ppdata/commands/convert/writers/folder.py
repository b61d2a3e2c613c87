"""Writing a folder with `labels.txt` and the images."""

from collections.abc import Iterable
from pathlib import Path

from ppdata.commands.convert.names import Numbering, digest_of
from ppdata.commands.convert.writers.base import LabeledImage, Writer
from ppdata.sources.label_file import label_line

LABEL_FILE = "labels.txt"


class FolderWriter(Writer):
    @property
    def path_to_load(self) -> Path:
        return self.target / LABEL_FILE

    def check(self, image: LabeledImage) -> None:
        label_line(image.name, image.label)

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        draft.mkdir()
        numbering = Numbering()
        with (draft / LABEL_FILE).open("w", encoding="utf-8", newline="\n") as label_file:
            for image in images:
                path = _find_free_path(draft / image.name, image.content, numbering)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(image.content)
                label_file.write(label_line(path.relative_to(draft).as_posix(), image.label) + "\n")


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
