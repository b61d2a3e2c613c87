"""A picture of what the model will see."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ppdata.base.errors import BadSample, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.tracing import READ, planned_samples, trace
from ppdata.datasets.base import Dataset
from ppdata.imaug.det.pages import as_polygons
from ppdata.loader.assembly import LoaderParts
from ppdata.pixels.lazy.arrays import NormalizedImage, Stacked, as_array
from ppdata.text.fonts import PillowFont

_SHEET_WIDTH, _PANEL_SIDE, _GAP, _TEXT_SIZE = 1280, 300, 10, 14
_BACKGROUND = (238, 240, 244)


class Tile(NamedTuple):
    picture: np.ndarray  # RGB
    caption: str


def sample_tiles(assembly: LoaderParts, count: int, each_step: bool) -> list[Tile]:
    tiles = [tile for own in islice(_good_samples(assembly, each_step), count) for tile in own]
    if not tiles:
        raise DataError(f"{assembly.mode}: no sample has an image to show. See `ppdata check`.")
    return tiles


def _good_samples(assembly: LoaderParts, each_step: bool) -> Iterator[list[Tile]]:
    for dataset, index, context in islice(planned_samples(assembly), 10_000):
        try:
            steps = [
                (step, dict(data) if isinstance(data, dict) else dict(zip(_names(dataset), data, strict=False)))
                for step, data in trace(dataset, index, context, dataset.chain.operators)
                if isinstance(data, dict) or step == READ
            ]
        except BadSample as problem:
            DEFAULT_LOGGER.warning(f"{dataset.records.locate(index)}: {problem}")
            continue
        shown = [(step, data) for step, data in (steps if each_step else steps[-1:]) if _image_keys(data)]
        yield [Tile(_picture(dataset, data), f"{step}: " * each_step + _text(dataset, data)) for step, data in shown]


def _names(dataset: Dataset) -> list[str]:
    """Of the fields of a user's dataset, which gives finished samples."""
    return next((op.keep_keys for op in dataset.ops if hasattr(op, "keep_keys")), ["image", "label"])


def _image_keys(data: dict[str, Any]) -> list[str]:
    return [key for key in ("image", "images", "img_lr", "img_hr") if hasattr(data.get(key), "shape")]


def _map_keys(data: dict[str, Any], size: tuple[int, ...]) -> list[str]:
    named = (key for key in data if "map" in key or "mask" in key or key.startswith("gt_"))
    return [key for key in named if getattr(data[key], "shape", ())[-2:] == size]


def _picture(dataset: Dataset, data: dict[str, Any]) -> np.ndarray:
    is_bgr = any(getattr(op, "img_mode", "") == "BGR" for op in dataset.ops)
    panels = [_as_rgb(data[key], is_bgr) for key in _image_keys(data)]
    size = panels[0].shape[:2]
    _draw_outlines(panels[0], data)
    for key in _map_keys(data, size):
        panels.append(_as_rgb(np.uint8(255 * as_array(data[key]).reshape(-1, *size).mean(axis=0).clip(0, 1)), False))
    height = min(_PANEL_SIDE * (1 if len(panels) > 1 else 2), max(48, size[0]))
    height = min(height, max(1, (_SHEET_WIDTH - 2 * _GAP - 4 * len(panels)) * size[0] // (size[1] * len(panels))))
    scaled = (
        cv2.resize(p, (max(1, p.shape[1] * height // len(p)), height), interpolation=cv2.INTER_AREA) for p in panels
    )
    return np.hstack([cv2.copyMakeBorder(p, 0, 0, 0, 4, cv2.BORDER_CONSTANT, value=_BACKGROUND) for p in scaled])


def _as_rgb(image: Any, is_bgr: bool) -> np.ndarray:
    if isinstance(image, Stacked):
        return np.hstack([_as_rgb(row, is_bgr) for row in image.rows])
    pixels = np.asarray(as_array(image))
    if pixels.ndim == 3 and len(pixels) in (1, 3) and (getattr(image, "channels_first", False) or pixels.shape[2] > 3):
        pixels = pixels.transpose(1, 2, 0)
    if isinstance(image, NormalizedImage) and image.image.dtype == np.uint8:
        pixels = ((pixels - image.levels[1]) / image.levels[0]).round().clip(0, 255)
    elif pixels.dtype != np.uint8:
        pixels = (pixels - pixels.min()) * (255 / max(float(np.ptp(pixels)), 1e-6))
    pixels = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)).astype(np.uint8, order="C")
    return np.ascontiguousarray(pixels[..., ::-1]) if is_bgr else pixels


def _draw_outlines(panel: np.ndarray, data: dict[str, Any]) -> None:
    thickness = 1 + len(panel) // 400
    if "polys" in data:
        # DetResizeForTest leaves them in the source's coordinates.
        polygons = np.nan_to_num(as_polygons(data["polys"]) * (data["shape"][3:1:-1] if "shape" in data else 1))
        for polygon, is_ignored in zip(polygons, data.get("ignore_tags", [False] * len(polygons)), strict=False):
            cv2.polylines(
                panel, [polygon.round().astype(np.int32)], True, (255, 40, 40) if is_ignored else (0, 220, 0), thickness
            )


def _text(dataset: Dataset, data: dict[str, Any]) -> str:
    if "polys" in data:
        counts = f"{len(data['polys'])} polygons, {sum(data.get('ignore_tags', ()))} ignored (red)"
        return " | ".join([counts, *_map_keys(data, _as_rgb(data[_image_keys(data)[0]], False).shape[:2])])
    label = data.get("label_ctc", data.get("label", data.get("structure", "")))
    if isinstance(label, str) or (isinstance(label, list) and all(isinstance(token, str) for token in label)):
        return label if isinstance(label, str) else " ".join(label)
    for operator in dataset.ops:
        if hasattr(operator, "names"):
            return str(operator.names[label])
        if type(operator).__module__.startswith("ppdata.") and hasattr(operator, "decode"):
            return str(operator.decode(label))
    tokens = dataset.describe().get("character")
    if tokens and "length" in data:  # a fork's encoder, whose special tokens we do not know
        return "".join(tokens[at] for at in np.asarray(label)[: int(data["length"])] if at < len(tokens))
    return str(np.asarray(label).tolist())


def sheet(tiles: list[Tile], font_path: Path | None) -> Image.Image:
    font = PillowFont(font_path)
    face, line_height = font.at_size(_TEXT_SIZE), _TEXT_SIZE + 8
    places, x, y, bottom = [], _GAP, _GAP, 0
    for picture, _ in tiles:
        width = max(picture.shape[1], 200)
        if x + width > _SHEET_WIDTH and x > _GAP:
            x, y = _GAP, bottom + _GAP
        places.append((x, y, width))
        x, bottom = x + width + _GAP, max(bottom, y + len(picture) + line_height)
    canvas = Image.new("RGB", (max(x + width for x, _, width in places) + _GAP, bottom + _GAP), _BACKGROUND)
    for (picture, caption), (x, y, width) in zip(tiles, places, strict=True):
        canvas.paste(Image.fromarray(picture), (x, y))
        text = "".join(each if each in font.characters else ascii(each)[1:-1] for each in caption[:300])
        while face.getlength(text) > width:
            text = text[:-4] + "..."
        ImageDraw.Draw(canvas).text((x, y + len(picture) + 2), text, "black", face)
    return canvas
