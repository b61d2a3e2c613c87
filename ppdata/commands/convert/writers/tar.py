"""Writing WebDataset's tar files, and our index of them."""

import re
import tarfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from ppdata.base.errors import BadSample
from ppdata.commands.convert.writers.base import LabeledImage
from ppdata.commands.convert.writers.shards import ShardWriter
from ppdata.sources.shards.rows import Field, pack_row
from ppdata.sources.shards.tar_index import entry_for, write_index

_MAX_STEM_BYTES = 80  # so that a member's name fits into its header
_END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)


class TarWriter(ShardWriter):
    """The image `a/word.1.jpg` becomes `000000012-word_1.jpg`, and its label `000000012-word_1.txt`.

    Hugging Face's `datasets` needs the same endings in all samples. So all images get the ending of the first one,
    .png or .jpg. Decoders tell the real format by the content.
    """

    suffix = ".tar"
    _image_suffix = ""
    _sample_count = 0

    def check(self, image: LabeledImage) -> None:
        super().check(image)
        if image.label.endswith(("\n", "\r")) or image.label.startswith("\ufeff"):
            fix = "Readers would drop it. Remove it, or use --to parquet."
            raise BadSample("line break or byte order mark around a label", f"{image.label!r:.200}", fix)

    def size_of(self, image: LabeledImage) -> int:
        return super().size_of(image) + 3 * tarfile.BLOCKSIZE  # two headers, and the padding

    def write(self, draft: Path, images: Iterable[LabeledImage]) -> None:
        draft.mkdir()
        entries = []
        for path, images_of_shard in self.shards(draft, images):
            with path.open("wb") as file:
                table = b"".join(self._write_sample(file, image) for image in images_of_shard)
                file.write(_END_OF_ARCHIVE)
            entries.append(entry_for(path.name, path.stat().st_size, table))
            (draft / entries[-1].table_name).write_bytes(table)
        write_index(draft, entries)

    def _write_sample(self, file: BinaryIO, image: LabeledImage) -> bytes:
        """Returns the sample's row."""
        if not self._image_suffix:
            self._image_suffix = ".png" if image.content.startswith(b"\x89PNG") else ".jpg"
        self._sample_count += 1
        stem = re.sub(r"[^\w-]", "_", PurePosixPath(image.name).stem)  # a dot would end WebDataset's key
        key = f"{self._sample_count:09d}-{stem.encode()[:_MAX_STEM_BYTES].decode(errors='ignore')}"
        name = Field(file.tell(), (key + self._image_suffix).encode())
        image_field = _write_member(file, key + self._image_suffix, image.content)
        label_field = _write_member(file, f"{key}.txt", image.label.encode())
        return pack_row(image_field, label_field, name)


def _write_member(file: BinaryIO, name: str, content: bytes) -> Field:
    """`TarFile` would keep all members in memory, and does not tell where it puts them."""
    member = tarfile.TarInfo(name)
    member.size = len(content)
    file.write(member.tobuf(tarfile.USTAR_FORMAT, "utf-8"))
    field = Field(file.tell(), content)
    file.write(content)
    file.write(bytes(-len(content) % tarfile.BLOCKSIZE))
    return field


WRITER = TarWriter
