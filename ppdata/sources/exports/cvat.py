"""CVAT's XML export, which it calls "CVAT for images 1.1"."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from ppdata.base.errors import BadSample, DataError
from ppdata.sources.exports.drawn_shapes import (
    box_around_ellipse,
    box_around_mask,
    mask_of_runs,
    points_of_numbers,
    rotated_box,
    unusable_shape,
)
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, LeftOut, Points, Region
from ppdata.sources.exports.text_fields import (
    choose_text_fields,
    classes_of_other_things,
    has_ignore_flag,
    is_ignore_class,
    text_in,
)
from ppdata.sources.exports.tool_files import only_export, starts_of_files

_START = re.compile(r"<annotations>\s*<(?:version|meta|image|track)\b")
_CLASS_FIELD = "label"
_UNSET_VALUE = "__undefined__"


class _Settings(NamedTuple):
    """What all images of an export share."""

    folder: Path
    text_fields: list[str]
    placeholders: dict[tuple[str, str], str]  # the default of each typed attribute, by its class and its name
    other_classes: set[str]  # their shapes are not texts


def _fits(start: str) -> bool:
    return _START.search(start) is not None


def _recognizes(given: Input) -> bool:
    return any(map(_fits, starts_of_files(given, ".xml")))


def _entries(given: Input) -> Iterator[Entry]:
    file = only_export(given, "CVAT", _fits, ".xml")
    root = _read_xml(given, file)
    if root.find("track") is not None:
        raise DataError(f'{file} has the tracks of a video. Export it as "CVAT for images 1.1", with its images.')
    if root.findtext("meta/task/flipped") == "True":
        raise DataError(f"{file}: CVAT flipped this task's images, so the shapes do not fit the files.")
    settings = _settings(given, file, root)
    for image in root.iterfind("image"):
        yield Entry(f"{file}:image {image.get('id')}", partial(_parse, image, settings), image.get("subset", ""))


def _read_xml(given: Input, file: Path) -> Element:
    text = given.text(file)
    # Only a DOCTYPE can declare entities, which could fill the memory or include other files.
    if "<!DOCTYPE" in text:
        raise DataError(f"{file} has a DOCTYPE, which CVAT never writes. Remove it, or export the task again.")
    try:
        return fromstring(text.lstrip())
    except ParseError as error:
        raise DataError(f"{file}: not valid XML: {error}") from None


def _settings(given: Input, file: Path, root: Element) -> _Settings:
    placeholders = {}
    chosen_from_list = set()
    for label in root.iterfind("meta//labels/label"):
        for attribute in label.iterfind("attributes/attribute"):
            key = (label.findtext("name", ""), attribute.findtext("name", ""))
            if attribute.findtext("input_type", "text") in ("text", "number"):
                placeholders[key] = attribute.findtext("default_value", "")
            else:
                chosen_from_list.add(key)
    free_fields = set()
    fields_by_class: dict[str, set[str]] = defaultdict(set)
    for shape in root.iterfind("image/*"):
        class_name = shape.get("label", "")
        attributes = _attributes(shape, placeholders)
        fields_by_class[class_name].update(attributes)
        for name, value in attributes.items():
            if value and (class_name, name) not in chosen_from_list:
                free_fields.add(name)
    all_fields = {_CLASS_FIELD}.union(*fields_by_class.values())
    text_fields = choose_text_fields(file, given.text_column, free_fields, all_fields)
    return _Settings(file.parent, text_fields, placeholders, classes_of_other_things(fields_by_class, text_fields))


def _attributes(shape: Element, placeholders: dict[tuple[str, str], str]) -> dict[str, str | None]:
    """An attribute that still has its default is None, because nobody typed it."""
    attributes: dict[str, str | None] = {}
    for attribute in shape.iterfind("attribute"):
        name = attribute.get("name", "")
        placeholder = placeholders.get((shape.get("label", ""), name))
        is_untouched = attribute.text in (placeholder, _UNSET_VALUE) and attribute.text != "###"
        attributes[name] = None if is_untouched else attribute.text
    return attributes


def _parse(image: Element, settings: _Settings) -> Annotation:
    tags = [child for child in image if child.tag == "tag"]
    shapes = []
    other_classes = []
    for shape in image:
        if shape.tag == "tag" or shape.get("outside") == "1":
            continue
        if shape.get("label") in settings.other_classes and not _is_ignored(shape, settings):
            other_classes.append(shape.attrib["label"])
        else:
            shapes.append(shape)
    if any(_is_ignored(tag, settings) for tag in tags):
        raise LeftOut("the image is tagged as ignored")
    label: str | list[Region]
    if shapes:
        label = [Region(_outline(shape), _text(shape, settings), _is_ignored(shape, settings)) for shape in shapes]
    else:
        label = _text_of_whole_image(tags, settings)
    images = settings.folder / "images"
    folders = [images, settings.folder]
    size = (int(image.attrib["width"]), int(image.attrib["height"])) if image.get("width") else None
    if subset := image.get("subset"):  # the export of a project has a folder for each subset
        folders.insert(0, images / subset)
    return Annotation(image.attrib["name"], label, tuple(folders), size, other_classes=tuple(other_classes))


def _text_of_whole_image(tags: list[Element], settings: _Settings) -> str:
    texts = sorted({text for tag in tags if (text := _text(tag, settings))})
    if not texts:
        raise LeftOut("nobody has labeled it")
    if len(texts) > 1:
        raise BadSample("several texts for one image", f"{texts[0]!r} and {texts[1]!r}", "Keep only one tag.")
    return texts[0]


def _text(shape: Element, settings: _Settings) -> str | None:
    fields = {_CLASS_FIELD: shape.get("label"), **_attributes(shape, settings.placeholders)}
    return text_in(fields, settings.text_fields)


def _is_ignored(shape: Element, settings: _Settings) -> bool:
    return is_ignore_class(shape.get("label")) or has_ignore_flag(_attributes(shape, settings.placeholders))


def _outline(shape: Element) -> Points:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation", 0))
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        return rotated_box(left, top, right, bottom, degrees)
    if shape.tag == "polygon":
        return points_of_numbers([float(number) for number in re.split("[,;]", shape.attrib["points"])])
    if shape.tag == "ellipse":
        x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
        return box_around_ellipse(x, y, x_radius, y_radius, degrees)
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        runs = [int(run) for run in shape.attrib["rle"].split(",")]
        return box_around_mask(mask_of_runs(runs, int(height), int(width)), left, top)
    raise unusable_shape(shape.tag)


FORMAT = Format("cvat", "CVAT", _recognizes, _entries)
