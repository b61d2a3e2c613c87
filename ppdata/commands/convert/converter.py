"""Turning one sample into the images to write: the image itself or its crops, and augmented copies."""

import json
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, cast

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.limits import MAX_SIDE
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Sample
from ppdata.imaug.base import Operator, image_of
from ppdata.imaug.chain import run_operators
from ppdata.imaug.common.color import ColorJitter
from ppdata.imaug.det.iaa_augment import IaaAugment
from ppdata.imaug.det.pages import DetLabelEncode, is_page_label, training_polygons
from ppdata.imaug.rec.augment import RecAug
from ppdata.pixels.codecs.decode import decode_image
from ppdata.pixels.kernels.polygons import upright, without_padding
from ppdata.sources.base import Source
from ppdata.sources.exports.records import NO_TEXT
from ppdata.sources.label_file import LabelFile

_SUFFIX_BY_FIRST_TWO_BYTES = {
    b"\xff\xd8": ".jpg",
    b"\x89P": ".png",
    b"BM": ".bmp",
    b"GI": ".gif",
    b"RI": ".webp",
    b"II": ".tif",
    b"MM": ".tif",
}
_PAGE_WARPS = [["Affine", {"rotate": [-10, 10], "fit_output": True}], ["Resize", {"size": [0.75, 1.25]}]]
# PaddleOCR turns a crop before it reads the text, if the height is at least this many times the width. We do the same.
_MIN_HEIGHT_RATIO_TO_TURN = 1.5


class LabeledImage(NamedTuple):
    """One image to write, with its label."""

    name: str  # a relative path for the image inside the target
    content: bytes  # the bytes of the image's file
    label: str
    existing_file: str = ""  # the path of a local file with exactly this content, if the source has one


class ConvertedSample(NamedTuple):
    """All that one sample of the source gives."""

    images: list[LabeledImage]
    skipped_polygon_count: int  # the polygons that gave no crop


class Converter:
    """Reads one sample at a time, and applies `--crops` and `--augment` to it."""

    def __init__(self, cuts_crops: bool, copy_count: int, seed: int, target: Path) -> None:
        self._cuts_crops = cuts_crops
        self._copy_count = copy_count
        self._seed = seed
        self._replaced_target = target.resolve() if target.exists() else None
        self._page_parser = DetLabelEncode()
        self._line_augmenters = [RecAug()]
        self._page_augmenters = [IaaAugment(augmenter_args=_PAGE_WARPS), ColorJitter(brightness=0.3, contrast=0.3)]

    def convert(self, source: Source, index: int, number: int) -> ConvertedSample:
        """`index` counts the samples of this source, and `number` counts those of all sources."""
        original = _read(source, index, number)
        self._check_target_does_not_hold(original)
        converted = self._cut_crops(original) if self._cuts_crops else ConvertedSample([original], 0)
        copies = []
        for image in converted.images:
            for copy_number in range(1, self._copy_count + 1):
                context = Context(derive_key(self._seed, number, image.name, copy_number))
                copies.append(self._augment(image, copy_number, context))
        return ConvertedSample(converted.images + copies, converted.skipped_polygon_count)

    def _check_target_does_not_hold(self, image: LabeledImage) -> None:
        if self._replaced_target is None or not image.existing_file:
            return
        if Path(image.existing_file).resolve().is_relative_to(self._replaced_target):
            raise ConfigError(f"{self._replaced_target} holds the source's images. Choose another place.")

    def _decode_page(self, image: LabeledImage) -> Sample:
        sample: Sample = {"image": decode_image(image.content, "BGR"), "label": image.label}
        return _run([self._page_parser], sample, Context(0))

    def _cut_crops(self, original: LabeledImage) -> ConvertedSample:
        page = self._decode_page(original)
        polygons, is_ignored = training_polygons(page, Context(0))
        crops = []
        for index, text in enumerate(page["texts"]):
            if is_ignored[index] or not text or text == NO_TEXT:
                continue
            polygon_number = index + 1
            pixels = _cut_out(page["image"], polygons[index], polygon_number)
            crops.append(_encode(original, f"crop{polygon_number}.png", pixels, str(text)))
        return ConvertedSample(crops, len(polygons) - len(crops))

    def _augment(self, image: LabeledImage, copy_number: int, context: Context) -> LabeledImage:
        is_page = not self._cuts_crops and is_page_label(image.label)
        if is_page:
            page = _run(self._page_augmenters, self._decode_page(image), context)
            label = _label_with_polygons(image.label, page["polys"])
            return _encode(image, f"aug{copy_number}.jpg", image_of(page), label)
        line: Sample = {"image": decode_image(image.content, "BGR")}
        line = _run(self._line_augmenters, line, context)
        return _encode(image, f"aug{copy_number}.png", image_of(line), image.label)


