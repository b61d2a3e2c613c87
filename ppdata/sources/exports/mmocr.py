"""MMOCR's labels: the `data_list` of version 1, and the text and JSONL files of version 0.

Version 0 also has files in COCO's form. The COCO reader takes those.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ppdata.base.errors import DataError
from ppdata.sources.exports import lists
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, LeftOut, Points, Region, corners_of_box

_DATA_LIST = re.compile(r'"data_list"\s*:\s*\[')
_COCO_IMAGES = re.compile(r'"(?:images|image_id)"\s*:')
_PLAIN_LINE = re.compile(rf"(?P<name>.+?{lists.IMAGE_SUFFIX})(?:[ \t](?P<text>.*))?")


def _is_version_1(start: str) -> bool:
    return start.lstrip().startswith("{") and bool(_DATA_LIST.search(start))


def _is_jsonl(start: str) -> bool:
    keys = lists.first_json_object(start).keys()
    is_pubtabnet = "html" in keys
    return not is_pubtabnet and (keys >= {"filename", "text"} or keys >= {"file_name", "annotations"})


def _files(given: Input) -> list[Path]:
    """A file with lines like `1.jpg Marlow` is not among these, since it is also a plain label file."""
    files = lists.files_that_fit(given, [".json"], _is_version_1)
    return files + lists.files_that_fit(given, [".txt", ".jsonl", ".json"], _is_jsonl)


def _recognizes(given: Input) -> bool:
    return bool(_files(given))


def _entries(given: Input) -> Iterable[Entry]:
    file = lists.the_only_file(given, _files(given), "MMOCR's labels")
    folders = (file.parent, file.parent / "imgs")
    start = lists.start_of(given, file)
    if _is_jsonl(start):
        return lists.line_entries(lists.located_lines(given, file), partial(_parse_json_line, folders))
    if not start.lstrip().startswith("{"):
        return lists.line_entries(lists.located_lines(given, file), partial(_parse_plain_line, folders))
    if _COCO_IMAGES.search(start) and not _is_version_1(start):
        raise DataError(f"{file} has COCO's form. Use --from coco.")
    return _entries_of_data_list(file, given.json(file), folders)


def _entries_of_data_list(file: Path, content: lists.JsonObject, folders: tuple[Path, ...]) -> Iterator[Entry]:
    items = content["data_list"]
    is_for_recognition = any(map(_is_word, items))
    for number, item in enumerate(items, start=1):
        yield Entry(f"{file}:item {number}", partial(_parse_item, item, folders, is_for_recognition))


def _is_word(item: object) -> bool:
    instances = item.get("instances") if isinstance(item, dict) else None
    if not isinstance(instances, list) or len(instances) != 1 or not isinstance(instances[0], dict):
        return False
    return "text" in instances[0] and "polygon" not in instances[0] and "bbox" not in instances[0]


def _parse_item(item: lists.JsonObject, folders: tuple[Path, ...], is_for_recognition: bool) -> Annotation:
    instances = item["instances"]
    if _is_word(item):
        if instances[0].get("ignore"):
            raise LeftOut("marked `ignore`")
        return lists.word_annotation(item["img_path"], instances[0]["text"], folders)
    if is_for_recognition and not instances:
        raise LeftOut("no text")
    regions = []
    for instance in instances:
        polygon = instance.get("polygon")
        points = lists.points_of(polygon) if polygon else corners_of_box(*instance["bbox"])
        regions.append(Region(points, instance.get("text"), bool(instance.get("ignore"))))
    return Annotation(item["img_path"], regions, folders, _stated_size(item))


def _parse_plain_line(folders: tuple[Path, ...], line: str) -> Annotation:
    match = _PLAIN_LINE.fullmatch(line.strip())
    if not match:
        raise lists.malformed_line(line, "1.jpg Marlow")
    return lists.word_annotation(match["name"], match["text"], folders)


def _parse_json_line(folders: tuple[Path, ...], line: str) -> Annotation:
    item = json.loads(line)
    name = item["filename"] if "filename" in item else item["file_name"]
    if "text" in item:  # its `annotations`, if it has any, are those of single characters
        return lists.word_annotation(name, item["text"], folders)
    regions = []
    for annotation in item["annotations"]:
        is_ignored = bool(annotation.get("iscrowd") or annotation.get("ignore"))
        regions += [Region(points, annotation.get("text"), is_ignored) for points in _outlines(annotation)]
    return Annotation(name, regions, folders, _stated_size(item))


def _outlines(annotation: lists.JsonObject) -> list[Points]:
    if "box" in annotation:  # as in WildReceipt
        return [lists.points_of(annotation["box"])]
    if annotation.get("segmentation"):
        return [lists.points_of(outline) for outline in annotation["segmentation"]]
    left, top, width, height = annotation["bbox"]  # version 1 has the right and the bottom here
    return [corners_of_box(left, top, left + width, top + height)]


def _stated_size(item: lists.JsonObject) -> tuple[int, int] | None:
    if item.get("width") and item.get("height"):
        return int(item["width"]), int(item["height"])
    return None


FORMAT = Format("mmocr", "MMOCR", _recognizes, _entries)
