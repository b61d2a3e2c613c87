"""LabelMe writes one JSON file for each image. X-AnyLabeling's files are the same, with a few more keys."""

import base64
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from ppdata.base.errors import DataError
from ppdata.pixels.codecs.decode import decode_image
from ppdata.sources.exports.drawn_shapes import box_around_ellipse, box_around_mask, unusable_shape
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, LeftOut, Points, Region, corners_of_box
from ppdata.sources.exports.text_fields import (
    NO_FIELD,
    choose_text_fields,
    has_ignore_flag,
    is_ignore_class,
    is_text_class,
    is_text_name,
    text_in,
)
from ppdata.sources.exports.tool_files import starts_of_files

_Shape = dict[str, Any]

_KEY_OF_FILE = re.compile(r'"(?:shapes"\s*:\s*\[\s*(?:\]|\{[^{]*"(?:label|points|kie_linking)")|imagePath"|imageData")')
_KEY_OF_X_ANYLABELING = re.compile(
    r'"kie_linking"\s*:|"difficult"\s*:[^}]{0,99}"shape_type"|"shape_type"\s*:\s*"rotation"'
)
_SHAPES_WITH_CORNERS = ("polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral")
# As a label, these mean "not for training". Words such as "ignore" may really stand on a page.
_IGNORED_LABELS = ("###", "__ignore__")
# Labels look like classes if there are only a few different ones, and they are used again and again.
_MOST_CLASSES = 20
_FEWEST_USES_OF_CLASS = 5


@dataclass
class _Survey:
    """What the shapes of all files have. One shape alone does not tell whether its label is a text or a class."""

    labels: Counter[str] = field(default_factory=Counter)
    filled_fields: Counter[str] = field(default_factory=Counter)
    is_x_anylabeling: bool = False
    has_links: bool = False

    def add(self, shape: _Shape) -> None:
        if shape["label"] not in _IGNORED_LABELS:
            self.labels[str(shape["label"])] += 1
        fields = _fields(shape)
        self.filled_fields.update(name for name, value in fields.items() if isinstance(value, str) and value.strip())
        self.is_x_anylabeling |= "difficult" in shape or "kie_linking" in shape
        self.has_links |= bool(shape.get("kie_linking"))

    def text_fields(self, given: Input) -> list[str]:
        if given.text_column is not None:
            return choose_text_fields(given.path, given.text_column, self.filled_fields, ["label", "description"])
        typed_fields = [name for name in self.filled_fields if name == "description" or is_text_name(name)]
        if not typed_fields:
            return self._label_or_nothing(given)
        are_rare = 2 * sum(self.filled_fields[name] for name in typed_fields) < self.labels.total()
        if self._labels_look_like_classes() or (self.is_x_anylabeling and not are_rare):
            return sorted(typed_fields)
        if are_rare and not self.is_x_anylabeling:  # they are only notes
            return ["label"]
        raise DataError(
            f"{given.path}: the texts may be in each shape's label or in its {typed_fields[0]}. "
            f"Add --text-column label or --text-column {typed_fields[0]}."
        )

    def _label_or_nothing(self, given: Input) -> list[str]:
        if self._uses_of_text_class() == self.labels.total():
            return []
        if self._labels_look_like_classes():
            examples = [label for label, _ in self.labels.most_common(3)]
            raise DataError(
                f"{given.path}: labels such as {examples} repeat so often that they look like classes, and not texts. "
                f"If they are the texts, add --text-column label. Otherwise add --text-column {NO_FIELD}."
            )
        return ["label"]

    def _uses_of_text_class(self) -> int:
        return sum(uses for label, uses in self.labels.items() if is_text_class(label))

    def _labels_look_like_classes(self) -> bool:
        if 2 * self._uses_of_text_class() > self.labels.total():
            return True
        are_characters = all(len(label) == 1 for label in self.labels)
        are_few = len(self.labels) <= _MOST_CLASSES
        are_repeated = self.labels.total() >= _FEWEST_USES_OF_CLASS * len(self.labels)
        return are_few and are_repeated and not are_characters