def _run(operators: Sequence[Operator], sample: Sample, context: Context) -> Sample:
    """There is no `KeepKeys` here, so the sample stays a dict."""
    return cast("Sample", run_operators(operators, sample, context))


def _cut_out(page: np.ndarray, polygon: np.ndarray, polygon_number: int) -> np.ndarray:
    matrix, width, height = upright(without_padding(polygon))
    # A larger crop can come only from wrong coordinates, and it could use up the memory.
    max_side = min(MAX_SIDE, 2 * max(page.shape))
    if max(width, height) > max_side:
        raise BadSample("polygons outside the image", f"number {polygon_number}", "Redraw it.")
    crop = cv2.warpPerspective(page, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    is_vertical_text = height >= _MIN_HEIGHT_RATIO_TO_TURN * width
    return np.rot90(crop) if is_vertical_text else crop


def _label_with_polygons(label: str, polygons: np.ndarray) -> str:
    """A page's label with new points. Everything else in the label is kept."""
    entries = json.loads(label)
    for entry, polygon in zip(entries, polygons, strict=True):
        points = polygon[: len(entry["points"])]  # the array pads all polygons to the same number of points
        entry["points"] = points.astype(float).round(1).tolist()
    return json.dumps(entries, ensure_ascii=False)


def _encode(original: LabeledImage, ending: str, pixels: np.ndarray, label: str) -> LabeledImage:
    """With the ending `crop1.png`, the original `a/page.jpg` gives the name `a/page_crop1.png`."""
    stem = PurePosixPath(original.name).with_suffix("")
    _, content = cv2.imencode(Path(ending).suffix, pixels)
    return LabeledImage(f"{stem}_{ending}", content.tobytes(), label)


def _read(source: Source, index: int, number: int) -> LabeledImage:
    if isinstance(source, LabelFile) and source.has_alternatives(index):
        raise BadSample("several images for one label", fix="Give each image a separate line.")
    record = source.read(index, Context(number))
    content = record.get("image") if isinstance(record, dict) else None
    label = record.get("label") if isinstance(record, dict) else None
    if not isinstance(content, bytes) or not isinstance(label, str):
        raise BadSample("not an image with a text", fix="A label file or an LMDB can hold only images with texts.")
    path = record.get("img_path", "")
    existing_file = path if os.path.isfile(path) else ""
    name = PurePosixPath(source.image_name(index, record) or ".")
    if not _is_safe_file_name(name):
        suffix = _SUFFIX_BY_FIRST_TWO_BYTES.get(content[:2], ".img")
        name = PurePosixPath("images", f"{number + 1:09d}{suffix}")
    return LabeledImage(str(name), content, label, existing_file)


def _is_safe_file_name(name: PurePosixPath) -> bool:
    """Whether the name has a suffix, and stays inside the target folder on every system."""
    leaves_the_folder = name.is_absolute() or ".." in name.parts
    may_leave_it_on_windows = "\\" in str(name) or ":" in str(name)
    return name.suffix != "" and not leaves_the_folder and not may_leave_it_on_windows
