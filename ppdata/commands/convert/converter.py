"""Turning one sample into the images to write: the image itself or its crops, and augmented copies."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Sample
from ppdata.commands.convert.crops import check_polygons_touch_the_page, cut_crops
from ppdata.commands.convert.names import digest_of, name_in_target, without_suffix
from ppdata.commands.convert.start_corners import StartCorner
from ppdata.commands.convert.tasks import Tasks
from ppdata.commands.convert.writers.base import LabeledImage
from ppdata.imaug.base import Operator, image_of
from ppdata.imaug.chain import run_operators
from ppdata.imaug.common.color import ColorJitter
from ppdata.imaug.det.iaa_augment import IaaAugment
from ppdata.imaug.det.pages import DetLabelEncode, is_page_label
from ppdata.imaug.rec.augment import MAX_ASPECT_RATIO_FOR_WARPS, RecAug
from ppdata.pixels.codecs import jpeg_segments, png
from ppdata.pixels.codecs.decode import decode_image, image_size
from ppdata.sources.base import Source
from ppdata.sources.exports.export import Export
from ppdata.sources.label_file import LabelFile

_PAGE_WARPS = [["Affine", {"rotate": [-10, 10], "fit_output": True}], ["Resize", {"size": [0.75, 1.25]}]]
_END_BY_SIGNATURE = {png.SIGNATURE: b"IEND\xae\x42\x60\x82", jpeg_segments.SIGNATURE: b"\xff\xd9"}


class ConvertedSample(NamedTuple):
    """All that one sample of the source gives."""

    images: list[LabeledImage]
    notes: tuple[Note, ...]
    stem: str  # the original's name without its suffix; the names of all the images start with it
    digest: bytes  # of the original, if new images were made of it, and otherwise empty


class Converter:
    """Reads one sample at a time, and applies `--crops` and `--augment` to it."""

    def __init__(
        self, cuts_crops: bool, start_corner: StartCorner, copy_count: int, seed: int, target: Path, tasks: Tasks
    ) -> None:
        self._cuts_crops = cuts_crops
        self._start_corner = start_corner
        self._copy_count = copy_count
        self._seed = seed
        self._tasks = tasks
        self._replaced_target = target.resolve() if target.exists() else None
        self._page_parser = DetLabelEncode()
        self._line_augmenters = [RecAug()]
        self._long_line_augmenters = [RecAug(tia_prob=0)]
        self._page_augmenters = [IaaAugment(augmenter_args=_PAGE_WARPS), ColorJitter(brightness=0.3, contrast=0.3)]

    def convert(self, source: Source, index: int, number: int) -> ConvertedSample:
        """`index` counts the samples of this source, and `number` counts those of all sources."""
        if note := self._tasks.find_reason_to_leave_out(source, index):
            return ConvertedSample([], (note,), "", b"")
        context = Context(number)
        original = _read(source, index, number, context, self._tasks)
        self._check_target_does_not_hold(original)
        if isinstance(source, Export) and is_page_label(original.label):
            check_polygons_touch_the_page(original.content, self._parse_page(original))
        images = self._cut_crops(original, context) if self._cuts_crops else [original]
        images = [self._tasks.finish(image) for image in images]
        copies = []
        for image in images:
            for copy_number in range(1, self._copy_count + 1):
                copy_context = Context(derive_key(self._seed, number, image.name, copy_number))
                copies.append(self._augment(image, copy_number, copy_context))
        digest = digest_of(original.content) if self._cuts_crops or copies else b""
        return ConvertedSample(images + copies, context.notes, without_suffix(original.name), digest)

    def _check_target_does_not_hold(self, image: LabeledImage) -> None:
        if self._replaced_target is None or not image.existing_file:
            return
        if Path(image.existing_file).resolve().is_relative_to(self._replaced_target):
            raise ConfigError(f"{self._replaced_target} holds the source's images. Choose another place.")

    def _parse_page(self, image: LabeledImage) -> Sample:
        return self._page_parser.apply({"label": image.label}, Context(0))

    def _cut_crops(self, original: LabeledImage, context: Context) -> list[LabeledImage]:
        crops = cut_crops(original.content, self._parse_page(original), self._start_corner, context)
        return [_encode(original, f"crop{crop.number}.png", crop.pixels, crop.text) for crop in crops]

    def _augment(self, image: LabeledImage, copy_number: int, context: Context) -> LabeledImage:
        pixels = decode_image(image.content, "BGR")
        is_page = not self._cuts_crops and is_page_label(image.label)
        if is_page:
            page = self._parse_page(image)
            page["image"] = pixels
            page = _run(self._page_augmenters, page, context)
            label = _label_with_polygons(image.label, page["polys"])
            return _encode(image, f"aug{copy_number}.jpg", image_of(page), label)
        height, width, _ = pixels.shape
        is_long = width > MAX_ASPECT_RATIO_FOR_WARPS * height
        line = _run(self._long_line_augmenters if is_long else self._line_augmenters, {"image": pixels}, context)
        return _encode(image, f"aug{copy_number}.png", image_of(line), image.label)


def _run(operators: Sequence[Operator], sample: Sample, context: Context) -> Sample:
    """There is no `KeepKeys` here, so the sample stays a dict."""
    return cast("Sample", run_operators(operators, sample, context))


def _label_with_polygons(label: str, polygons: np.ndarray) -> str:
    """A page's label with new points. Everything else in the label is kept."""
    entries = json.loads(label)
    for entry, polygon in zip(entries, polygons, strict=True):
        points = polygon[: len(entry["points"])]  # the array pads all polygons to the same number of points
        entry["points"] = points.astype(float).round(1).tolist()
    return json.dumps(entries, ensure_ascii=False)


def _encode(original: LabeledImage, ending: str, pixels: np.ndarray, label: str) -> LabeledImage:
    """With the ending `crop1.png`, the original `a/page.jpg` gives the name `a/page_crop1.png`."""
    _, content = cv2.imencode(Path(ending).suffix, pixels)
    return LabeledImage(f"{without_suffix(original.name)}_{ending}", content.tobytes(), label, prompt=original.prompt)


def _check_is_a_whole_image(content: bytes) -> None:
    """Refuse an empty file, a web page or a part of an image. A failed download leaves such files.

    Decoding is slow. So it is skipped for a PNG or JPEG file that has the last bytes of its format.
    """
    image_size(content)
    has_its_end = any(content.startswith(start) and content.endswith(end) for start, end in _END_BY_SIGNATURE.items())
    if not has_its_end:
        decode_image(content, "BGR")


def _read(source: Source, index: int, number: int, context: Context, tasks: Tasks) -> LabeledImage:
    whole = source.whole
    if isinstance(whole, LabelFile) and whole.has_alternatives(source.index_in_whole(index)):
        raise BadSample("several images for one label", fix="Give each image a separate line.")
    record = source.read(index, context)
    content = record.get("image") if isinstance(record, dict) else None
    label, prompt = tasks.answer_of(source, index, record, context) if isinstance(record, dict) else (None, "")
    if not isinstance(content, bytes) or not isinstance(label, str):
        raise BadSample(
            "not an image with a text", fix="This target holds only those. For tables, use --to paddleocr-vl."
        )
    _check_is_a_whole_image(content)
    path = record.get("img_path", "")
    existing_file = path if os.path.isfile(path) else ""
    name = name_in_target(source.image_name(index, record), content, number)
    return LabeledImage(name, content, label, existing_file, prompt)