def tool_that_wrote(given: Input) -> str | None:
    """Give `labelme`, `x-anylabeling`, or None if the input is from neither."""
    starts = [
        start for start in starts_of_files(given, ".json") if start.startswith("{") and _KEY_OF_FILE.search(start)
    ]
    if any(_KEY_OF_X_ANYLABELING.search(start) for start in starts):
        return "x-anylabeling"
    return "labelme" if starts else None


def _recognizes(given: Input) -> bool:
    return tool_that_wrote(given) == "labelme"


def entries(given: Input) -> Iterator[Entry]:
    """Each file is read twice, so that the images inside the files never stay in memory."""
    files = given.files_ending_in(".json") if given.path.is_dir() else [given.path]
    survey = _Survey()
    for file in files:
        with suppress(DataError, LookupError, TypeError, AttributeError):  # `_parse` reports a malformed file
            for shape in given.json(file)["shapes"]:
                survey.add(shape)
    text_fields = survey.text_fields(given)
    for file in files:
        yield Entry(str(file), partial(_parse, given, file, text_fields, survey.has_links), given.subset_of(file))


def _parse(given: Input, file: Path, text_fields: list[str], has_links: bool) -> Annotation:
    content = given.json(file)
    if "shapes" not in content and "imagePath" not in content:
        raise LeftOut("a JSON file of another kind")
    if has_ignore_flag(content.get("flags") or {}):
        raise LeftOut("the image is flagged as ignored")
    name = content["imagePath"].replace("\\", "/")
    listed = PurePosixPath(name)
    width = content.get("imageWidth") or 0
    height = content.get("imageHeight") or 0
    image_data = content.get("imageData")
    return Annotation(
        name,
        [_region(shape, text_fields, has_links) for shape in content["shapes"]],
        (file.parent,),
        stated_size=(int(width), int(height)) if int(width) > 0 and int(height) > 0 else None,
        image_bytes=base64.b64decode(image_data) if image_data else None,
        # People rename an image together with its JSON file, which still has the old name in it.
        other_names=(listed.name, file.stem + listed.suffix),
    )


def _fields(shape: _Shape) -> dict[str, object]:
    own_fields = {name: value for name, value in shape.items() if name != "mask"}
    return {**(shape.get("attributes") or {}), **own_fields}


def _region(shape: _Shape, text_fields: list[str], has_links: bool) -> Region:
    fields = _fields(shape)
    label = shape["label"]
    is_label_a_class = "label" not in text_fields
    is_ignored = (
        label in _IGNORED_LABELS
        or (is_label_a_class and is_ignore_class(label))
        or has_ignore_flag(fields)
        or has_ignore_flag(shape.get("flags") or {})
    )
    other_keys = None
    if has_links:  # these are the keys of PaddleOCR's labels for key information extraction
        other_keys = {"label": label, "id": shape.get("group_id"), "linking": shape.get("kie_linking") or []}
    return Region(_outline(shape), text_in(fields, text_fields), is_ignored, other_keys)


def _outline(shape: _Shape) -> Points:
    kind = shape.get("shape_type") or "polygon"
    points = [[float(x), float(y)] for x, y in shape["points"]]
    if kind == "rectangle" and (len(points) == 2 or _is_upright_box(points)):
        # The first point is where the mouse started, which says nothing about the text.
        xs, ys = zip(*points, strict=True)
        return corners_of_box(min(xs), min(ys), max(xs), max(ys))
    if kind in _SHAPES_WITH_CORNERS:
        return points
    if kind == "circle":
        center, point_on_circle = points
        radius = math.dist(center, point_on_circle)
        return box_around_ellipse(center[0], center[1], radius, radius)
    if kind == "mask":
        left, top = points[0]
        mask = decode_image(base64.b64decode(shape["mask"]), "L")
        return box_around_mask(mask, int(left), int(top))
    raise unusable_shape(kind)


def _is_upright_box(points: Points) -> bool:
    return len({x for x, _ in points}) == 2 and len({y for _, y in points}) == 2


FORMAT = Format("labelme", "LabelMe", _recognizes, entries)
