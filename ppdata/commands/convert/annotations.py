"""Other tools' annotations, as sources whose labels are PaddleOCR's."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Sample
from ppdata.base.text_files import read_text
from ppdata.sources.base import Source
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.tree import IMAGE_SUFFIXES, files_under

_IGNORED, _UNTRANSCRIBED = "###", "text"
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
_NUMBER = r"\s*(-?\d+(?:\.\d*)?)"
_ICDAR_2015 = re.compile(",".join([_NUMBER] * 8) + r"\s*(?:,(.*))?")
_ICDAR_2013 = re.compile(r"(?:,|\s)".join([_NUMBER] * 4) + r'[,\s]+"(.*)"\s*')


class _Entry(NamedTuple):
    location: str
    parse: Callable[[], tuple[str, Any]]  # gives the image's path, and its text or its polygons


class Annotations(Source):
    def __init__(self, kind: str, path: Path, images: Path | None, encoding: str) -> None:
        self.name = str(path)
        self._encoding = encoding
        self._folder = images or (path if path.is_dir() else path.parent)
        self._images, self._has_own_folder = ImageStore(self._folder), images is not None
        try:
            self._entries = list(getattr(self, f"_{kind}")(path))
        except _MALFORMED as error:
            raise DataError(f"{path} is not in the {kind} format: {type(error).__name__}: {error}") from None
        if not self._entries:
            raise DataError(f"There are no {kind} annotations in {path.absolute()}.")

    def __len__(self) -> int:
        return len(self._entries)

    def locate(self, index: int) -> str:
        return self._entries[index].location

    def read(self, index: int, context: Context) -> Sample:
        try:
            name, label = self._entries[index].parse()
        except (*_MALFORMED, DataError) as error:
            raise BadSample(
                "malformed annotation", f"no key {error}" if type(error) is KeyError else str(error)
            ) from None
        path = self._images.path_of(name)
        label = label if isinstance(label, str) else json.dumps(label, ensure_ascii=False)
        return {"img_path": path, "filename": path, "label": label, "image": self._images.read(path)}

    def image_name(self, index: int, record: Sample) -> str:
        return f"images/{Path(record['img_path']).name}"

    def _json(self, path: Path) -> Any:
        return json.loads(read_text(path, self._encoding))

    def _icdar(self, path: Path) -> Iterator[_Entry]:
        images = defaultdict(list)
        for image in files_under(self._folder, IMAGE_SUFFIXES):
            images[image.stem].append(image)

        def parse(file: Path) -> tuple[str, Any]:
            if len(found := images.get(file.stem.removeprefix("gt_"), [])) != 1:
                raise ValueError(f"{len(found)} images under {self._folder} have its name. Set --data-dir")
            lines = enumerate(read_text(file, self._encoding).split("\n"), 1)
            return str(found[0].absolute()), [_icdar_polygon(line, number) for number, line in lines if line.strip()]

        files = [file for file in files_under(path, [".txt"]) if file.name.startswith("gt_")]
        return (_Entry(str(file), partial(parse, file)) for file in files)

    def _labelme(self, path: Path) -> Iterator[_Entry]:
        def parse(file: Path) -> tuple[str, Any]:
            content = self._json(file)
            name = content["imagePath"].replace("\\", "/")
            image = Path(name).name if self._has_own_folder else str(file.absolute().parent / name)
            return image, list(map(_labelme_polygon, content["shapes"]))

        return (
            _Entry(str(file), partial(parse, file))
            for file in ([path] if path.is_file() else files_under(path, [".json"]))
        )

    def _coco(self, path: Path) -> Iterator[_Entry]:
        content, by_image = self._json(path), defaultdict(list)
        for annotation in content["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        if strays := by_image.keys() - {image["id"] for image in content["images"]}:
            raise ValueError(f"annotations name the image {strays.pop()!r}, which is not listed")

        def parse(image: Any) -> tuple[str, Any]:
            return image["file_name"], [shape for own in by_image[image["id"]] for shape in _coco_polygons(own)]

        return (_Entry(f"{path}:image {image['id']}", partial(parse, image)) for image in content["images"])

    def _mmocr(self, path: Path) -> Iterator[_Entry]:
        def parse(item: Any) -> tuple[str, Any]:
            instances = item["instances"]
            if len(instances) == 1 and not instances[0].keys() & {"polygon", "bbox"}:
                return item["img_path"], str(instances[0]["text"])
            return item["img_path"], [
                _polygon(own.get("polygon") or _box(*own["bbox"]), _IGNORED if own.get("ignore") else own.get("text"))
                for own in instances
            ]

        return (
            _Entry(f"{path}:item {at}", partial(parse, item))
            for at, item in enumerate(self._json(path)["data_list"], 1)
        )


def _polygon(numbers: Any, text: str | None) -> dict[str, Any]:
    points = np.array(numbers, float).reshape(-1, 2)
    points = points.astype(int) if (points % 1 == 0).all() else points
    return {"transcription": _UNTRANSCRIBED if text is None else text, "points": points.tolist()}


def _box(left: Any, top: Any, right: Any, bottom: Any) -> list[Any]:
    return [left, top, right, top, right, bottom, left, bottom]


def _icdar_polygon(line: str, number: int) -> dict[str, Any]:
    if match := _ICDAR_2015.fullmatch(line):
        return _polygon(match.groups()[:8], match[9])
    if match := _ICDAR_2013.fullmatch(line):
        return _polygon(_box(*match.groups()[:4]), match[5])
    raise ValueError(f"line {number} is not 8 numbers and a text: {line!r:.200}")


def _labelme_polygon(shape: Any) -> dict[str, Any]:
    points, kind = np.array(shape["points"]), shape.get("shape_type") or "polygon"
    if kind not in ("polygon", "rectangle"):
        raise ValueError(f"a {kind} is no outline of text. Redraw it as a polygon or a rectangle")
    return _polygon(
        _box(*points.min(0), *points.max(0)) if kind == "rectangle" and len(points) == 2 else points, shape["label"]
    )


def _coco_polygons(annotation: Any) -> list[dict[str, Any]]:
    texts = (own.get(key) for own in (annotation, annotation.get("attributes") or {}) for key in _TEXT_KEYS)
    text = _IGNORED if annotation.get("iscrowd") or annotation.get("ignore") else next(filter(None, texts), None)
    if isinstance(outlines := annotation.get("segmentation"), list) and outlines:
        return [_polygon(outline, text) for outline in (outlines if isinstance(outlines[0], list) else [outlines])]
    x, y, width, height = annotation["bbox"]
    return [_polygon(_box(x, y, x + width, y + height), text)]


_TEXT_KEYS = ("transcription", "text", "utf8_string")
