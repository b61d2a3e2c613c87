"""Split a label file into train, val and test files, the same for the same seed.

Lines are copied as they are. For an LMDB or another dataset type, set validation_split in the config instead.

examples:
  ppdata split labels.txt
  ppdata split labels.txt --ratios 0.9 0.1 --out splits
  ppdata split words/labels.txt --group-by page
  ppdata split words.csv --group-by '^([a-z][0-9]+)-'
"""

import re
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import write_lines
from ppdata.base.errors import BadSample, ConfigError
from ppdata.commands.arguments import add_force, add_source, check_targets, sources_of, user_path

if TYPE_CHECKING:
    from ppdata.sources.lines import Lines

_PARTS = ("train", "val", "test")
_GROUPINGS = {"folder": r"^(.*)/|^", "page": r"^(.*?)(?:_crop\d+|[_-]\d+)?(?:_aug\d+)?(?:\.\w+)?$"}


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "--ratios", nargs="+", type=float, default=[0.8, 0.1, 0.1], metavar="R", help="of train, val and test"
    )
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument(
        "--group-by",
        metavar="HOW",
        help="keep together the lines with one `folder`, one `page` (the path without its last number), or one match "
        "of a regular expression in the path",
    )
    parser.add_argument("--out", type=user_path, metavar="DIR", help="by default the label file's folder")
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.sources.lines import Lines

    ratios, (file, *others) = arguments.ratios, sources_of(arguments)
    if others or not (isinstance(file, Lines) and file.is_label_file):
        raise ConfigError(
            "Only one label file can be split. Set validation_split in the config, or use `ppdata convert`."
        )
    if not (2 <= len(ratios) <= len(_PARTS) and all(0 <= ratio < 1e9 for ratio in ratios) and any(ratios)):
        raise ConfigError(f"--ratios: expected two or three numbers, such as 0.8 0.1 0.1, but found {ratios}.")
    folder, suffix = arguments.out or Path(file.name).parent, Path(file.name).suffix
    shares = {
        folder / f"{part}{suffix}": ratio / sum(ratios) for part, ratio in zip(_PARTS, ratios, strict=False) if ratio
    }
    check_targets(arguments, shares, [file.name])
    groups = _groups(file, arguments.group_by)
    if len(groups) < len(shares):
        raise ConfigError(f"{file.name} has {len(groups)} groups of lines, too few for {len(shares)} parts.")
    Random(arguments.seed).shuffle(groups)
    ends, start = [0, *accumulate(map(len, groups))], 0
    for at, (target, total) in enumerate(zip(shares, accumulate(shares.values()), strict=True)):
        # Each part gets at least one group.
        stops = range(start + 1, len(groups) - (len(shares) - at - 1) + 1)
        stop = min(stops, key=lambda stop: abs(ends[stop] - total * len(file)))
        write_lines(target, file.with_header(sorted(index for group in groups[start:stop] for index in group)))
        print(
            f"Wrote {target}: {ends[stop] - ends[start]} lines"
            + f" in {stop - start} groups" * bool(arguments.group_by)
        )
        start = stop
    print(f"Image paths are as in {file.name}, so keep its folder as data_dir, or as --data-dir.")


def _groups(file: "Lines", how: str | None) -> list[list[int]]:
    """Lines of one image always stay together."""
    try:
        pattern = re.compile(_GROUPINGS.get(how or "", how or ".*"))
    except re.error as error:
        raise ConfigError(f"--group-by {how!r}: expected folder, page or a regular expression: {error}") from None
    groups: dict[object, list[int]] = {}
    for index in range(len(file)):
        key: object = index
        with suppress(BadSample):  # a malformed line is kept, for `check` to report
            if not (match := pattern.search(name := file.listed_name(index).replace("\\", "/"))):
                raise ConfigError(f"{file.locate(index)}: --group-by {how!r} does not match {name!r}.")
            key = match.groups() or match[0]
        groups.setdefault(key, []).append(index)
    return list(groups.values())
