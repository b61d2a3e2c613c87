"""How a line of text is prepared for a recognizer."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from pydantic import PositiveFloat

from ppdata.base.errors import ConfigError
from ppdata.base.options import options, parse
from ppdata.imaug.rec.resize import LineShape, fit_line, natural_width
from ppdata.pixels.codecs.decode import ColorMode

# PaddleOCR 3 squeezes a wider line to this width. That also limits the memory of a model's output.
MAX_WIDTH = 3200
# With this `max_squeeze`, every line is squeezed into the width of `image_shape`.
NEVER_WIDENS = float(MAX_WIDTH)

_RESIZERS = ("RecResizeImg", "SVTRRecResizeImg")


@options
class LineInput:
    """The defaults are those of PaddleOCR's inference.

    Settings:
        img_mode: the order of the colors.
        image_shape: channels, height and width. The width is the smallest one.
        padding: whether a short line is padded on the right. Otherwise it is stretched.
        max_squeeze: a long line is squeezed by at most this factor. If it is still too long, the input gets wider.
    """

    img_mode: ColorMode = "BGR"
    image_shape: LineShape = (3, 48, 320)
    padding: bool = True
    max_squeeze: PositiveFloat = 1.0

    def prepare(self, image: np.ndarray) -> np.ndarray:
        """Make a float32 batch of one line."""
        channels, height, min_width = self.image_shape
        aspect_ratio = image.shape[1] / image.shape[0]
        wanted_width = min(MAX_WIDTH, int(height * aspect_ratio / self.max_squeeze))
        width = max(min_width, wanted_width)
        used_width = min(width, natural_width(image, height)) if self.padding else width
        line = fit_line(np.ascontiguousarray(image), (channels, height, width), used_width)
        return line.compute()[np.newaxis]

    def changed(self, **changes: object) -> "LineInput":
        return parse(LineInput, asdict(self) | changes, "The model's input")  # type: ignore[call-overload]


def input_from_transforms(transforms: object, where: str) -> LineInput:
    """Read the list of operators in an `inference.yml`. None of them is built, so the file cannot run any code."""
    settings_by_name: dict[str, Mapping[str, object]] = {}
    for entry in transforms if isinstance(transforms, list) else []:
        for name, settings in entry.items() if isinstance(entry, Mapping) else []:
            settings_by_name[str(name)] = settings if isinstance(settings, Mapping) else {}
    resizers = [name for name in settings_by_name if "Resize" in name]
    if len(resizers) != 1 or resizers[0] not in _RESIZERS:
        raise ConfigError(
            f"{where}: the model's lines are resized by {', '.join(resizers) or 'no operator'}. "
            f"ppdata can run only models that use {' or '.join(_RESIZERS)}, as PP-OCR's do."
        )
    resizer = resizers[0]
    values = {
        "img_mode": settings_by_name.get("DecodeImage", {}).get("img_mode", "BGR"),
        "image_shape": settings_by_name[resizer].get("image_shape"),
    }
    if resizer == "SVTRRecResizeImg":  # An SVTR model takes only one width.
        values |= {"padding": settings_by_name[resizer].get("padding", True), "max_squeeze": NEVER_WIDENS}
    return parse(LineInput, values, where)
