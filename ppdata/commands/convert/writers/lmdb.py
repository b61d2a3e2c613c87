"""Writing an LMDB that PaddleOCR can read."""

from collections.abc import Iterable
from pathlib import Path

from ppdata.commands.convert.writers.base import LabeledImage, Writer, check_is_utf8
from ppdata.sources.lmdb_writer import recognition_entries, write_lmdb


class LmdbWriter(Writer):
    def check(self, image: LabeledImage) -> None:
        check_is_utf8(image.label)

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        samples = ((image.content, image.label, image.name) for image in images)
        write_lmdb(draft, recognition_entries(samples))


WRITER = LmdbWriter
