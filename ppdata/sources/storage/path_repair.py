"""Finding images that are not where a label file says, but plainly next door.

PPOCRLabel, for example, writes `scans/1.jpg` into a file that is itself in `scans`. And a label file from another
machine may say `C:\\data\\scans\\1.jpg`.
"""

import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ppdata.base.urls import is_url
from ppdata.sources.storage.images import ImageStore, is_list_of_names
from ppdata.sources.storage.tree import IMAGE_SUFFIXES, walk

_MAX_DEPTH = 3  # of the subfolders that count as next door
_MAX_FOLDERS_WITHOUT_IMAGES = 5_000  # a label file may lie in a home folder, with all kinds of things below it
_MAX_NAMES_TO_TRY = 300
_MAX_SETTINGS_TO_TRY = 20
_MAX_NAMESAKES = 20  # a name that more files have does not tell which is meant
_NAME_OF_IMAGE_FOLDER = re.compile(r"image|img|photo|picture|图", re.IGNORECASE)
# PaddleOCR's manual puts all parts into a folder called train_data, so that name says nothing.
_NAME_OF_PART = re.compile(r"(?<![a-z])(?:(train)(?:ing)?(?!_data)|e?(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])")


class Repair(NamedTuple):
    """The settings of a dataset with which its images are found."""

    data_dir: Path
    strip_prefix: str

    def __str__(self) -> str:
        """The settings as a config has them. In YAML's single quotes, a backslash needs no escape."""
        settings = {"data_dir": self.data_dir.as_posix(), "strip_prefix": self.strip_prefix}
        quoted = {key: "'" + value.replace("'", "''") + "'" for key, value in settings.items() if value}
        return " and ".join(f"{key}: {value}" for key, value in quoted.items())


def find_repairs(
    names: Sequence[str], label_file: Path, data_dir: Path | None = None, strip_prefix: str = ""
) -> list[Repair]:
    """Find the settings under which most of `names` exist. `data_dir` and `strip_prefix` are the present settings.

    The result is empty if the present settings find most images, or if no others do. It has several repairs if they
    are equally good, but lead to different images. Then only the user can choose.
    """
    names = [name for name in evenly_spread(names) if not is_url(name) and not is_list_of_names(name)]
    found_now = _files_found(names, Repair(data_dir or label_file.parent, strip_prefix))
    if 2 * len(found_now) >= len(names):
        return []
    near_images = NearImages(label_file, data_dir)
    votes = Counter(_repair_for(name, file) for name in names for file in near_images.matches(name))
    found_by_repair = {}
    for repair, _ in votes.most_common(_MAX_SETTINGS_TO_TRY):
        found = _files_found(names, repair)
        keeps_what_was_found = all(name in found and are_same([file, found[name]]) for name, file in found_now.items())
        if 2 * len(found) >= len(names) and keeps_what_was_found:
            found_by_repair[repair] = found
    if not found_by_repair:
        return []
    best = max(found_by_repair, key=lambda repair: len(found_by_repair[repair]))
    rivals = [repair for repair, found in found_by_repair.items() if _disagree(found, found_by_repair[best])]
    return [best, *rivals]


