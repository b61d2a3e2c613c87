"""PPOCRLabel keeps these files in the folder of the images:

Label.txt       the pages that a person has checked, in PaddleOCR's form
Cache.cach      what the model found, in the same form. A person's corrections are not in it.
fileState.txt   the images that a person has checked
rec_gt.txt      the texts of the crops in crop_img/
"""

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

from ppdata.base.text_files import utf8_chunks
from ppdata.sources.exports.input import Format, Input
from ppdata.sources.exports.records import Annotation, Entry, LeftOut, Region
from ppdata.sources.exports.text_fields import is_yes

_LABELS = "Label.txt"
_CACHE = "Cache.cach"
_STATES = "fileState.txt"
# The tool writes these for a new box, for a box that its model cannot read, and for a locked box.
PLACEHOLDERS = ("TEMPORARY", "待识别", "NULL", "无法识别", "锁定框：待检测")
_KEYS_OF_REGION = ("transcription", "points", "difficult")

_PAGE_LABEL = re.compile(r'(?:[\t ]"?|[,;]")\[\s*[{\]]')  # with the character that ends the image's name
_ANY_PLACEHOLDER = "|".join(PLACEHOLDERS)
_MARK_IN_PAGES = re.compile(rf'"difficult": ?true|"transcription": ?"(?:{_ANY_PLACEHOLDER})"'.encode())
_MARK_IN_WORDS = re.compile(rf"_crop_\d+\.jpg\t(?:{_ANY_PLACEHOLDER})$".encode(), re.MULTILINE)
_LONGEST_MARK = 100  # in bytes


def _recognizes(given: Input) -> bool:
    """A file of another name is PaddleOCR's plain label file, unless it has a mark that changes the result."""
    if given.path.is_dir() or given.path.name in (_LABELS, _CACHE, _STATES):
        return any(_is_from_the_tool(given, file) for file in _label_files(given))
    lines = given.first_lines(given.path)
    if not lines or lines[0].startswith(("{", "[{")):
        return False
    if _PAGE_LABEL.search(lines[0]):
        has_the_tools_key = any('"difficult"' in line for line in lines)
        return has_the_tools_key and _has_mark(given, _MARK_IN_PAGES)
    return "crop_img" in lines[0] and _has_mark(given, _MARK_IN_WORDS)


def _is_from_the_tool(given: Input, file: Path) -> bool:
    lines = given.first_lines(file)
    if not lines:
        return file.with_name(_CACHE).is_file()
    return any(_PAGE_LABEL.search(line) and '"points"' in line for line in lines)


def _has_mark(given: Input, mark: re.Pattern[bytes]) -> bool:
    end_of_last_chunk = b""
    for chunk in utf8_chunks(given.path, given.encoding):
        if mark.search(end_of_last_chunk + chunk):
            return True
        end_of_last_chunk = chunk[-_LONGEST_MARK:]
    return False


def _label_files(given: Input) -> list[Path]:
    if given.path.is_dir():
        return [file for file in given.files if file.name == _LABELS]
    if given.path.name == _STATES:
        return [given.path.with_name(_LABELS)]
    return [given.path]


def _entries(given: Input) -> Iterator[Entry]:
    for file in _label_files(given):
        lines = _numbered_lines(given, file)
        has_pages = any('"points"' in line for line in lines.values())
        if has_pages or file.name == _LABELS:
            yield from _pages(given, file, lines)
        else:
            for number, line in lines.items():
                yield Entry(f"{file}:{number}", partial(_parse_word, file, line))


def _numbered_lines(given: Input, file: Path) -> dict[int, str]:
    lines = given.text(file).split("\n")
    return {number: line for number, line in enumerate(lines, start=1) if line.strip()}


def _split_page(line: str) -> tuple[str, str]:
    """Give the image's name and its label."""
    match = _PAGE_LABEL.search(line)
    end_of_name = match.start() if match else len(line.partition("\t")[0])
    return line[:end_of_name].strip(' \t"').replace("\\", "/"), line[end_of_name + 1 :]


def _pages(given: Input, file: Path, lines: dict[int, str]) -> Iterator[Entry]:
    pages = {number: _split_page(line) for number, line in lines.items()}
    last_line_of_image = {name: number for number, (name, _) in pages.items()}
    has_one_prefix = len({PurePosixPath(name).parent for name in last_line_of_image}) == 1
    is_from_one_folder = has_one_prefix and file.name in (_LABELS, _CACHE)
    subset = given.subset_of(file)
    for number, (name, label) in pages.items():
        location = f"{file}:{number}"
        if number == last_line_of_image[name]:
            yield Entry(location, partial(_parse_page, file, name, label, is_from_one_folder), subset)
        else:  # the tool itself also uses only the last line
            yield Entry(location, partial(_leave_out, "a later line has the same image"), subset)
    if file.name == _LABELS:
        yield from _images_without_label(given, file, {PurePosixPath(name).name for name in last_line_of_image})


def _images_without_label(given: Input, file: Path, labeled_images: set[str]) -> Iterator[Entry]:
    """These are counted, so that users see why they have fewer pages than they had in the tool."""
    seen = set(labeled_images)
    for other_name, reason in (_STATES, "checked, but without a box"), (_CACHE, "not yet checked in PPOCRLabel"):
        other_file = file.with_name(other_name)
        if not other_file.is_file():
            continue
        for number, line in _numbered_lines(given, other_file).items():
            image = PurePosixPath(_split_page(line)[0]).name
            if image not in seen:
                seen.add(image)
                yield Entry(f"{other_file}:{number}", partial(_leave_out, reason), given.subset_of(file))


def _leave_out(reason: str) -> NoReturn:
    raise LeftOut(reason)


def _parse_page(file: Path, name: str, label: str, is_from_one_folder: bool) -> Annotation:
    label = label.strip()
    if not label:
        raise ValueError("the line has no label after the image's name")
    if label.startswith('"[') and label.endswith(']"'):  # a spreadsheet has saved the file
        label = label[1:-1].replace('""', '"')
    regions = [_region(box) for box in json.loads(label)]
    folder = Path(os.path.abspath(file)).parent
    if "/" not in name:
        return Annotation(name, regions, (folder,))
    # The tool starts each name with the folder that it was in. If that folder was renamed or copied, another folder
    # may have the old name now. So an image beside the label file comes first.
    file_name = PurePosixPath(name).name
    if is_from_one_folder and os.path.isfile(folder / file_name):
        return Annotation(f"{folder.name}/{file_name}", regions, (folder.parent, folder), other_names=(name,))
    return Annotation(name, regions, (folder, folder.parent))


def _region(box: dict[str, Any]) -> Region:
    text = box["transcription"]
    if not isinstance(text, str | None):
        raise ValueError(f"the transcription {text!r:.80} is not a text")
    if not text or text in PLACEHOLDERS:
        text = None
    other_keys = {key: value for key, value in box.items() if key not in _KEYS_OF_REGION}
    return Region(box["points"], text, is_yes(box.get("difficult")), other_keys or None)


def _parse_word(file: Path, line: str) -> Annotation:
    name, tab, text = line.partition("\t")
    if not tab:
        raise ValueError("the line has no tab after the image's name")
    if not text.strip() or text in PLACEHOLDERS:
        raise LeftOut("nobody typed a text")
    return Annotation(name, text, (file.parent,))


FORMAT = Format("ppocrlabel", "PPOCRLabel", _recognizes, _entries)
