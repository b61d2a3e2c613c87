"""From a file's bytes to pixels."""

from collections.abc import Sequence

import deflate
import numpy as np
from pydantic import NonNegativeInt

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.photo.resize import ResizePhoto
from ppdata.pixels.cache import ImageCache
from ppdata.pixels.codecs.decode import ColorMode, decode_image


@register_operator.add_built_in
@options
class DecodeImage(Operator):
    """Decode `image` to HxWx3 uint8. GRAY has three equal channels, and L gives HxW."""

    needs = ("image",)
    makes = (DECODED,)

    img_mode: ColorMode = "RGB"
    channel_first: bool = False
    ignore_orientation: bool = False

    cache_mb: NonNegativeInt = 0  # of decoded images, which workers share

    def __post_init__(self) -> None:
        self._least_side = 0
        self._cache = ImageCache(self.cache_mb << 20) if self.cache_mb else None

    def prepare(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        if later_operators and isinstance(
            later_operators[0], ResizePhoto
        ):  # nothing sees the pixels that it would throw away
            self._least_side = later_operators[0].short_side or max(later_operators[0].size)

    def apply(self, data: Sample, context: Context) -> Sample:
        content = data["image"]
        if not isinstance(content, bytes):
            raise ConfigError(f"DecodeImage needs a file's bytes in `image`, but got {type(content).__name__}.")
        image = self._decode(content) if self._cache is None else self._cached(self._cache, content, data)
        data["image"] = np.atleast_3d(image).transpose(2, 0, 1) if self.channel_first else image
        return data

    def _decode(self, content: bytes) -> np.ndarray:
        return decode_image(content, self.img_mode, not self.ignore_orientation, self._least_side)

    def _cached(self, cache: ImageCache, content: bytes, data: Sample) -> np.ndarray:
        key = hash((data.get("img_path"), len(content), deflate.crc32(content))) | 1
        if (image := cache.get(key)) is None:
            cache.put(key, image := self._decode(content))
        return image
