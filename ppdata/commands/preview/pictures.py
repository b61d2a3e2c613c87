"""Drawing one sample: its images, its polygons and its target maps, side by side."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from ppdata.base.samples import Shaped
from ppdata.commands.preview.sheet import BACKGROUND, MAX_TILE_WIDTH
from ppdata.commands.preview.target_maps import draw_map, map_keys
from ppdata.datasets.base import Dataset
from ppdata.imaug.det.ct_maps import ImageWithMaps
from ppdata.imaug.det.pages import as_polygons
from ppdata.imaug.det.square_pages import STRIDE, ImageInSquare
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
_YELLOW = (255, 230, 0)

_LENGTH_OF_TWO_SHAPES = 6


def image_keys(sample: Mapping[str, Any]) -> list[str]:
    """The keys of the sample's decoded images."""
    keys = [key for key in _IMAGE_KEYS if hasattr(sample.get(key), "shape")]
    if "image" in keys and sample["image"] is sample.get("images"):  # PGNet's image has both names.
        keys.remove("images")
    return keys


def image_size(sample: Mapping[str, Any]) -> tuple[int, int]:
    """The height and width of the sample's first image, wherever that has its channels."""
    first_image = sample[image_keys(sample)[0]]
    height, width, _ = _as_rgb(first_image, is_bgr=False).shape
    return height, width


def draw_sample(dataset: Dataset, sample: Mapping[str, Any]) -> np.ndarray:
    """An RGB picture of a sample that has at least one image."""
    is_bgr = any(getattr(operator, "img_mode", "") == "BGR" for operator in dataset.ops)
    panels = [_as_rgb(sample[key], is_bgr) for key in image_keys(sample)]
    height, width, _ = panels[0].shape
    for key in map_keys(sample, (height, width)):
        panels.append(draw_map(sample, key, (height, width)))
    panel_height = _choose_panel_height(height, width, len(panels))
    is_too_small = panel_height < _MIN_PAGE_SCALE * height
    rows = [panels]
    if "polys" in sample and len(panels) > 1 and is_too_small:
        rows = [panels[:1], panels[1:]]
    pictures = [_draw_row(row) for row in rows]
    if "polys" in sample:
        # The outlines are drawn last, because they would fade if they were shrunk with the page.
        _draw_polygons(pictures[0], sample, scale=len(pictures[0]) / height)
        _draw_points(pictures[0], sample, scale=len(pictures[0]) / height)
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


def _as_rgb(image: Shaped, is_bgr: bool) -> np.ndarray:
    """A new uint8 array of height x width x 3, from an image at any step of a chain."""
    if isinstance(image, Stacked):
        return np.hstack([_as_rgb(row, is_bgr) for row in image.rows])
    if isinstance(image, ImageWithMaps):
        image = image.image
    if isinstance(image, ImageInSquare):  # It has reversed the channels.
        is_bgr = not is_bgr
    pixels = np.asarray(as_array(image))
    if _has_channels_first(image):
        pixels = pixels.transpose(1, 2, 0)
    if isinstance(image, ImageInSquare) or (isinstance(image, NormalizedImage) and image.image.dtype == np.uint8):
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
    polygons = as_polygons([np.reshape(points, (-1, 2)) for points in sample["polys"]])  # CT's may be flat lists
    if "shape" in sample:  # The resizes for evaluation leave the polygons where they were.
        polygons = polygons * _resize_ratios(sample["shape"])
    polygons = np.nan_to_num(polygons * scale).round().astype(np.int32)
    ignore_tags = sample.get("ignore_tags", [False] * len(polygons))
    page = panel[:, : round(image_size(sample)[1] * scale)]  # An outline must not reach into the maps.
    thickness = 1 + len(panel) // _HEIGHT_PER_OUTLINE_PIXEL
    for polygon, is_ignored in zip(polygons, ignore_tags, strict=False):
        color = _RED if is_ignored else _GREEN
        cv2.polylines(page, [polygon], isClosed=True, color=color, thickness=thickness)


def _resize_ratios(shape: np.ndarray) -> np.ndarray:
    """The ratios of the new width and height to the old ones."""
    if len(shape) == _LENGTH_OF_TWO_SHAPES:  # CT lists the old shape and the new one.
        old_height, old_width, _, height, width, _ = shape
        return np.array([width / old_width, height / old_height])
    height_ratio, width_ratio = shape[2:4]
    return np.array([width_ratio, height_ratio])


def _draw_points(panel: np.ndarray, sample: Mapping[str, Any], scale: float) -> None:
    """Mark the points at which PGNet reads, or the centers of DRRG's components."""
    if "pos_list" in sample and "pos_mask" in sample:
        is_point = np.asarray(sample["pos_mask"])[..., 0] > 0
        points = np.asarray(sample["pos_list"])[is_point][:, [2, 1]] * STRIDE
    elif "gt_comp_attribs" in sample:
        table = np.asarray(sample["gt_comp_attribs"])
        points = table[: int(table[0, 0]), 1:3]
    else:
        return
    for x, y in (points * scale).round().astype(int).tolist():
        cv2.circle(panel, (x, y), radius=1, color=_YELLOW, thickness=cv2.FILLED)
