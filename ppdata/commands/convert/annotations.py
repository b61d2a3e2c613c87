"""Reading the annotations of other tools: ICDAR, LabelMe, COCO and MMOCR."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError
from ppdata.base.samples import Record
from ppdata.base.text_files import read_text
from ppdata.sources.base import Source
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.tree import IMAGE_SUFFIXES, files_under

_IGNORED_TEXT = "###"
_TEXT_IF_MISSING = "text"
_COCO_TEXT_KEYS = ("transcription", "text", "utf8_string")
# Python raises one of these if some JSON does not have the form that the code expects.
_ERRORS_OF_MALFORMED_INPUT = (LookupError, TypeError, ValueError, AttributeError)

_NUMBER = r"\s*(-?\d+(?:\.\d*)?)"
# x1,y1,x2,y2,x3,y3,x4,y4,text
_ICDAR_2015_LINE = re.compile(",".join([_NUMBER] * 8) + r"\s*(?:,(.*))?")
# left, top, right, bottom, "text". The commas may be missing.
_ICDAR_2013_LINE = re.compile(r"(?:,|\s)".join([_NUMBER] * 4) + r'[,\s]+"(.*)"\s*')

_JsonObject = dict[str, Any]


class _Polygon(TypedDict):
    """One entry of a page's label, as PaddleOCR writes it."""

    transcription: str
    points: list[list[float]]


class _Annotation(NamedTuple):
    image_name: str
    label: str | list[_Polygon]


class _Entry(NamedTuple):
    """One image's annotation. It is parsed only when it is read, so a malformed one is just one bad sample."""

    location: str
    parse: Callable[[], _Annotation]


class Annotations(Source):
    """Another tool's annotations, as a source whose labels have PaddleOCR's form."""

    def __init__(self, format_name: str, path: Path, data_dir: Path | None, encoding: str) -> None:
        self.name = str(path)
        self._encoding = encoding
        self._has_data_dir = data_dir is not None
        folder_of_annotations = path if path.is_dir() else path.parent
        self._image_folder = data_dir or folder_of_annotations
        self._images = ImageStore(self._image_folder)
        list_entries = {
            "icdar": self._list_icdar,
            "labelme": self._list_labelme,
            "coco": self._list_coco,
            "mmocr": self._list_mmocr,
        }[format_name]
        try:
            self._entries = list(list_entries(path))
        except _ERRORS_OF_MALFORMED_INPUT as error:
            raise DataError(f"{path} is not in the {format_name} format: {type(error).__name__}: {error}") from None
        if not self._entries:
            raise DataError(f"There are no {format_name} annotations in {path.absolute()}.")

    def __len__(self) -> int:
        return len(self._entries)

    def locate(self, index: int) -> str:
        return self._entries[index].location

    def read(self, index: int, context: Context) -> Record:
        try:
            image_name, label = self._entries[index].parse()
        except (*_ERRORS_OF_MALFORMED_INPUT, DataError) as error:
            detail = f"no key {error}" if isinstance(error, KeyError) else str(error)
            raise BadSample("malformed annotation", detail) from None
        if not isinstance(label, str):
            label = json.dumps(label, ensure_ascii=False)
        path = self._images.path_of(image_name)
        return {"img_path": path, "filename": path, "label": label, "image": self._images.read(path)}

    def image_name(self, index: int, record: Record) -> str:
        return f"images/{Path(record['img_path']).name}"

    def _read_json(self, path: Path) -> _JsonObject:
        return json.loads(read_text(path, self._encoding))

    def _list_icdar(self, folder: Path) -> Iterator[_Entry]:
        """The file `gt_NAME.txt` belongs to the image `NAME`, with any suffix."""
        images_by_stem = defaultdict(list)
        for image in files_under(self._image_folder, IMAGE_SUFFIXES):
            images_by_stem[image.stem].append(image)
        for file in files_under(folder, [".txt"]):
            if file.name.startswith("gt_"):
                images = images_by_stem[file.stem.removeprefix("gt_")]
                yield _Entry(str(file), partial(self._parse_icdar, file, images))

    def _parse_icdar(self, file: Path, images: list[Path]) -> _Annotation:
        if len(images) != 1:
            raise ValueError(
                f"expected one image with its name under {self._image_folder}, but found {len(images)}. Set --data-dir"
            )
        lines = read_text(file, self._encoding).split("\n")
        polygons = [_icdar_polygon(line, number) for number, line in enumerate(lines, start=1) if line.strip()]
        return _Annotation(str(images[0].absolute()), polygons)

    def _list_labelme(self, path: Path) -> Iterator[_Entry]:
        files = [path] if path.is_file() else files_under(path, [".json"])
        for file in files:
            yield _Entry(str(file), partial(self._parse_labelme, file))

    def _parse_labelme(self, file: Path) -> _Annotation:
        content = self._read_json(file)
        # This path starts from the JSON file's folder. With --data-dir, only the file's name in it counts.
        listed_path = content["imagePath"].replace("\\", "/")
        image_name = Path(listed_path).name if self._has_data_dir else str(file.absolute().parent / listed_path)
        return _Annotation(image_name, [_labelme_polygon(shape) for shape in content["shapes"]])

    def _list_coco(self, path: Path) -> Iterator[_Entry]:
        content = self._read_json(path)
        annotations_by_image_id = defaultdict(list)
        for annotation in content["annotations"]:
            annotations_by_image_id[annotation["image_id"]].append(annotation)
        listed_ids = {image["id"] for image in content["images"]}
        for image_id in annotations_by_image_id:
            if image_id not in listed_ids:
                raise ValueError(f"annotations name the image {image_id!r}, which is not listed")
        for image in content["images"]:
            annotations = annotations_by_image_id[image["id"]]
            yield _Entry(f"{path}:image {image['id']}", partial(_parse_coco, image, annotations))

    def _list_mmocr(self, path: Path) -> Iterator[_Entry]:
        for number, item in enumerate(self._read_json(path)["data_list"], start=1):
            yield _Entry(f"{path}:item {number}", partial(_parse_mmocr, item))


