"""What the writers of shards have in common."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import ClassVar

from ppdata.commands.convert.writers.base import LabeledImage, Writer, check_is_utf8

DEFAULT_SHARD_MB = 256


class ShardWriter(Writer):
    suffix: ClassVar[str]
    shard_bytes = DEFAULT_SHARD_MB << 20

    def check(self, image: LabeledImage) -> None:
        check_is_utf8(image.label)

    def size_of(self, image: LabeledImage) -> int:
        """About how many bytes the sample takes in a shard."""
        return len(image.content) + len(image.label)

    def shards(self, draft: Path, images: Iterable[LabeledImage]) -> Iterator[tuple[Path, Iterator[LabeledImage]]]:
        """The path of each shard, and its images."""
        for number, run in enumerate(self.runs(images, self.shard_bytes)):
            yield draft / f"shard-{number:06d}{self.suffix}", run

    def runs(self, images: Iterable[LabeledImage], size: int) -> Iterator[Iterator[LabeledImage]]:
        """Cut the images into runs of about `size` bytes. Each run must be used up before the next one is taken."""
        rest = iter(images)
        for first in rest:
            yield self._until_full(chain([first], rest), size)

    def _until_full(self, images: Iterator[LabeledImage], room: int) -> Iterator[LabeledImage]:
        for image in images:
            yield image
            room -= self.size_of(image)
            if room <= 0:
                return
