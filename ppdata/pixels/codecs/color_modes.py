"""Convert the many kinds of pixels that files hold to opaque 8-bit pixels."""

import cv2
import numpy as np
from PIL import Image

_FROM_RGB = {"BGR": cv2.COLOR_RGB2BGR, "L": cv2.COLOR_RGB2GRAY}
_WHITE, _BLACK = 255, 0
_GRAYS = (128, 160, 96, 192, 64)
_CLEAR_CONTRAST = 127  # A pixel that differs from the background by this many levels is fully visible.
_NEGLIGIBLE_SHARE = 0.005  # A few stray pixels are no reason for a gray background.


def from_rgb(rgb: np.ndarray, mode: str) -> np.ndarray:
    return rgb if mode == "RGB" else cv2.cvtColor(rgb, _FROM_RGB[mode])


def opaque_rgb(picture: Image.Image) -> np.ndarray:
    """Give HxWx3 uint8 pixels. A transparent image is laid over a background on which its drawing stays visible."""
    if picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format == "PNG"):
        picture = _scale_16_bit_gray(picture)
    if not picture.has_transparency_data:
        return np.array(picture.convert("RGB"))
    picture = picture.convert("RGBA")
    gray, alpha = cv2.split(np.asarray(picture.convert("LA")))
    # Some programs write an alpha channel and never fill it. Such an image is not meant to be empty.
    if alpha.max() == 0 or alpha.min() == 255:
        return np.array(picture.convert("RGB"))
    level = _choose_background(gray, alpha)
    background = Image.new("RGBA", picture.size, (level, level, level, 255))
    return np.array(Image.alpha_composite(background, picture).convert("RGB"))


def _scale_16_bit_gray(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip the levels at 255."""
    levels = np.asarray(picture)
    gray = (levels >> 8).astype(np.uint8)
    if "transparency" not in picture.info:
        return Image.fromarray(gray)
    alpha = np.where(levels == picture.info["transparency"], 0, 255).astype(np.uint8)
    return Image.fromarray(np.dstack([gray, alpha]))


def _choose_background(gray: np.ndarray, alpha: np.ndarray) -> int:
    """Choose white for a dark drawing and black for a light one. Choose a gray if that would hide a part of it."""
    by_area = _share_of_each_level(gray, alpha)
    # Text has a small area beside a filled bar, but it has a long outline.
    outline = cv2.subtract(alpha, cv2.erode(alpha, np.ones((3, 3), np.uint8)))
    by_outline = _share_of_each_level(gray, outline) if outline.any() else by_area
    levels = np.arange(256)

    def hidden_share(background: int) -> float:
        likeness = np.clip(1 - np.abs(levels - background) / _CLEAR_CONTRAST, 0, 1)
        # With the high power, a level that vanishes counts for much more than one that only has less contrast.
        hidden = likeness**4
        return float(max(by_area @ hidden, by_outline @ hidden))

    is_light = by_area @ levels > 127
    usual_background = _BLACK if is_light else _WHITE
    if hidden_share(usual_background) <= _NEGLIGIBLE_SHARE:
        return usual_background
    best_background = min((_WHITE, _BLACK, *_GRAYS), key=hidden_share)
    if hidden_share(usual_background) <= hidden_share(best_background) + _NEGLIGIBLE_SHARE:
        return usual_background
    return best_background


def _share_of_each_level(gray: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give a histogram of the 256 gray levels, whose sum is 1. Each pixel counts with its weight."""
    counts = cv2.calcHist([gray, weights], [0, 1], None, [256, 256], [0, 256, 0, 256])
    totals = counts @ np.arange(256, dtype=np.float32)
    return totals / totals.sum()
