"""The base class of all writers."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ppdata.base.errors import BadSample


class LabeledImage(NamedTuple):
    """One image to write, with its label."""

    name: str  # a relative path for the image inside the target; two different images may have the same
    content: bytes  # the bytes of the image's file
    label: str
    existing_file: str = ""  # the path of a local file with exactly this content, if the source has one
    prompt: str = ""  # for PaddleOCR-VL


class Writer:
    """Writes images and their labels in one format.

    A writer need not care about interrupts or about `--force`. It is sent to workers, which call only `check`.
    """

    needs_content = True  # if this is False, `write` gets the images without their bytes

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


def check_is_utf8(label: str) -> None:
    try:
        label.encode()
    except UnicodeEncodeError:
        raise BadSample("half of a character in a label", f"{label!r:.200}", "Type it again.") from None
