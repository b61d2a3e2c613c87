"""docTR's labels.json. It maps each image's name to a text, to `polygons`, or to `typed_words`."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ppdata.base.errors import BadSample
from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, Points, Region, corners_of_box

_START = re.compile(rf'\s*\{{\s*"[^"]*{lists.IMAGE_SUFFIX}"\s*:\s*(?P<value>["{{\d])')
_PAGE_KEY = re.compile(r'"(?:polygons|typed_words)"\s*:')
_TEXTS_KEY = "labels"  # docTR-Labeler adds this list, with a text for each polygon
_LISTS_WITHOUT_TEXTS = ("img_dimensions", "polygons", "types", "classes")
_BOX_POINTS = 2
_QUADRILATERAL_POINTS = 4


def _is_labels(start: str) -> bool:
    match = _START.match(start)
    if not match:
        return False
    return match["value"] != "{" or bool(_PAGE_KEY.search(start))


def _files(given: Input) -> list[Path]:
    return lists.files_that_fit(given, [".json"], _is_labels)


def _recognizes(given: Input) -> bool:
    return bool(_files(given))


def _entries(given: Input) -> Iterator[Entry]:
    file = lists.the_only_file(given, _files(given), "docTR's labels.json")
    folders = (file.parent / "images", file.parent)
    for name, label in given.json(file).items():
        yield Entry(f"{file}:{name}", partial(_parse, name, label, folders, given.text_column))


def _parse(name: str, label: object, folders: tuple[Path, ...], text_key: str | None) -> Annotation:
    if not isinstance(label, dict):
        return lists.word_annotation(name, label, folders)
    if "typed_words" in label:
        regions = [_typed_word(word) for word in label["typed_words"]]
        are_relative = all(max(point) <= 1 for region in regions for point in region.points)
        return Annotation(name, regions, folders, has_relative_points=are_relative)
    # docTR never reads `img_dimensions`. So some files have the height first there, and others the width.
    return Annotation(name, _regions(label, text_key), folders)


def _typed_word(word: lists.JsonObject) -> Region:
    left, top, right, bottom, *angle = word["geometry"]
    if any(angle) or right <= left or bottom <= top:
        raise ValueError(f"the geometry {word['geometry']!r:.100} is not left, top, right, bottom")
    return Region(corners_of_box(left, top, right, bottom), word["value"])


def _regions(page: lists.JsonObject, text_key: str | None) -> list[Region]:
    polygons = page["polygons"]
    if isinstance(polygons, dict):
        regions = []
        for class_name, its_polygons in polygons.items():
            regions += [Region(_outline(polygon), None, other_keys={"key_cls": class_name}) for polygon in its_polygons]
    else:
        regions = [Region(_outline(polygon), None) for polygon in polygons]
    texts = _texts(page, text_key, len(regions))
    return [region._replace(text=text) for region, text in zip(regions, texts, strict=True)]


def _texts(page: lists.JsonObject, text_key: str | None, count: int) -> list[str | None]:
    if text_key is not None or _TEXTS_KEY in page:
        texts = page[text_key or _TEXTS_KEY]
        if not isinstance(texts, list) or len(texts) != count:
            raise ValueError(f"there are {count} polygons, but the texts are {texts!r:.100}")
        return texts
    for key, value in page.items():
        has_item_for_each_polygon = isinstance(value, list) and count > 0 and len(value) == count
        if has_item_for_each_polygon and key not in _LISTS_WITHOUT_TEXTS:
            fix = "If it has the texts, name it with --text-column. Otherwise remove it."
            raise BadSample("unknown key", f"{key!r} has an item for each polygon", fix)
    return [None] * count


def _outline(polygon: list[list[float]]) -> Points:
    """docTR allows a box's corners in any order. An order that goes around the box is kept."""
    points = lists.points_of(polygon)
    if len(points) == _BOX_POINTS:
        xs, ys = zip(*points, strict=True)
        return corners_of_box(min(xs), min(ys), max(xs), max(ys))
    if len(points) != _QUADRILATERAL_POINTS:
        return points
    center_x, center_y = (sum(values) / len(points) for values in zip(*points, strict=True))
    clockwise = sorted(points, key=lambda point: math.atan2(point[1] - center_y, point[0] - center_x))
    corner_opposite_the_first = clockwise[clockwise.index(points[0]) - 2]
    return points if points[2] == corner_opposite_the_first else clockwise


FORMAT = Format("doctr", "docTR", _recognizes, _entries)
