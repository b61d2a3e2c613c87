"""Finding the file of each image that an export names."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ppdata.base.errors import BadSample
from ppdata.sources.storage.images import ImageStore, is_url
from ppdata.sources.storage.path_repair import NearImages, are_same, files_called
from ppdata.sources.storage.tree import IMAGE_SUFFIXES


class Wanted(NamedTuple):
    """What an annotation tells about the place of its image."""

    names: tuple[str, ...]
    folders: tuple[Path, ...]
    has_own_copy: bool


class ImageFinder:
    """Looks first where the export says, and then next door. It never chooses between two different files."""

    def __init__(self, export: Path, data_dir: Path | None, strip_prefix: str) -> None:
        self.notices: list[str] = []
        self._data_dir = data_dir
        self._strip_prefix = strip_prefix
        self._export = export
        self._stores: dict[Path, ImageStore] = {}

    def find_all(self, images: Sequence[Wanted]) -> list[str | BadSample]:
        """For each image, give its path or its problem. An image that only the annotation holds gets an empty path."""
        files = [self._files_as_stated(image) for image in images]
        repaired = self._repair(images, files)
        for index, matches in repaired.items():
            files[index] = matches
        results = [self._choose(image, its_files) for image, its_files in zip(images, files, strict=True)]
        used = [index for index in repaired if isinstance(results[index], str)]
        if used:
            self.notices.append(
                f"{len(used)} images are not where {self._export} says, but were found nearby. "
                f"For example, {images[used[0]].names[0]!r} is {results[used[0]]}."
            )
        return results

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

    def _repair(self, images: Sequence[Wanted], files: list[list[str]]) -> dict[int, list[str]]:
        """Give the nearby files for the images that were not found, by their indices."""
        missing = [index for index, image in enumerate(images) if not files[index] and not image.has_own_copy]
        if not missing:
            return {}
        near_images = NearImages(self._export, self._data_dir, is_inside_data_dir=self._data_dir is not None)
        folders_in_use = {os.path.dirname(os.path.abspath(its_files[0])) for its_files in files if its_files}
        repaired = {}
        claims = defaultdict(set)  # for each file, the stated paths that would lead to it
        for index in missing:
            image = images[index]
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
        return {index: matches for index, matches in repaired.items() if len(claims[matches[0]]) == 1}

    def _choose(self, image: Wanted, files: list[str]) -> str | BadSample:
        if not are_same(files):
            fix = "Set --data-dir to the right folder, or remove the wrong file."
            return BadSample("several images of one name", f"{image.names[0]!r} may be {' or '.join(files[:3])}", fix)
        if files:
            return files[0]
        if image.has_own_copy:
            return ""
        path = self._stated_paths(image)[0]
        if is_url(path):
            return path
        if not path.lower().endswith(IMAGE_SUFFIXES):
            path += ", with any image's suffix"
        return BadSample("missing image", path, "Set --data-dir to the folder with the images.")
