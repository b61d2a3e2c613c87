"""Split a label file into train, val and test files. The same seed always gives the same files.

Lines are copied as they are. For an LMDB or another type of dataset, set validation_split in the config instead.

examples:
  ppdata split labels.txt
  ppdata split labels.txt --ratios 0.9 0.1 --out splits
  ppdata split words/labels.txt --group-by page
  ppdata split words.csv --group-by '^([a-z][0-9]+)-'
"""

import re
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Hashable
from itertools import accumulate, chain
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import write_lines
from ppdata.base.errors import BadSample, ConfigError
from ppdata.commands.arguments import add_force, check_targets, user_path
from ppdata.commands.opening_sources import add_source, open_sources

if TYPE_CHECKING:
    from ppdata.sources.lines import Lines

_PART_NAMES = ("train", "val", "test")
_MAX_RATIO = 1e9
_WHOLE_PATH = ".*"
_NAMED_PATTERNS = {
    "folder": r"^(.*)/|^",  # a/b/1.png gives a/b, and all paths without a folder are one group
    "page": r"^(.*?)(?:_crop\d+|[_-]\d+)?(?:_aug\d+)?(?:\.\w+)?$",  # scan_3.png and scan_crop4_aug1.png give scan
}

# The indices of some lines that must go to the same part.
_Group = list[int]


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "--ratios",
        nargs="+",
        type=float,
        default=[0.8, 0.1, 0.1],
        metavar="R",
        help="the shares of train, val and, if you want it, test (default: 0.8 0.1 0.1)",
    )
    parser.add_argument("--seed", type=int, default=42, help="the seed for shuffling the lines (default: 42)")
    parser.add_argument(
        "--group-by",
        metavar="HOW",
        help="keep related lines in one part. HOW is `folder` (the image's folder), `page` (the image's path without "
        "its last number), or a regular expression (the text that it matches in the path)",
    )
    parser.add_argument(
        "--out", type=user_path, metavar="DIR", help="where to write the files (default: the label file's folder)"
    )
    add_force(parser)


def run(arguments: Namespace) -> None:
    file = _open_label_file(arguments)
    share_by_target = _shares_of_targets(arguments.ratios, Path(file.name), arguments.out)
    targets = list(share_by_target)
    check_targets(targets, arguments.force, inputs=[file.name])
    groups = _group_lines(file, arguments.group_by)
    if len(groups) < len(targets):
        raise ConfigError(f"{file.name} has {len(groups)} groups of lines, too few for {len(targets)} parts.")
    Random(arguments.seed).shuffle(groups)
    parts = _divide(groups, list(share_by_target.values()))
    for target, groups_of_part in zip(targets, parts, strict=True):
        indices = sorted(chain.from_iterable(groups_of_part))
        write_lines(target, file.with_header(indices))
        message = f"Wrote {target}: {len(indices)} lines"
        if arguments.group_by:
            message += f" in {len(groups_of_part)} groups"
        print(message)
    print(f"The image paths are the same as in {file.name}. So use the same data_dir, or --data-dir, as for that file.")


def _open_label_file(arguments: Namespace) -> "Lines":
    from ppdata.sources.lines import Lines

    sources = open_sources(arguments)
    file = sources[0]
    if len(sources) == 1 and isinstance(file, Lines) and file.is_label_file:
        return file
    raise ConfigError("Only one label file can be split. Set validation_split in the config, or use `ppdata convert`.")


def _shares_of_targets(ratios: list[float], label_file: Path, folder: Path | None) -> dict[Path, float]:
    """The files to write, with shares that add up to 1. A ratio of 0 gives no file."""
    are_in_range = all(0 <= ratio < _MAX_RATIO for ratio in ratios)
    if len(ratios) not in (2, 3) or not are_in_range or sum(ratios) == 0:
        raise ConfigError(f"--ratios: expected two or three numbers, such as 0.8 0.1 0.1, but found {ratios}.")
    folder = folder or label_file.parent
    shares = {}
    for name, ratio in zip(_PART_NAMES, ratios, strict=False):
        if ratio > 0:
            shares[folder / f"{name}{label_file.suffix}"] = ratio / sum(ratios)
    return shares


def _group_lines(file: "Lines", group_by: str | None) -> list[_Group]:
    """Even without `group_by`, the lines of one image stay together."""
    pattern = _compile_pattern(group_by)
    groups: defaultdict[Hashable, _Group] = defaultdict(list)
    for index in range(len(file)):
        try:
            path = file.listed_name(index).replace("\\", "/")
        except BadSample:
            groups[index].append(index)  # a malformed line is kept, so that `check` can report it
            continue
        match = pattern.search(path)
        if match is None:
            raise ConfigError(f"{file.locate(index)}: --group-by {group_by!r} does not match {path!r}.")
        # If the pattern has parentheses, only the text inside them counts.
        key = match.groups() or match[0]
        groups[key].append(index)
    return list(groups.values())


def _compile_pattern(group_by: str | None) -> re.Pattern[str]:
    if not group_by:
        return re.compile(_WHOLE_PATH)
    try:
        return re.compile(_NAMED_PATTERNS.get(group_by, group_by))
    except re.error as error:
        raise ConfigError(f"--group-by {group_by!r}: expected folder, page or a regular expression: {error}") from None


def _divide(groups: list[_Group], shares: list[float]) -> list[list[_Group]]:
    """Cut the list of groups into parts, as near to the shares of lines as whole groups allow."""
    lines_before_group = [0, *accumulate(len(group) for group in groups)]
    line_count = lines_before_group[-1]
    parts = []
    start = 0
    for number, share_so_far in enumerate(accumulate(shares), start=1):
        # This part gets at least one group, and leaves at least one for each later part.
        later_parts = len(shares) - number
        possible_stops = range(start + 1, len(groups) - later_parts + 1)
        wanted_lines = share_so_far * line_count
        stop = min(possible_stops, key=lambda candidate: abs(lines_before_group[candidate] - wanted_lines))
        parts.append(groups[start:stop])
        start = stop
    return parts
