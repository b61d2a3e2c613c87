"""Finding a sample's target maps, and turning each into an RGB picture."""

from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np

from ppdata.pixels.lazy.arrays import as_array

_WHITE = 255
_HUES = 180  # OpenCV's full circle
_HUE_STEP = 37  # So neighboring numbers get very different colors.
_TINY = 1e-6
_MIN_VECTOR_BRIGHTNESS = 0.3  # A short vector must still be seen.
_GRAY = (128, 128, 128)
_RED = (255, 40, 40)


def map_keys(sample: Mapping[str, Any], size: tuple[int, int]) -> list[str]:
    """We know the maps of the built-in operators by their keys. Any other has a map's name, and the image's size."""
    keys = []
    for key, value in sample.items():
        shape = getattr(value, "shape", ())
        has_name_of_a_map = "map" in key or "mask" in key or key.startswith("gt_")
        is_known = key in _DRAW_BY_KEY and len(shape) >= 2
        if is_known or (has_name_of_a_map and shape[-2:] == size):
            keys.append(key)
    return keys


def draw_map(sample: Mapping[str, Any], key: str, size: tuple[int, int]) -> np.ndarray:
    """The picture has this height and width, also if the map is smaller."""
    values = np.nan_to_num(np.asarray(as_array(sample[key]), np.float32))
    layers = values.reshape(-1, *values.shape[-2:])
    draw, min_layer_count = _DRAW_BY_KEY.get(key, _SHARES)
    picture = draw(layers) if len(layers) >= min_layer_count else _draw_shares(layers)
    return cv2.resize(picture, size[::-1], interpolation=cv2.INTER_NEAREST)


def _from_hsv(hues: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    hsv = np.dstack([hues % _HUES, np.full(hues.shape, _WHITE), _WHITE * brightness])
    return cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2RGB)


def _draw_shares(layers: np.ndarray) -> np.ndarray:
    """0 is black and 1 is white. A map with several layers, such as `gt_kernels`, is shown as their mean."""
    brightness = layers.mean(axis=0).clip(0, 1)
    return cv2.cvtColor((_WHITE * brightness).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def _draw_numbers(layers: np.ndarray) -> np.ndarray:
    """Each text's number has its own color."""
    return _from_hsv(layers[0] * _HUE_STEP, layers[0] > 0)


def _draw_vectors(layers: np.ndarray) -> np.ndarray:
    """The first two layers are a vector. Its direction is the hue, and its length is the brightness."""
    lengths = np.hypot(layers[0], layers[1])
    hues = np.arctan2(layers[1], layers[0]) * _HUES / (2 * np.pi)
    brightness = np.interp(lengths, (0, lengths.max() + _TINY), (_MIN_VECTOR_BRIGHTNESS, 1))
    return _from_hsv(hues, np.where(lengths > 0, brightness, 0))


def _draw_signed(layers: np.ndarray) -> np.ndarray:
    """A positive value is red, and a negative one is cyan. The largest is the brightest."""
    return _draw_vectors(np.stack([layers[0], np.zeros_like(layers[0])]))


def _draw_fce_level(layers: np.ndarray) -> np.ndarray:
    """Texts are gray, their center regions are white, and ignored polygons are red."""
    is_text, is_center, is_counted = layers[:3] > 0
    picture = np.zeros((*is_text.shape, 3), np.uint8)
    picture[is_text] = _GRAY
    picture[is_center] = _WHITE
    picture[~is_counted] = _RED
    return picture


# A way to draw a map, and the number of layers that it needs.
_Style = tuple[Callable[[np.ndarray], np.ndarray], int]
_SHARES: _Style = (_draw_shares, 1)
_DRAW_BY_KEY: dict[str, _Style] = {
    **dict.fromkeys(("score_map", "training_mask", "training_masks", "tcl_maps"), _SHARES),
    **dict.fromkeys(("gt_instance", "gt_kernel_instance", "tcl_label_maps"), (_draw_numbers, 1)),
    **dict.fromkeys(("geo_map", "tvo_map", "tco_map", "gt_distance", "direction_maps"), (_draw_vectors, 2)),
    **dict.fromkeys(("border_map", "border_maps"), (_draw_vectors, 2)),
    **dict.fromkeys(("gt_top_height_map", "gt_bot_height_map", "gt_sin_map", "gt_cos_map"), (_draw_signed, 1)),
    **dict.fromkeys(("p3_maps", "p4_maps", "p5_maps"), (_draw_fce_level, 3)),
}
