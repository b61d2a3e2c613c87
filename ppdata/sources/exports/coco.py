"""COCO's JSON, as CVAT and Roboflow export it, and the text dialects COCO-Text, TextOCR and ABCNet."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ppdata.base.errors import DataError
from ppdata.sources.exports.coco_shapes import outlines_of
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, Region
from ppdata.sources.exports.text_fields import (
    NO_FIELD,
    choose_text_fields,
    classes_of_other_things,
    has_ignore_flag,
    is_ignore_class,
    is_text_name,
    is_yes,
    text_in,
)
from ppdata.sources.exports.tool_files import only_export, starts_of_files

_Object = dict[str, Any]

_LIST_OF_FILE = re.compile(r'"(?:images|annotations)"\s*:\s*\[|"(?:imgs|anns|imgToAnns)"\s*:\s*\{')
_KEY_OF_ITEM = re.compile(r'"(?:file_name|image_id|imgToAnns)"\s*:')
_CLASS_FIELD = "category"
_FIELDS_OF_COCO = {"id", "image_id", "category_id", "area", "iscrowd"}
_FIELDS_WITHOUT_TEXT = _FIELDS_OF_COCO | {"category_name", _CLASS_FIELD, "class", "language", "color"}
_TEXTOCR_ILLEGIBLE = "."

# ABCNet's `rec` has the index of each character among the printable ASCII characters, from the space on.
_ABCNET_FIELD = "rec"
_ABCNET_UNKNOWN = 95
_ABCNET_PADDING = 96


class _Settings(NamedTuple):
    """What all images of a file share."""

    file: Path
    text_fields: list[str]
    class_names: dict[str, str]  # by the class's id
    has_dicts: bool  # COCO-Text and TextOCR have dicts where COCO has lists
    other_classes: set[str]  # their annotations are not texts


def _fits(start: str) -> bool:
    return start.startswith("{") and bool(_LIST_OF_FILE.search(start) and _KEY_OF_ITEM.search(start))


def _recognizes(given: Input) -> bool:
    return any(map(_fits, starts_of_files(given, ".json")))


def _entries(given: Input) -> Iterator[Entry]:
    file = only_export(given, "COCO", _fits, ".json")
    content = given.json(file)
    has_dicts = "imgs" in content
    images = list(content["imgs"].values()) if has_dicts else content["images"]
    annotations = list(content["anns"].values()) if has_dicts else content["annotations"]
    class_names = {str(category["id"]): category["name"] for category in content.get("categories") or []}
    text_fields = _text_fields(given, file, annotations)

    annotations_by_image = defaultdict(list)
    fields_by_class: dict[str, set[str]] = defaultdict(set)
    for annotation in annotations:
        annotations_by_image[str(annotation["image_id"])].append(annotation)
        fields_by_class[_class_of(annotation, class_names)].update(_fields(annotation))
    other_classes = classes_of_other_things(fields_by_class, text_fields)
    settings = _Settings(file, text_fields, class_names, has_dicts, other_classes)

    listed_ids = {str(image["id"]) for image in images}
    if len(listed_ids) < len(images):
        raise DataError(f"{file}: several images have the same id, so it is not clear which annotations they have.")
    if unlisted_ids := annotations_by_image.keys() - listed_ids:
        raise DataError(f"{file}: annotations name the image {min(unlisted_ids)}, which is not listed.")
    for image in images:
        image_id = str(image["id"])
        parse = partial(_parse, image, annotations_by_image[image_id], settings)
        subset = str(image.get("set") or "")  # COCO-Text and TextOCR have this key
        yield Entry(f"{file}:image {image_id}", parse, subset)


def _class_of(annotation: _Object, class_names: dict[str, str]) -> str:
    return class_names.get(str(annotation.get("category_id")), "")


def _fields(annotation: _Object) -> _Object:
    """CVAT puts a project's own fields into `attributes`, and COCO Annotator puts them into `metadata`."""
    fields = dict(annotation)
    for key in ("attributes", "metadata"):
        if isinstance(annotation.get(key), dict):
            for name, value in annotation[key].items():
                if fields.get(name) in (None, ""):
                    fields[name] = value
    return fields


