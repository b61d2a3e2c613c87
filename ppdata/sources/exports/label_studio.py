"""Label Studio's exports: JSON, JSON-MIN, CSV and TSV. A task has regions with texts, or one text for its image."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from ppdata.base.errors import BadSample, DataError
from ppdata.base.limits import MAX_LINE_BYTES
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.label_studio_images import annotation_at, keys_of_images, urls_of_images
from ppdata.sources.exports.label_studio_results import (
    NOTE_FIELD,
    Fields,
    Object,
    Work,
    is_list_of_shapes,
    work_in_results,
    work_in_row,
)
from ppdata.sources.exports.label_studio_shapes import relative_outline, stated_size
from ppdata.sources.exports.records import Annotation, Entry, LeftOut, Region
from ppdata.sources.exports.text_fields import (
    NO_FIELD,
    choose_text_fields,
    is_ignore_class,
    text_in,
    unclear_text_field,
)
from ppdata.sources.exports.tool_files import only_export, starts_of_files

_FIELD_IN_TEMPLATE = "transcription"
_TABLE_ENDINGS = (".csv", ".tsv")
_ENDINGS = (".json", *_TABLE_ENDINGS)
_LIST_OF_TASK = re.compile(r'"(?:annotations|completions|predictions)"\s*:\s*\[')
_KEY_OF_TASK = re.compile(r'"(?:from_name|was_cancelled|total_annotations|file_upload)"\s*:')
_KEY_OF_ROW = re.compile(r'"(?:annotation_id|original_width)"\s*:')
_DELIMITER = re.compile(r"[,;\t]")
_COLUMNS_IN_HEADER = {"annotation_id", "annotator"}
_COLUMNS_OF_SERVER = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_ERRORS_OF_MALFORMED_TASK = (LookupError, TypeError, AttributeError, BadSample)


class _Task(NamedTuple):
    id: str
    data: Object
    annotations: list[Object]  # each is an annotation of the full form, or a row of the flat form
    is_flat: bool
    has_predictions: bool = False


def _fits(start: str) -> bool:
    if not start.startswith(("[", "{")):
        return any(_is_header(line) for line in start.split("\n")[:2])
    is_full = _LIST_OF_TASK.search(start) and _KEY_OF_TASK.search(start)
    return bool(is_full or (start.startswith("[") and _KEY_OF_ROW.search(start)))


def _is_header(line: str) -> bool:
    return _COLUMNS_IN_HEADER.issubset(cell.strip('" ') for cell in _DELIMITER.split(line))


def _recognizes(given: Input) -> bool:
    return any(map(_fits, starts_of_files(given, *_ENDINGS)))


def _entries(given: Input) -> Iterator[Entry]:
    file = only_export(given, "Label Studio", _fits, *_ENDINGS)
    tasks = _read_tasks(given, file)
    text_fields = _text_fields(given, file, tasks)
    for task in tasks:
        page_count = 1
        with suppress(*_ERRORS_OF_MALFORMED_TASK):  # `_parse` reports it
            page_count = len(urls_of_images(task.data))
        for page in range(page_count):
            location = f"{file}:task {task.id}"
            if page_count > 1:
                location += f", page {page + 1}"
            yield Entry(location, partial(_parse, task, page, text_fields, file.parent))


def _read_tasks(given: Input, file: Path) -> list[_Task]:
    is_table = file.suffix.lower() in _TABLE_ENDINGS
    content = _read_table(given, file) if is_table else given.json(file)
    items = [content] if isinstance(content, dict) else content
    tasks = []
    rows_by_task = defaultdict(list)  # the flat form has one row for each annotation
    for number, item in enumerate(items, start=1):
        task_id = str(item.get("id", f"number {number}"))
        if isinstance(item.get("data"), dict):
            annotations = item.get("annotations") or item.get("completions") or []
            tasks.append(_Task(task_id, item["data"], annotations, False, bool(item.get("predictions"))))
        else:
            images = repr([item[key] for key in keys_of_images(item)])
            rows_by_task[task_id, images].append(item)
    for (task_id, _), rows in rows_by_task.items():
        annotated_rows = [row for row in rows if row.get("annotation_id", True)]
        tasks.append(_Task(task_id, rows[0], annotated_rows, is_flat=True))
    return tasks


def _read_table(given: Input, file: Path) -> list[Object]:
    text = given.text(file).lstrip()
    if text.startswith("sep="):  # a hint for Excel
        text = text.partition("\n")[2]
    header = text.partition("\n")[0]
    if not _is_header(header):
        raise DataError(f"{file}: the first line has no column annotation_id, so this is not Label Studio's export.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    reader = csv.DictReader(StringIO(text), delimiter=_DELIMITER.findall(header)[0], strict=True)
    rows = []
    try:
        for row in reader:
            if not any(str(cell or "").strip() for cell in row.values()):
                continue
            if None in row or None in row.values():
                raise csv.Error("this row does not have one cell for each column")
            rows.append({name: _value_of_cell(cell) for name, cell in row.items()})
    except csv.Error as error:
        raise DataError(f"{file}:{reader.line_num}: {error}.") from None
    return rows


def _value_of_cell(cell: str) -> object:
    """A cell has a text, or JSON for regions and for several texts. A text such as `[1]` must stay a text."""
    if not cell.lstrip().startswith(('[{"', '["', '{"text"', '{"choices"')):
        return cell
    try:
        return json.loads(cell)
    except ValueError:
        raise csv.Error(f"the cell {cell!r:.60} is not valid JSON. A spreadsheet may have cut it off") from None


def _text_fields(given: Input, file: Path, tasks: list[_Task]) -> list[str]:
    free_fields = set()
    all_fields = set()
    for task in tasks:
        with suppress(*_ERRORS_OF_MALFORMED_TASK):  # `_parse` reports it
            for annotation in task.annotations:
                for name, is_free in _fields_of_row(annotation) if task.is_flat else _fields_of_results(annotation):
                    all_fields.add(name)
                    if is_free:
                        free_fields.add(name)
    # The flat form does not tell a person's answers from the task's input, which may have a model's guess as `text`.
    may_be_input = len(free_fields) > 1 and any(task.is_flat for task in tasks)
    if may_be_input and given.text_column is None:
        if _FIELD_IN_TEMPLATE not in free_fields:
            raise unclear_text_field(file, free_fields)
        return [_FIELD_IN_TEMPLATE]
    return choose_text_fields(file, given.text_column, free_fields, all_fields)


def _fields_of_results(annotation: Object) -> Iterator[tuple[str, bool]]:
    """Yield the name of each field, and whether somebody may have typed a text into it."""
    for result in annotation["result"]:
        if "from_name" in result:
            yield result["from_name"], "text" in result["value"]
        if (result.get("meta") or {}).get("text"):
            yield NOTE_FIELD, True


def _fields_of_row(row: Object) -> Iterator[tuple[str, bool]]:
    for name in row.keys() - _COLUMNS_OF_SERVER - set(keys_of_images(row)):
        value = row[name]
        if is_list_of_shapes(value):
            yield name, any("text" in shape for shape in value)
        else:
            yield name, bool(value) and isinstance(value, str | list)


def _parse(task: _Task, page: int, text_fields: list[str], folder: Path) -> Annotation:
    urls = urls_of_images(task.data)
    if task.is_flat and len(urls) > 1:
        raise BadSample("pages cannot be told apart", fix="Export the project as JSON, and not as JSON-MIN or CSV.")
    works = [_work(task, annotation, page, text_fields) for annotation in _annotations_to_use(task)]
    labels = [_label(work, text_fields) for work in works]
    if any(_texts_of(label) != _texts_of(labels[0]) for label in labels):
        fix = "Mark the right annotation as ground truth, or delete the others. Then export the project as JSON."
        raise BadSample("annotators disagree", f"{len(labels)} annotations have different texts", fix)
    if not labels[0]:
        raise LeftOut("its annotation is empty")
    sizes = [size for shape, _ in works[0].regions if (size := stated_size(shape))]
    annotation = annotation_at(urls[page], labels[0], folder, f"task_{task.id}_{page + 1}")
    return annotation._replace(stated_size=sizes[0] if sizes else None, has_relative_points=True)


def _annotations_to_use(task: _Task) -> list[Object]:
    """Give the newest annotation first."""
    if not task.annotations:
        raise LeftOut("it has only a model's prediction" if task.has_predictions else "nobody has labeled it")
    submitted = [each for each in task.annotations if not each.get("was_cancelled") and not each.get("skipped")]
    if not submitted:
        raise LeftOut("the annotator skipped it")
    ground_truths = [each for each in submitted if each.get("ground_truth")]
    return sorted(ground_truths or submitted, key=lambda each: str(each.get("updated_at") or ""), reverse=True)


def _work(task: _Task, annotation: Object, page: int, text_fields: list[str]) -> Work:
    if task.is_flat:
        return work_in_row(annotation, text_fields)
    return work_in_results([result for result in annotation["result"] if (result.get("item_index") or 0) == page])


def _label(work: Work, text_fields: list[str]) -> str | list[Region]:
    """The result is empty if the annotation has neither a region nor a text."""
    if _has_ignore_choice(work.fields, text_fields):
        raise LeftOut("the image is marked as ignored")
    text_of_image = text_in(work.fields, text_fields)
    if not work.regions:
        return text_of_image or ""
    regions = []
    for shape, fields in work.regions:
        is_ignored = _has_ignore_choice(fields, text_fields)
        regions.append(Region(relative_outline(shape), text_in(fields, text_fields), is_ignored))
    if text_of_image and all(region.text is None for region in regions):
        fix = f'Set perRegion="true" on the TextArea. To convert only the regions, add --text-column {NO_FIELD}.'
        raise BadSample("text without a region", f"{text_of_image!r:.80} is about the whole image", fix)
    return regions


def _has_ignore_choice(fields: Fields, text_fields: list[str]) -> bool:
    """Whether a class or a choice such as `Illegible` was picked."""
    return any(is_ignore_class(value) for name, values in fields.items() if name not in text_fields for value in values)


def _texts_of(label: str | list[Region]) -> Counter[str | None]:
    if isinstance(label, str):
        return Counter([label])
    return Counter(region.text for region in label)


FORMAT = Format("label-studio", "Label Studio", _recognizes, _entries)
