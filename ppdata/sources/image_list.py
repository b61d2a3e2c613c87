"""The base class of users' files in which each line names an image."""

from collections.abc import Iterable
from pathlib import Path

from ppdata.base.text_files import encoding_for_a_copy
from ppdata.sources.lines import Lines
from ppdata.sources.storage.images import ImageStore


class ImageList(Lines):
    """A label file, a CSV file or a file of JSON lines. `split` and `check --write-clean` copy lines of these."""

    is_label_file = True
    # PaddleOCR would take a byte order mark for a part of the first line.
    copy_keeps_byte_order_mark = False
    copy_keeps_paths = True

    encoding: str
    _images: ImageStore

    def image_paths(self, index: int) -> list[str]:
        """The absolute path or the URL of each image that the line names."""
        return [self._images.path_of(self.listed_name(index))]

    def write_copy(self, path: Path, indices: Iterable[int], target: Path | None = None) -> None:
        """Write the header and these records to a new file, in the encoding of this one.

        If `path` is a draft, `target` is where it will be moved.
        """
        encoding = encoding_for_a_copy(Path(self.name), self.encoding, self.copy_keeps_byte_order_mark)
        with path.open("w", encoding=encoding, newline="\n") as file:
            file.writelines(f"{line}\n" for line in self.with_header(indices))
