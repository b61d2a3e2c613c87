"""One person's work on one task in Label Studio, from the full form of an export or from its flat form.

The full form is JSON. The flat form is JSON-MIN, CSV and TSV.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from ppdata.base.errors import BadSample
from ppdata.sources.exports.drawn_shapes import unusable_shape
from ppdata.sources.exports.label_studio_shapes import KEYS_OF_PLACE, Shape, has_place

Object = dict[str, Any]
Fields = dict[str, list[object]]  # for the name of each control, what was typed or chosen in it

NOTE_FIELD = "meta"  # the note that every region can have
_TYPES_OF_SHAPE = ("rectangle", "polygon", "ellipse", "brush", "keypoint", "magicwand")
_TYPES_WITHOUT_SHAPE = ("textarea", "choices", "taxonomy", "number", "rating", "datetime", "relation", "")
_KEYS_OF_CLASSES = ("choices", "labels", *(f"{shape}labels" for shape in _TYPES_OF_SHAPE))


class Work(NamedTuple):
    """What one annotation says about one image."""

    regions: list[tuple[Shape, Fields]]
    fields: Fields  # those that are about the whole image


def _content_of(value: Object) -> list[object]:
    content = value.get("text", value.get("number"))
    if content is None:
        return [name for key in _KEYS_OF_CLASSES for name in value.get(key) or []]
    return content if isinstance(content, list) else [content]


def work_in_results(results: list[Object]) -> Work:
    """The full form has one result for each control. The results of one region have the same id."""
    results_by_id = defaultdict(list)
    for number, result in enumerate(results):
        kind = result["type"].lower().removesuffix("labels")
        if kind not in _TYPES_OF_SHAPE + _TYPES_WITHOUT_SHAPE:
            raise unusable_shape(result["type"])
        if kind != "relation":
            results_by_id[result.get("id") or number].append(result)
    work = Work([], {})
    for its_results in results_by_id.values():
        fields: Fields = {}
        for result in its_results:
            fields.setdefault(result["from_name"], []).extend(_content_of(result["value"]))
            if note := (result.get("meta") or {}).get("text"):
                fields[NOTE_FIELD] = note
        shapes = [result | result["value"] for result in its_results if has_place(result["value"])]
        if not shapes:
            for name, content in fields.items():
                work.fields.setdefault(name, []).extend(content)
            continue
        if len({_place_of(shape) for shape in shapes}) > 1:
            raise ValueError(f"several regions have the id {its_results[0]['id']!r}")
        work.regions.append((shapes[0], fields))
    return work


def work_in_row(row: Object, text_fields: list[str]) -> Work:
    """The flat form has a list for each control, and no ids. So a text is known only by its position in its list."""
    lists_of_shapes = {name: value for name, value in row.items() if is_list_of_shapes(value)}
    regions: dict[str, tuple[Shape, Fields]] = {}
    # The longest list comes first, because only a list with every region gives their order.
    for name, shapes in sorted(lists_of_shapes.items(), key=lambda item: -len(item[1])):
        for shape in shapes:
            _, fields = regions.setdefault(_place_of(shape), (shape, {}))
            fields[name] = _content_of(shape)
    work = Work(list(regions.values()), {})
    is_order_known = any(len(shapes) == len(regions) for shapes in lists_of_shapes.values())
    for name, value in row.items():
        if name in lists_of_shapes or value in (None, "", []):
            continue
        items = value if isinstance(value, list) else [value]
        contents = [_content_of(item) if isinstance(item, dict) else [item] for item in items]
        if regions and is_order_known and len(items) == len(regions):
            for (_, fields), content in zip(work.regions, contents, strict=True):
                fields[name] = content
        elif regions and name in text_fields:
            raise BadSample(
                "texts cannot be matched to regions",
                f"there are {len(items)} texts and {len(regions)} regions, and nothing says which belong together",
                "Export the project as JSON, and not as JSON-MIN or CSV.",
            )
        else:
            work.fields[name] = [each for content in contents for each in content]
    return work


def is_list_of_shapes(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(has_place, value))


def _place_of(shape: Shape) -> str:
    """This is the same for each mention of one region."""
    return repr([shape.get(key) or 0 for key in KEYS_OF_PLACE])
