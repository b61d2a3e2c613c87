"""What is made of each sample on its way: a copy, its crops, or augmented copies."""

import json
import os
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.limits import MAX_SIDE
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Sample
from ppdata.imaug.base import image_of
from ppdata.imaug.common.color import ColorJitter
from ppdata.imaug.det.geometry import IaaAugment
from ppdata.imaug.det.pages import DetLabelEncode, is_page_label, training_polygons
from ppdata.imaug.rec.augment import RecAug
from ppdata.pixels.codecs.decode import decode_image
from ppdata.pixels.kernels.polygons import upright, without_padding
from ppdata.sources.base import Source
from ppdata.sources.label_file import LabelFile

_SUFFIXES = {
    b"\xff\xd8": ".jpg",
    b"\x89P": ".png",
    b"BM": ".bmp",
    b"GI": ".gif",
    b"RI": ".webp",
    b"II": ".tif",
    b"MM": ".tif",
}
_PAGE_MOVES = [["Affine", {"rotate": [-10, 10], "fit_output": True}], ["Resize", {"size": [0.75, 1.25]}]]


class Record(NamedTuple):
    name: str  # a relative path
    image: bytes
    label: str
    file: str = ""  # where the image is, if it is a file as it stands


class Converter:
    def __init__(self, crops: bool, copies: int, seed: int, target: Path) -> None:
        self._replaced = target.resolve() if target.exists() else None
        self._crops, self._copies, self._seed = crops, copies, seed
        self._parse, self._line_augmenters = DetLabelEncode(), [RecAug()]
        self._page_augmenters = [IaaAugment(augmenter_args=_PAGE_MOVES), ColorJitter(brightness=0.3, contrast=0.3)]

    def convert(self, source: Source, index: int, number: int) -> tuple[list[Record], int]:
        """The records, and how many polygons gave no crop."""
        record = _read(source, index, number)
        if self._replaced and record.file and Path(record.file).resolve().is_relative_to(self._replaced):
            raise ConfigError(f"{self._replaced} holds the source's images. Choose another place.")
        records, skipped = self._cropped(record) if self._crops else ([record], 0)
        copies = [self._augmented(own, copy, number) for own in records for copy in range(1, self._copies + 1)]
        return records + copies, skipped

    def _page(self, record: Record) -> Sample:
        return self._parse.apply({"image": decode_image(record.image, "BGR"), "label": record.label}, Context(0))

    def _cropped(self, record: Record) -> tuple[list[Record], int]:
        page, crops = self._page(record), []
        for at, (polygon, is_ignored) in enumerate(zip(*training_polygons(page, Context(0)), strict=True)):
            if not is_ignored and page["texts"][at]:
                matrix, width, height = upright(without_padding(polygon))
                if max(width, height) > min(MAX_SIDE, 2 * max(page["image"].shape)):
                    raise BadSample("polygons outside the image", f"number {at + 1}", "Redraw it.")
                crop = cv2.warpPerspective(
                    page["image"], matrix, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
                )
                crop = np.rot90(crop) if height >= 1.5 * width else crop  # as PaddleOCR does before it reads one
                crops.append(_encoded(record, f"crop{at + 1}.png", crop, str(page["texts"][at])))
        return crops, len(page["texts"]) - len(crops)

    def _augmented(self, record: Record, copy: int, number: int) -> Record:
        is_page = not self._crops and is_page_label(record.label)
        data = self._page(record) if is_page else {"image": decode_image(record.image, "BGR")}
        context = Context(derive_key(self._seed, number, record.name, copy))
        for operator in self._page_augmenters if is_page else self._line_augmenters:
            data = operator.apply(data, context)
        if not is_page:
            return _encoded(record, f"aug{copy}.png", image_of(data), record.label)
        entries = json.loads(record.label)
        for entry, polygon in zip(entries, data["polys"], strict=True):
            entry["points"] = polygon[: len(entry["points"])].astype(float).round(1).tolist()
        return _encoded(record, f"aug{copy}.jpg", image_of(data), json.dumps(entries, ensure_ascii=False))


def _encoded(origin: Record, ending: str, image: np.ndarray, label: str) -> Record:
    name = f"{PurePosixPath(origin.name).with_suffix('')}_{ending}"
    return Record(name, cv2.imencode(Path(ending).suffix, image)[1].tobytes(), label)


def _read(source: Source, index: int, number: int) -> Record:
    if isinstance(source, LabelFile) and source.has_alternatives(index):
        raise BadSample("several images for one label", fix="Give each of them a line of its own.")
    data = source.read(index, Context(number))
    if not (isinstance(data, dict) and isinstance(data.get("image"), bytes) and isinstance(data.get("label"), str)):
        raise BadSample("not an image with a text", fix="A label file or an LMDB can hold nothing more.")
    file = data["img_path"] if os.path.isfile(data.get("img_path", "")) else ""
    name = PurePosixPath(source.image_name(index, data) or ".")
    if name.is_absolute() or ".." in name.parts or not name.suffix or "\\" in str(name) or ":" in str(name):
        name = PurePosixPath("images", f"{number + 1:09d}{_SUFFIXES.get(data['image'][:2], '.img')}")
    return Record(str(name), data["image"], data["label"], file)
