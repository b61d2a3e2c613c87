"""What our operators have in common."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ppdata.context import Context, Sample
from ppdata.errors import BadSample, ConfigError
from ppdata.imaug.deferred import compute_all, computed
from ppdata.log import current_logger

# Stands among the keys that operators need and make, to tell a decoded `image` from a file's bytes.
DECODED = "a decoded image"


class Operator:
    """One step of a chain. Its settings are dataclass fields.

    It may replace a sample's values, but never writes into one: that may be another sample's partner.
    """

    needs: ClassVar[Sequence[str]] = ()
    makes: ClassVar[Sequence[str]] = ()
    only_augments: ClassVar[bool] = False  # whether a sample is as good without it

    def apply(self, data: Sample, context: Context) -> Any:
        """Return the sample, or raise `BadSample`."""
        raise NotImplementedError

    def needed_keys(self) -> Sequence[str]:
        return self.needs

    def made_keys(self) -> Sequence[str]:
        return self.makes

    def link(self, later: Sequence[object]) -> None:
        """Learn which operators follow this one."""

    def __call__(self, data: Sample) -> Any:
        """PaddleOCR's calling convention: ordinary arrays, partners in `ext_data`, and None for a bad sample."""
        context = Context()
        context.paddleocr_epoch = data.get("epoch", 0)
        partners = iter(data.get("ext_data") or ())
        context.draw_partner = lambda rng: next(partners, None)
        try:
            return compute_all(self.apply(data, context))
        except BadSample as problem:
            current_logger().warning("%s: %s", data.get("img_path", type(self).__name__), problem)
            return None


def image_of(data: Sample) -> np.ndarray:
    image = data["image"]
    if isinstance(image, np.ndarray):
        return image
    if isinstance(image, bytes):
        raise ConfigError("The image is still a file's bytes. Put DecodeImage first in `transforms`.")
    return np.asarray(computed(image))


def colour_image_of(data: Sample, operator: Operator) -> np.ndarray:
    image = image_of(data)
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8:
        raise ConfigError(
            f"{type(operator).__name__} needs an HxWx3 uint8 image, but got {image.dtype} of shape {image.shape}. "
            "Put it before any operator that normalises, and leave DecodeImage's channel_first off."
        )
    return image
