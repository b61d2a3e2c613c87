"""Drawing one sample: its images, its polygons and its target maps, side by side."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from ppdata.base.samples import Shaped
from ppdata.commands.preview.sheet import BACKGROUND, MAX_TILE_WIDTH
from ppdata.datasets.base import Dataset
from ppdata.imaug.det.pages import as_polygons
from ppdata.pixels.lazy.arrays import NormalizedImage, Stacked, as_array

_IMAGE_KEYS = ("image", "images", "img_lr", "img_hr")

# A panel is one image or one map in a sample's picture. These sizes are in pixels.
_MIN_PANEL_HEIGHT = 48
_MAX_PANEL_HEIGHT = 300
_MAX_SINGLE_PANEL_HEIGHT = 600
_PANEL_GAP = 4
_MIN_PAGE_SCALE = 0.35  # A page that would be shrunk more than this beside its maps is put above them.
_HEIGHT_PER_OUTLINE_PIXEL = 400

_RED = (255, 40, 40)
_GREEN = (0, 220, 0)


def image_keys(sample: Mapping[str, Any]) -> list[str]:
    """The keys of the sample's decoded images."""
    return [key for key in _IMAGE_KEYS if hasattr(sample.get(key), "shape")]


def image_size(sample: Mapping[str, Any]) -> tuple[int, int]:
    """The height and width of the sample's first image, wherever that has its channels."""
    first_image = sample[image_keys(sample)[0]]
    height, width, _ = _as_rgb(first_image, is_bgr=False).shape
    return height, width


def map_keys(sample: Mapping[str, Any], size: tuple[int, int]) -> list[str]:
    """The keys of the sample's target maps. We know a map by its name, and because it has the image's size."""
    keys = []
    for key, value in sample.items():
        has_name_of_a_map = "map" in key or "mask" in key or key.startswith("gt_")
        if has_name_of_a_map and getattr(value, "shape", ())[-2:] == size:
            keys.append(key)
    return keys


def draw_sample(dataset: Dataset, sample: Mapping[str, Any]) -> np.ndarray:
    """An RGB picture of a sample that has at least one image."""
    is_bgr = any(getattr(operator, "img_mode", "") == "BGR" for operator in dataset.ops)
    panels = [_as_rgb(sample[key], is_bgr) for key in image_keys(sample)]
    height, width, _ = panels[0].shape
    for key in map_keys(sample, (height, width)):
        panels.append(_draw_map(sample[key]))
    panel_height = _choose_panel_height(height, width, len(panels))
    is_too_small = panel_height < _MIN_PAGE_SCALE * height
    rows = [panels]
    if "polys" in sample and len(panels) > 1 and is_too_small:
        rows = [panels[:1], panels[1:]]
    pictures = [_draw_row(row) for row in rows]
    if "polys" in sample:
        # The outlines are drawn last, because they would fade if they were shrunk with the page.
        _draw_polygons(pictures[0], sample, scale=len(pictures[0]) / height)
    return _stack_rows(pictures)


def _draw_row(panels: list[np.ndarray]) -> np.ndarray:
    height, width, _ = panels[0].shape
    panel_height = _choose_panel_height(height, width, len(panels))
    return np.hstack([_fit_panel(panel, panel_height) for panel in panels])


def _stack_rows(rows: list[np.ndarray]) -> np.ndarray:
    width = max(row.shape[1] for row in rows)
    padded_rows = [
        cv2.copyMakeBorder(row, 0, _PANEL_GAP, 0, width - row.shape[1], cv2.BORDER_CONSTANT, value=BACKGROUND)
        for row in rows
    ]
    return np.vstack(padded_rows)[:-_PANEL_GAP]


def _choose_panel_height(image_height: int, image_width: int, panel_count: int) -> int:
    max_height = _MAX_SINGLE_PANEL_HEIGHT if panel_count == 1 else _MAX_PANEL_HEIGHT
    wanted_height = min(max_height, max(_MIN_PANEL_HEIGHT, image_height))
    free_width = MAX_TILE_WIDTH - _PANEL_GAP * panel_count
    height_that_fits = free_width * image_height // (image_width * panel_count)
    return max(1, min(wanted_height, height_that_fits))


def _fit_panel(panel: np.ndarray, height: int) -> np.ndarray:
    """Resize a panel to this height, and add a gap on its right."""
    width = max(1, panel.shape[1] * height // panel.shape[0])
    resized = cv2.resize(panel, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(resized, 0, 0, 0, _PANEL_GAP, cv2.BORDER_CONSTANT, value=BACKGROUND)


def _draw_map(target_map: Shaped) -> np.ndarray:
    """0 is black and 1 is white. A map with several layers, such as `gt_kernels`, is shown as their mean."""
    height, width = target_map.shape[-2:]
    layers = as_array(target_map).reshape(-1, height, width)
    brightness = layers.mean(axis=0).clip(0, 1)
    return _as_rgb((255 * brightness).astype(np.uint8), is_bgr=False)


def _as_rgb(image: Shaped, is_bgr: bool) -> np.ndarray:
    """A new uint8 array of height x width x 3, from an image at any step of a chain."""
    if isinstance(image, Stacked):
        return np.hstack([_as_rgb(row, is_bgr) for row in image.rows])
    pixels = np.asarray(as_array(image))
    if _has_channels_first(image):
        pixels = pixels.transpose(1, 2, 0)
    if isinstance(image, NormalizedImage) and image.image.dtype == np.uint8:
        gain, bias = image.levels
        pixels = ((pixels - bias) / gain).round().clip(0, 255)
    elif pixels.dtype != np.uint8:
        # We do not know how this image was normalized. So its lowest value becomes black, and its highest white.
        value_range = max(float(np.ptp(pixels)), 1e-6)
        pixels = (pixels - pixels.min()) * (255 / value_range)
    height, width = pixels.shape[:2]
    pixels = np.broadcast_to(np.atleast_3d(pixels), (height, width, 3))
    if is_bgr:
        pixels = pixels[..., ::-1]
    return pixels.astype(np.uint8, order="C")


def _has_channels_first(image: Shaped) -> bool:
    if len(image.shape) != 3 or image.shape[0] not in (1, 3):
        return False
    last_axis_is_too_long_for_channels = image.shape[2] > 3
    return last_axis_is_too_long_for_channels or getattr(image, "channels_first", False)


def _draw_polygons(panel: np.ndarray, sample: Mapping[str, Any], scale: float) -> None:
    polygons = as_polygons(sample["polys"])
    if "shape" in sample:  # DetResizeForTest leaves the polygons where they were before the resize
        height_ratio, width_ratio = sample["shape"][2:4]
        polygons = polygons * np.array([width_ratio, height_ratio])
    polygons = np.nan_to_num(polygons * scale).round().astype(np.int32)
    ignore_tags = sample.get("ignore_tags", [False] * len(polygons))
    page = panel[:, : round(image_size(sample)[1] * scale)]  # An outline must not reach into the maps.
    thickness = 1 + len(panel) // _HEIGHT_PER_OUTLINE_PIXEL
    for polygon, is_ignored in zip(polygons, ignore_tags, strict=False):
        color = _RED if is_ignored else _GREEN
        cv2.polylines(page, [polygon], isClosed=True, color=color, thickness=thickness)