def evenly_spread(items: Sequence) -> Sequence:
    """Enough of the items to judge all of them. A caller may use this on a range, to read only some names."""
    return items[:: max(1, len(items) // _MAX_NAMES_TO_TRY)]


def are_same(files: Sequence[str]) -> bool:
    """Whether all the files have the same bytes, so that it does not matter which of them is used."""
    return all(filecmp.cmp(files[0], other, shallow=False) for other in files[1:])


def files_called(path: str) -> list[str]:
    """The file at `path`. If the path has no image's suffix, these are the files that have it with any such suffix."""
    has_suffix = path.lower().endswith(IMAGE_SUFFIXES)
    if os.path.isfile(path):
        return [path]
    if has_suffix:
        return []
    paths = [path + spelling for suffix in IMAGE_SUFFIXES for spelling in (suffix, suffix.upper())]
    return list(filter(os.path.isfile, paths))


class NearImages:
    """The images around a label file or an export. With `is_inside_data_dir`, only those in `data_dir` count."""

    def __init__(self, labels: Path, data_dir: Path | None = None, is_inside_data_dir: bool = False) -> None:
        labels = Path(os.path.abspath(labels))
        folder = labels if labels.is_dir() else labels.parent
        self._folder = folder
        self._is_inside_data_dir = is_inside_data_dir
        self._part = part_named_in(f"{folder.name}/{labels.name}")
        self._roots = [os.path.abspath(data_dir)] if data_dir else []  # the images below these are listed
        self._near_folders: list[Path] = []
        self._far_folders: list[Path] = []  # these count only together with a folder that an image's name has
        if not is_inside_data_dir:
            self._roots += [str(folder), *_image_folders_in(folder.parent)]
            self._near_folders = [folder, folder.parent]
            self._far_folders = [folder.parent.parent, Path.cwd()]

    def matches(self, name: str, own_folders: Sequence[Path] = ()) -> list[str]:
        """The files whose paths share the longest end with `name`. They may also be in `own_folders`."""
        parts = _parts_of(name)
        for length in range(len(parts), 0, -1):
            end = "/".join(parts[-length:])
            folders = [*own_folders, *self._near_folders]
            if length > 1:
                folders += self._far_folders
            files = [file for folder in folders for file in files_called(os.path.abspath(folder / end))]
            listed_files = self._files_by_end.get(end, [])
            if len(listed_files) > _MAX_NAMESAKES:
                return []
            files += listed_files
            files = [file for file in files if not self._is_of_another_part(file, name)]
            if files:
                return list(dict.fromkeys(files))
        return []

    def _is_of_another_part(self, file: str, name: str) -> bool:
        """Many datasets have both train/1.jpg and test/1.jpg. One of them must never stand in for the other."""
        if part := _part_of_image(name):
            return _part_of_image(file) not in ("", part)
        # A folder that holds the label file too says nothing about the image.
        own_path = file
        for shared_folder in (self._folder, self._folder.parent):
            own_path = own_path.removeprefix(os.path.join(shared_folder, ""))
        return bool(self._part) and _part_of_image(own_path) not in ("", self._part)

    @cached_property
    def _files_by_end(self) -> dict[str, list[str]]:
        """The file `/a/b.jpg` is listed under `b.jpg`, `b`, `a/b.jpg` and `a/b`."""
        files_by_end = defaultdict(list)
        files = (file for root in self._roots for file in _images_below(root, self._is_inside_data_dir))
        for file in dict.fromkeys(files):
            parts = _parts_of(file)
            for length in range(1, min(len(parts), _MAX_DEPTH + 2) + 1):
                end = "/".join(parts[-length:])
                files_by_end[end].append(file)
                files_by_end[os.path.splitext(end)[0]].append(file)
        return files_by_end


def _images_below(root: str, is_data_dir: bool) -> Iterator[str]:
    """A folder that the user named is searched whole. In any other, the search ends early."""
    if not os.path.isdir(root):
        return
    folders_without_images = 0
    for folder, subfolders, files in walk(Path(root), skips_unreadable=True):
        is_deepest = not is_data_dir and folder[len(root) :].count(os.sep) >= _MAX_DEPTH
        subfolders[:] = [name for name in subfolders if not is_deepest and not name.startswith(".")]
        paths = [os.path.join(folder, name) for name in sorted(files) if name.lower().endswith(IMAGE_SUFFIXES)]
        yield from filter(os.path.isfile, paths)
        if not paths:
            folders_without_images += 1
        if folders_without_images > _MAX_FOLDERS_WITHOUT_IMAGES and not is_data_dir:
            return


def _image_folders_in(parent: Path) -> list[str]:
    if not os.access(parent, os.R_OK):
        return []
    return [str(parent / name) for name in sorted(os.listdir(parent)) if _NAME_OF_IMAGE_FOLDER.search(name)]


def _parts_of(name: str) -> list[str]:
    """The folders and the file's name, from the last `..` or the drive on."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    for index in reversed(range(len(parts) - 1)):
        if parts[index] == ".." or parts[index].endswith(":"):
            return parts[index + 1 :]
    return parts


def part_named_in(text: str) -> str:
    """This is `train`, `val` or `test`, whichever comes last in the text. It is empty if none does."""
    matches = _NAME_OF_PART.findall(text.lower())
    return "".join(matches[-1]) if matches else ""


def _part_of_image(path: str) -> str:
    return part_named_in("/".join(_parts_of(path)[-3:-1]))


def _repair_for(name: str, file: str) -> Repair:
    """The settings that turn `name` into `file`, and that remove as little of the name as possible."""
    prefix_parts = name.replace("\\", "/").split("/")[:-1]
    data_dir = Path(file).parent
    while prefix_parts and data_dir.name and prefix_parts[-1] == data_dir.name:
        prefix_parts.pop()
        data_dir = data_dir.parent
    return Repair(data_dir, "".join(f"{part}/" for part in prefix_parts))


def _files_found(names: Sequence[str], repair: Repair) -> dict[str, str]:
    images = ImageStore(repair.data_dir, repair.strip_prefix)
    paths = {name: images.path_of(name) for name in names}
    return {name: path for name, path in paths.items() if os.path.isfile(path)}


def _disagree(found: dict[str, str], other_found: dict[str, str]) -> bool:
    return any(not are_same([file, other_found[name]]) for name, file in found.items() if name in other_found)