def _icdar_polygon(line: str, line_number: int) -> _Polygon:
    if match := _ICDAR_2015_LINE.fullmatch(line):
        *coordinates, text = match.groups()
        return _polygon(coordinates, text)
    if match := _ICDAR_2013_LINE.fullmatch(line):
        *sides, text = match.groups()
        return _polygon(_corners_of_box(*map(float, sides)), text)
    raise ValueError(f"line {line_number} is not 8 numbers and a text: {line!r:.200}")


def _labelme_polygon(shape: _JsonObject) -> _Polygon:
    points = np.array(shape["points"])
    shape_type = shape.get("shape_type") or "polygon"
    if shape_type not in ("polygon", "rectangle"):
        raise ValueError(f"a {shape_type} cannot be the outline of a text. Redraw it as a polygon or a rectangle")
    if shape_type == "rectangle" and len(points) == 2:  # these are two opposite corners, in any order
        left, top = points.min(axis=0)
        right, bottom = points.max(axis=0)
        return _polygon(_corners_of_box(left, top, right, bottom), shape["label"])
    return _polygon(points, shape["label"])


def _parse_coco(image: _JsonObject, annotations: list[_JsonObject]) -> _Annotation:
    polygons = []
    for annotation in annotations:
        text = _coco_text(annotation)
        polygons += [_polygon(outline, text) for outline in _coco_outlines(annotation)]
    return _Annotation(image["file_name"], polygons)


def _coco_text(annotation: _JsonObject) -> str | None:
    if annotation.get("iscrowd") or annotation.get("ignore"):
        return _IGNORED_TEXT
    attributes = annotation.get("attributes") or {}
    for place in (annotation, attributes):
        for key in _COCO_TEXT_KEYS:
            if place.get(key):
                return place[key]
    return None


def _coco_outlines(annotation: _JsonObject) -> list[list[float]]:
    """`segmentation` is a list of outlines, or a single outline. If it is missing or is a mask, the box is used."""
    segmentation = annotation.get("segmentation")
    if isinstance(segmentation, list) and segmentation:
        is_list_of_outlines = isinstance(segmentation[0], list)
        return segmentation if is_list_of_outlines else [segmentation]
    left, top, width, height = annotation["bbox"]
    return [_corners_of_box(left, top, left + width, top + height)]


def _parse_mmocr(item: _JsonObject) -> _Annotation:
    instances = item["instances"]
    is_for_recognition = len(instances) == 1 and "polygon" not in instances[0] and "bbox" not in instances[0]
    if is_for_recognition:
        return _Annotation(item["img_path"], str(instances[0]["text"]))
    polygons = []
    for instance in instances:
        outline = instance.get("polygon") or _corners_of_box(*instance["bbox"])
        text = _IGNORED_TEXT if instance.get("ignore") else instance.get("text")
        polygons.append(_polygon(outline, text))
    return _Annotation(item["img_path"], polygons)


def _polygon(coordinates: ArrayLike, text: str | None) -> _Polygon:
    points: np.ndarray = np.array(coordinates, float).reshape(-1, 2)
    are_whole_numbers = (points % 1 == 0).all()
    if are_whole_numbers:  # so that the label says 20, and not 20.0
        points = points.astype(int)
    return {"transcription": _TEXT_IF_MISSING if text is None else text, "points": points.tolist()}


def _corners_of_box(left: float, top: float, right: float, bottom: float) -> list[float]:
    return [left, top, right, top, right, bottom, left, bottom]
