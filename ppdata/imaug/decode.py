"""From a file's bytes to pixels."""

from collections.abc import Sequence

import numpy as np

from ppdata.context import Context, Sample
from ppdata.errors import ConfigError
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.photo import ResizePhoto
from ppdata.kernels.decode import ColourMode, decode_image
from ppdata.options import options
from ppdata.registry import register_operator


@register_operator.add_builtin
@options
class DecodeImage(Operator):
    """Decode `image` to HxWx3 uint8. GRAY has three equal channels, and L gives HxW."""

    needs = ("image",)
    makes = (DECODED,)

    img_mode: ColourMode = "RGB"
    channel_first: bool = False
    ignore_orientation: bool = False

    _least_side = 0

    def link(self, later: Sequence[object]) -> None:
        if later and isinstance(later[0], ResizePhoto):  # nothing sees the pixels that it would throw away
            self._least_side = later[0].short_side or max(later[0].size)

    def apply(self, data: Sample, context: Context) -> Sample:
        content = data["image"]
        if not isinstance(content, bytes):
            raise ConfigError(f"DecodeImage needs a file's bytes in `image`, but got {type(content).__name__}.")
        image = decode_image(content, self.img_mode, not self.ignore_orientation, self._least_side)
        data["image"] = np.atleast_3d(image).transpose(2, 0, 1) if self.channel_first else image
        return data