def _text_fields(given: Input, file: Path, annotations: list[_Object]) -> list[str]:
    all_fields = {_CLASS_FIELD}
    free_fields: set[str] = set()
    for annotation in annotations:
        fields = _fields(annotation)
        all_fields.update(fields)
        free_fields.update(name for name, value in fields.items() if value and isinstance(value, str))
    free_fields.update(filter(is_text_name, all_fields))
    free_fields -= _FIELDS_WITHOUT_TEXT
    has_only_indices = _ABCNET_FIELD in all_fields and not any(map(is_text_name, free_fields))
    text_column = given.text_column
    if text_column is None and has_only_indices:
        text_column = _ABCNET_FIELD
    if text_column == _ABCNET_FIELD and _ABCNET_FIELD not in free_fields:
        _check_abcnet_dictionary(file, annotations)
    return choose_text_fields(file, text_column, free_fields, all_fields)


def _check_abcnet_dictionary(file: Path, annotations: list[_Object]) -> None:
    """The file does not name its dictionary. But the padding is the highest index, and so tells the size."""
    highest = max((max(annotation.get(_ABCNET_FIELD) or [0]) for annotation in annotations), default=0)
    if highest != _ABCNET_PADDING:
        raise DataError(
            f"{file}: the texts are indices up to {highest}, into a dictionary that the file does not have. "
            f"Only ABCNet's English dictionary is known, whose padding is {_ABCNET_PADDING}. "
            f"To convert only the outlines, add --text-column {NO_FIELD}."
        )


def _abcnet_text(indices: list[int]) -> str | None:
    characters = [index for index in indices if index != _ABCNET_PADDING]
    may_be_cut_off = len(characters) == len(indices)
    if may_be_cut_off or not all(0 <= index < _ABCNET_UNKNOWN for index in characters):
        return None
    return "".join(chr(ord(" ") + int(index)) for index in characters)


def _parse(image: _Object, annotations: list[_Object], settings: _Settings) -> Annotation:
    regions = []
    other_classes = []
    for annotation in annotations:
        class_name = _class_of(annotation, settings.class_names)
        if class_name in settings.other_classes and not _is_ignored(annotation, class_name, settings):
            other_classes.append(class_name)
        else:
            regions += _regions(annotation, class_name, settings)
    name = image["file_name"].replace("\\", "/")
    size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
    other_names = _names_in_textocr(name, settings)
    folders = _folders(settings.file)
    return Annotation(name, regions, folders, size, other_names=other_names, other_classes=tuple(other_classes))


def _names_in_textocr(name: str, settings: _Settings) -> tuple[str, ...]:
    """TextOCR has `train/NAME.jpg` for a file in train_images/ or train_val_images/."""
    path = PurePosixPath(name)
    if settings.has_dicts and path.parent.name:
        return (f"{path.parent}_images/{path.name}", f"train_val_images/{path.name}")
    return ()


def _folders(file: Path) -> tuple[Path, ...]:
    folder = file.absolute().parent
    if folder.name != "annotations":
        return (folder, folder / "images")
    # The images of annotations/instances_PART.json are in images/PART/ for CVAT, and in PART/ for COCO itself.
    part = file.stem.partition("_")[2]
    images = folder.parent / "images"
    return (folder, images / part, folder.parent / part, images, folder.parent)


def _is_ignored(annotation: _Object, class_name: str, settings: _Settings) -> bool:
    is_textocr = settings.has_dicts and "legibility" not in annotation
    if is_textocr and annotation.get("utf8_string") == _TEXTOCR_ILLEGIBLE:
        return True
    return is_yes(annotation.get("iscrowd")) or has_ignore_flag(_fields(annotation)) or is_ignore_class(class_name)


def _regions(annotation: _Object, class_name: str, settings: _Settings) -> list[Region]:
    fields = {_CLASS_FIELD: class_name, **_fields(annotation)}
    if _ABCNET_FIELD in settings.text_fields and isinstance(fields.get(_ABCNET_FIELD), list):
        fields[_ABCNET_FIELD] = _abcnet_text(fields[_ABCNET_FIELD])
    text = text_in(fields, settings.text_fields)
    is_ignored = _is_ignored(annotation, class_name, settings)
    outlines = outlines_of(annotation)
    if len(outlines) > 1:  # the file does not say which part shows which characters
        text = None
    return [Region(outline, text, is_ignored) for outline in outlines]


FORMAT = Format("coco", "COCO", _recognizes, _entries)
