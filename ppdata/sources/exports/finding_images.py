"""Finding the file of each image that an export names."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ppdata.base.errors import BadSample
from ppdata.base.urls import is_url
from ppdata.sources.storage.images import ImageStore
from ppdata.sources.storage.path_repair import NearImages, are_same, files_called
from ppdata.sources.storage.tree import IMAGE_SUFFIXES


class Wanted(NamedTuple):
    """What an annotation tells about the place of its image."""

    names: tuple[str, ...]
    folders: tuple[Path, ...]
    has_own_copy: bool


class ImageFinder:
    """Looks first where the export says, and then next door. It never chooses between two different files.

    First `add` every image, then call `look_next_door`, and then ask for each `path_of`. It keeps nothing of an image
    that is in its place, since an export may have millions.
    """

    def __init__(self, export: Path, data_dir: Path | None, strip_prefix: str) -> None:
        self.notices: list[str] = []
        self._data_dir = data_dir
        self._strip_prefix = strip_prefix
        self._export = export
        self._stores: dict[Path, ImageStore] = {}
        self._folders_in_use: set[str] = set()
        self._missing: dict[int, Wanted] = {}  # by the image's index
        self._found_next_door: dict[int, list[str]] = {}  # the files that fit, by the image's index

    def add(self, index: int, image: Wanted) -> None:
        if files := self._files_as_stated(image):
            self._folders_in_use.add(os.path.dirname(files[0]))
        elif not image.has_own_copy:
            self._missing[index] = image

    def look_next_door(self) -> None:
        if not self._missing:
            return
        self._found_next_door = self._match_missing_images()
        used = [index for index, files in self._found_next_door.items() if are_same(files)]
        if used:
            self.notices.append(
                f"{len(used)} images are not where {self._export} says, but were found nearby. "
                f"For example, {self._missing[used[0]].names[0]!r} is {self._found_next_door[used[0]][0]}."
            )
        self._missing = {}

    def path_of(self, index: int, image: Wanted) -> str:
        """The path is empty if only the annotation holds the image. This raises `BadSample` if no one file fits."""
        files = self._found_next_door.get(index) or self._files_as_stated(image)
        if not are_same(files):
            fix = "Set --data-dir to the right folder, or remove the wrong file."
            raise BadSample("several images of one name", f"{image.names[0]!r} may be {' or '.join(files[:3])}", fix)
        if files:
            return files[0]
        if image.has_own_copy:
            return ""
        path = self._stated_paths(image)[0]
        if is_url(path):
            return path
        if not path.lower().endswith(IMAGE_SUFFIXES):
            path += ", with any image's suffix"
        raise BadSample("missing image", path, "Set --data-dir to the folder with the images.")

    def _stated_paths(self, image: Wanted) -> list[str]:
        folders = (self._data_dir,) if self._data_dir else image.folders or (self._export.parent,)
        for folder in folders:
            if folder not in self._stores:
                self._stores[folder] = ImageStore(folder, self._strip_prefix)
        return [self._stores[folder].path_of(name) for name in image.names for folder in folders]

    def _files_as_stated(self, image: Wanted) -> list[str]:
        for path in self._stated_paths(image):
            if files := files_called(path):
                return files
        return []

    def _match_missing_images(self) -> dict[int, list[str]]:
        near_images = NearImages(self._export, self._data_dir, is_inside_data_dir=self._data_dir is not None)
        folders_in_use = set(map(os.path.abspath, self._folders_in_use))
        repaired = {}
        claims = defaultdict(set)  # for each file, the stated paths that would lead to it
        for index, image in self._missing.items():
            stated_paths = self._stated_paths(image)
            # If an image's neighbors are in their place, it is simply missing. A file of its name is another image.
            if any(os.path.dirname(os.path.abspath(path)) in folders_in_use for path in stated_paths):
                continue
            for name in image.names:
                matches = near_images.matches(name, () if self._data_dir else image.folders)
                matches = [file for file in matches if os.path.dirname(file) not in folders_in_use]
                if matches:
                    repaired[index] = matches
                    claims[matches[0]].add(stated_paths[0])
                    break
        # A file that two different images would take belongs to at most one of them, so neither gets it.
        return {index: matches for index, matches in repaired.items() if len(claims[matches[0]]) == 1}
