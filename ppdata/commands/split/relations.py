"""Finding the lines of a label file that must stay in one part."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from tqdm import tqdm

from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.split.names import lines_related_by_name, origin_of
from ppdata.sources.image_list import ImageList
from ppdata.sources.storage.images import read_file

_NAMED_PATTERNS = {
    "folder": r"^(.*)/|^",  # a/b/1.png gives a/b, and all paths without a folder are one group
    "page": r"^(.*?)(?:_crop\d+|[_-]\d+)?(?:_aug\d+)?(?:\.\w+)?$",  # scan_3.png and scan_crop4_aug1.png give scan
}


def find_relations(
    file: ImageList, group_by: str | None = None, ignored_suffixes: str | None = None
) -> dict[int, list[int]]:
    """For each line that is related to earlier lines, the indices of some of those. The others follow through them."""
    images = _images_of_lines(file)
    searches = []
    if group_by:
        searches.append(_lines_with_equal_keys(_keys_from_pattern(file, group_by)))
    if ignored_suffixes != "all":
        origins = [(index, origin_of(path, joins_crops=ignored_suffixes != "crop")) for index, path in images]
        searches.append(lines_related_by_name(origins))
    searches.append(_lines_with_equal_keys(_keys_from_content(images)))
    relations = defaultdict(list)
    for index, earlier in chain.from_iterable(searches):
        if earlier != index:
            relations[index].append(earlier)
    return dict(relations)


def _images_of_lines(file: ImageList) -> list[tuple[int, str]]:
    """Pairs of a line's index and the path of an image."""
    images: list[tuple[int, str]] = []
    for index in range(len(file)):
        with suppress(BadSample):  # a malformed line is kept, so that `check` can report it
            images += [(index, path) for path in file.image_paths(index)]
    return images


def _lines_with_equal_keys(keys: Iterable[tuple[int, Hashable]]) -> Iterator[tuple[int, int]]:
    first_lines: dict[Hashable, int] = {}
    for index, key in keys:
        yield index, first_lines.setdefault(key, index)


def _keys_from_pattern(file: ImageList, group_by: str) -> Iterator[tuple[int, Hashable]]:
    try:
        pattern = re.compile(_NAMED_PATTERNS.get(group_by, group_by))
    except re.error as error:
        raise ConfigError(f"--group-by {group_by!r}: expected folder, page or a regular expression: {error}") from None
    for index in range(len(file)):
        try:
            path = file.listed_name(index).replace("\\", "/")
        except BadSample:
            continue
        match = pattern.search(path)
        if match is None:
            raise ConfigError(f"{file.locate(index)}: --group-by {group_by!r} does not match {path!r}.")
        # If the pattern has parentheses, only the text inside them counts.
        yield index, match.groups() or match[0]


def _keys_from_content(images: list[tuple[int, str]]) -> Iterator[tuple[int, Hashable]]:
    """Files with the same bytes get the same key. A file is read only if another one has its size."""
    size_by_path = {path: _size_of(path) for _, path in images}
    file_count_by_size = Counter(size_by_path.values())
    key_by_path: dict[str, Hashable] = {}
    unread_paths = []
    for path, size in tqdm(size_by_path.items(), desc="Comparing images", leave=False, disable=None):
        key_by_path[path] = os.path.normpath(path)
        if size == 0:
            unread_paths.append(path)
        elif file_count_by_size[size] > 1:
            try:
                key_by_path[path] = hashlib.sha256(read_file(path)).digest()
            except (OSError, BadSample):
                unread_paths.append(path)
    if unread_paths:
        DEFAULT_LOGGER.warning(
            f"{len(unread_paths)} of {len(size_by_path)} images are not readable files here, such as "
            f"{unread_paths[0]!r:.200}. Only their names were compared, so identical images may be in several parts. "
            "If they are in another folder, give it with --data-dir."
        )
    return ((index, key_by_path[path]) for index, path in images)


def _size_of(path: str) -> int:
    """This is 0 for a missing file and for a URL."""
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0
