"""What PaddleFormers and the model's image processor make of an image."""

import math
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from ppdata.base.errors import BadSample
from ppdata.pixels.codecs.decode import decode_image

# These are the limits of PaddleOCR's pipeline. A model has its own in preprocessor_config.json.
DEFAULT_MIN_PIXELS = 112_896
DEFAULT_MAX_PIXELS = 1_003_520
_TOKEN_SIDE = 28  # in pixels; a token is 2x2 patches of 14x14
_MAX_ASPECT_RATIO = 200
_VISIBLE_DIFFERENCE = 64  # in gray levels
_VISIBLE_SHARE = 0.01  # of the pixels; the round corners of a screenshot are less than this


class PixelLimits(NamedTuple):
    """The model resizes each image to an area between these."""

    min_pixels: int = DEFAULT_MIN_PIXELS
    max_pixels: int = DEFAULT_MAX_PIXELS


def count_tokens(height: int, width: int, limits: PixelLimits) -> int:
    """How many tokens an image takes in training, if it is not augmented. Raises `BadSample` if it is refused.

    PaddleFormers resizes an image before it augments it, and again afterwards. The first resize rounds the sides, so
    the second may refuse an image that the first took.
    """
    size = height, width
    for _ in range(2):
        if min(size) == 0 or _aspect_ratio_of(size) > _MAX_ASPECT_RATIO:
            detail = f"it is {width}x{height}"
            if size != (height, width):
                detail += f", and {size[1]}x{size[0]} after the first of two resizes"
            fix = f"One side may be at most {_MAX_ASPECT_RATIO} times the other. Cut the image, or add a margin."
            raise BadSample("the model's resize refuses the image", detail, fix)
        size = _resized(size, limits)
    return math.prod(size) // _TOKEN_SIDE**2


def _aspect_ratio_of(size: tuple[int, int]) -> float:
    enlarged = _at_least_one_token(size)
    return max(enlarged) / min(enlarged)


def _at_least_one_token(size: tuple[int, int]) -> tuple[int, int]:
    """The height comes first, as in the image processor. With both sides too short, that changes the rounding."""
    height, width = size
    if height < _TOKEN_SIDE:
        height, width = _TOKEN_SIDE, round(width * _TOKEN_SIDE / height)
    if width < _TOKEN_SIDE:
        height, width = round(height * _TOKEN_SIDE / width), _TOKEN_SIDE
    return height, width


def _resized(size: tuple[int, int], limits: PixelLimits) -> tuple[int, int]:
    """Both sides become whole tokens. They are rounded toward the allowed area."""
    size = _at_least_one_token(size)
    area = math.prod(size)
    rows, columns = (round(side / _TOKEN_SIDE) for side in size)
    rounded_area = rows * columns * _TOKEN_SIDE**2
    if rounded_area > limits.max_pixels:
        divisor = math.sqrt(area / limits.max_pixels)
        rows, columns = (math.floor(side / divisor / _TOKEN_SIDE) for side in size)
    elif rounded_area < limits.min_pixels:
        factor = math.sqrt(limits.min_pixels / area)
        rows, columns = (math.ceil(side * factor / _TOKEN_SIDE) for side in size)
    return rows * _TOKEN_SIDE, columns * _TOKEN_SIDE


def find_misreading(content: bytes) -> str | None:
    """Why the model would see another picture than a person does, or None. The only error is `BadSample`."""
    try:
        with Image.open(BytesIO(content)) as picture:
            cause = _possible_cause(picture, content)
            if cause is None:
                return None
            seen = _pixels_in_training(picture)
    except Exception as error:  # Pillow raises many types of error for damaged files.
        raise BadSample("unreadable image", f"PaddleFormers cannot read it: {error}", "Save it as PNG.") from None
    meant = decode_image(content, "RGB")
    if seen.shape != meant.shape:
        return cause
    is_different = np.abs(seen.astype(np.int16) - meant).max(axis=2) > _VISIBLE_DIFFERENCE
    return cause if is_different.mean() > _VISIBLE_SHARE else None


def _possible_cause(picture: Image.Image, content: bytes) -> str | None:
    # Pillow would decode a whole PNG to look for its EXIF block.
    may_have_exif = picture.format != "PNG" or b"eXIf" in content
    if may_have_exif and picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        return "PaddleFormers ignores its EXIF orientation"
    if picture.has_transparency_data:
        return "PaddleFormers gives its transparent parts no background"
    if picture.mode.startswith("I"):
        return "PaddleFormers turns most of its 16-bit levels white"
    return None


def _pixels_in_training(picture: Image.Image) -> np.ndarray:
    if picture.mode in ("RGBA", "LA"):
        # Pillow's resize multiplies the colors by their alpha, and so whatever was transparent stays black.
        picture = picture.convert("RGBA").convert("RGBa").convert("RGBA")
    picture.info.pop("transparency", None)
    return np.asarray(picture.convert("RGB"))
