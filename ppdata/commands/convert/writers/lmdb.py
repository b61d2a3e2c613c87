"""Writing an LMDB that PaddleOCR can read."""

from collections.abc import Iterable
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.commands.convert.writers.base import LabeledImage, Writer
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb


class LmdbWriter(Writer):
    def check(self, image: LabeledImage) -> None:
        try:
            image.label.encode()
        except UnicodeEncodeError:
            raise BadSample("half of a character in a label", f"{image.label!r:.200}", "Type it again.") from None

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        samples = ((image.content, image.label, image.name) for image in images)
        write_lmdb(draft, recognition_entries(samples))


WRITER = LmdbWriter
