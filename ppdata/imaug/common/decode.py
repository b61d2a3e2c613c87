"""Turning the bytes of an image file into pixels."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, NonNegativeInt

from ppdata.base.context import Context
from ppdata.base.errors import ConfigError
from ppdata.base.options import options
from ppdata.base.random_keys import derive_key
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.photo.resize import ResizePhoto
from ppdata.pixels.cache import ImageCache, key_of
from ppdata.pixels.codecs.decode import ColorMode, decode_image

_BYTES_PER_MB = 1024 * 1024


def _true_means_automatic(cache_mb: object) -> object:
    """Otherwise `cache_mb: true` would be read as 1 MiB."""
    return None if cache_mb is True else cache_mb


@register_operator.add_built_in
@options
class DecodeImage(Operator):
    """Decode an image file into pixels.

    A file that cannot be decoded makes a bad sample. If ResizePhoto is the next operator, a large JPEG may be
    decoded at a half, a quarter or an eighth of its size, which is faster.

    Reads: image (the bytes of a file).
    Writes: image (uint8, HxWx3; or HxW with img_mode L).

    Settings:
        img_mode: the channels of the result. RGB and BGR give colors in that order. GRAY gives three equal channels.
            L gives a gray image without an axis for channels.
        channel_first: whether the result is CxHxW. Most operators need HxWxC.
        ignore_orientation: whether to ignore the EXIF tag that says how a photo must be turned or mirrored.
        cache_mb: the size of a cache of decoded images, in MiB. All workers share it. It keeps the images that come
            first, until it is full. 0 turns it off. Without this setting, a loader keeps its images if all of them
            fit in a small share of the memory.
    """

    needs = ("image",)
    makes = (DECODED,)

    img_mode: ColorMode = "RGB"
    channel_first: bool = False
    ignore_orientation: bool = False
    cache_mb: Annotated[NonNegativeInt | None, BeforeValidator(_true_means_automatic)] = None

    def __post_init__(self) -> None:
        self._min_side = 0  # If this is set, a JPEG may be decoded smaller, as long as both sides stay this long.
        self._cache = ImageCache(self.cache_mb * _BYTES_PER_MB) if self.cache_mb else None
        self._variant = 0  # In a cache that several operators share, this keeps their images apart.

    def look_ahead(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        next_operator = later_operators[0] if later_operators else None
        if isinstance(next_operator, ResizePhoto):
            # No operator sees the image before it shrinks, so the full size is not needed.
            self._min_side = next_operator.short_side or max(next_operator.size)

    def share_cache(self, cache: ImageCache) -> None:
        self._cache = cache
        self._variant = derive_key(self.img_mode, str(self.ignore_orientation), self._min_side)

    def apply(self, sample: Sample, context: Context) -> Sample:
        content = sample["image"]
        if not isinstance(content, bytes):
            fix = "If the image is already decoded, remove this DecodeImage."
            if isinstance(content, str):
                fix = "If this is a path, read the file. If it is base64, decode it."
            raise ConfigError(f"DecodeImage needs a file's bytes in `image`, but got {type(content).__name__}. {fix}")
        if self._cache is None or not self._cache.is_on:
            image = self._decode(content)
        else:
            image = self._decode_with_cache(content, self._cache)
        if self.channel_first:
            image = np.atleast_3d(image).transpose(2, 0, 1)
        sample["image"] = image
        return sample

    def _decode(self, content: bytes) -> np.ndarray:
        return decode_image(content, self.img_mode, not self.ignore_orientation, self._min_side)

    def _decode_with_cache(self, content: bytes, cache: ImageCache) -> np.ndarray:
        key = key_of(content, self._variant)
        image = cache.get(key)
        if image is None:
            image = self._decode(content)
            cache.put(key, image)
        return image
