"""Telling from images' names which of them were made from the same original."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ppdata.sources.label_delimiters import IMAGE_SUFFIXES

_MAX_NAME_LENGTH = 255  # no common file system allows more
_CROP_WORDS = "crop|cropped|tile|patch"
_COPY_WORDS = (
    "aug|augment|augmented|augmentation|rot|rotate|rotated|rotation|[hv]?flip|flipped|blur|blurred|noise|noisy|"
    "bright|brightness|contrast|gr[ae]y|invert|inverted|shear|sheared|skew|warp|warped|distort|distorted|perspective|"
    "elastic|zoom|scaled|resized|jitter|erode|dilate|orig|original|copy|副本"
)


def _suffix_pattern(words: str) -> re.Pattern[str]:
    """One of the words with up to 4 numbers, as in `_crop3` and `_tile_0_512`. `convert` may add `~2` to a name."""
    return re.compile(rf"(?P<rest>.+?)[_. -]{{1,3}}(?:{words})\d*(?:[_.-]-?\d+){{0,4}}(?:~\d+| \(\d+\))?", re.I)


_FILE_EXTENSION = re.compile(rf"\.(?:{IMAGE_SUFFIXES})$", re.I)
_CROP = _suffix_pattern(_CROP_WORDS)  # `convert` writes page_crop1, and PPOCRLabel writes page_crop_1
_COPIES = (
    _suffix_pattern(_COPY_WORDS),
    re.compile(r"aug(?:mented)?\d*[_-](?P<rest>.+)", re.I),
    # Roboflow writes NAME_jpg.rf.HASH.
    re.compile(rf"(?P<rest>.+?)(?:_(?:{IMAGE_SUFFIXES}))?[.-]rf[.-][0-9a-z]{{20,32}}", re.I),
    # Augmentor writes FOLDER_original_NAME.jpg_UUID.
    re.compile(r".*?_original_(?P<rest>.+)_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
)
# Most names have no suffix at all. One search shows that faster than trying each pattern.
_MAY_HAVE_A_SUFFIX = re.compile(rf"[_. -](?:{_CROP_WORDS}|{_COPY_WORDS}|rf)|^aug", re.I)


class Origin(NamedTuple):
    """`out/scan_crop3_aug1.png` has the folder `out` and the stem `scan`. It is both a crop and a copy."""

    folder: str
    stem: str
    is_crop: bool
    is_copy: bool


def origin_of(path: str, joins_crops: bool) -> Origin:
    folder, name = posixpath.split(posixpath.normpath(path.replace("\\", "/")))
    stem = _FILE_EXTENSION.sub("", name)
    is_crop = False
    is_copy = False
    while len(stem) <= _MAX_NAME_LENGTH and _MAY_HAVE_A_SUFFIX.search(stem):
        if match := _match_a_copy(stem):
            is_copy = True
        elif joins_crops and (match := _CROP.fullmatch(stem)):
            is_crop = True
        else:
            break
        stem = _FILE_EXTENSION.sub("", match["rest"])
    return Origin(folder, stem, is_crop, is_copy)


def _match_a_copy(stem: str) -> re.Match[str] | None:
    for pattern in _COPIES:
        if match := pattern.fullmatch(stem):
            return match
    return None


def lines_related_by_name(origins: list[tuple[int, Origin]]) -> Iterator[tuple[int, int]]:
    """Pairs of a line and an earlier line whose images come from one original. `origins` is in the order of the lines.

    `a/1.png` and `b/1.png` are unrelated. But a copy or a crop that does not lie beside its original may come from
    either of them. Such a name joins all lines with its stem, in every folder.
    """
    places_of_originals = {origin[:2] for _, origin in origins if not origin.is_crop and not origin.is_copy}
    places_of_non_copies = {origin[:2] for _, origin in origins if not origin.is_copy}
    first_lines: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by stem and then by folder
    stems_of_originals = set()
    stems_of_stray_crops = set()
    line_by_joined_stem: dict[str, int] = {}
    for index, (folder, stem, is_crop, is_copy) in origins:
        if stem in line_by_joined_stem:
            yield index, line_by_joined_stem[stem]
            continue
        if not is_crop and not is_copy:
            stems_of_originals.add(stem)
        elif (folder, stem) not in places_of_originals and not is_copy:
            stems_of_stray_crops.add(stem)
        is_stray_copy = is_copy and (folder, stem) not in places_of_non_copies
        has_crop_elsewhere = stem in stems_of_originals and stem in stems_of_stray_crops
        if is_stray_copy or has_crop_elsewhere:
            line_by_joined_stem[stem] = index
            yield from ((index, earlier) for earlier in first_lines[stem].values())
        else:
            yield index, first_lines[stem].setdefault(folder, index)
