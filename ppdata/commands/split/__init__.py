"""Split a label file into train, val and test files. The same seed always gives the same files.

Identical images stay in one part. So do the crops of one page, and the augmented copies of one image.
Lines that you append later do not move the earlier ones, except to prevent a leak.
For an LMDB or another type of dataset, set validation_split in the config instead.

examples:
  ppdata split labels.txt
  ppdata split labels.txt --ratios 0.9 0.1 --out splits
  ppdata split words/labels.txt --group-by folder
  ppdata split words.csv --group-by '^([a-z][0-9]+)-'
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_force, check_targets, user_path
from ppdata.commands.opening_sources import add_source, open_sources
from ppdata.commands.split.dividing import Division
from ppdata.commands.split.writing import find_old_parts, write_parts

if TYPE_CHECKING:
    from ppdata.sources.image_list import ImageList

_PART_NAMES = ("train", "val", "test")
_MAX_RATIO = 1e9
_MAX_ERROR_OF_A_SHARE = 0.5  # as a fraction of that share
_GROUPING_ADVICE = (
    "A group has identical images, the crops of one page, the copies of one image, and what --group-by joins. "
    "If you have only a few pages, `--ignore-suffixes crop` divides their crops. "
    "If the names only look like those of copies, use `--ignore-suffixes all`."
)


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
    parser.add_argument("--seed", type=int, default=42, help="the seed for choosing the parts (default: 42)")
    parser.add_argument(
        "--group-by",
        metavar="HOW",
        help="keep more lines in one part. HOW is `folder` (the image's folder), `page` (the image's path without "
        "its last number), or a regular expression (the text that it matches in the path)",
    )
    parser.add_argument(
        "--ignore-suffixes",
        choices=("crop", "all"),
        help="`crop` lets the crops of one page go to different parts, and `all` lets augmented copies do so too",
    )
    parser.add_argument(
        "--out", type=user_path, metavar="DIR", help="where to write the files (default: the label file's folder)"
    )
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.commands.split.relations import find_relations

    file = _open_label_file(arguments)
    label_file = Path(file.name)
    folder = arguments.out or label_file.parent
    paths = [folder / f"{name}{label_file.suffix}" for name in _PART_NAMES]
    share_by_target = _shares_of_targets(arguments.ratios, paths)
    targets = list(share_by_target)
    check_targets(targets, arguments.force, inputs=[file.name])
    old_parts = find_old_parts(paths, targets, label_file, arguments.force)

    relations = find_relations(file, arguments.group_by, arguments.ignore_suffixes)
    division = Division(list(share_by_target.values()), arguments.seed)
    for index in range(len(file)):
        division.add_line(relations.get(index, ()))
    if division.group_count < len(targets):
        raise ConfigError(
            f"{file.name} has {division.group_count} groups of lines, too few for {len(targets)} parts. "
            f"{_GROUPING_ADVICE}"
        )
    parts = dict(zip(targets, division.finish(), strict=True))

    write_parts(file, {target: part.indices for target, part in parts.items()}, old_parts)
    for target, part in parts.items():
        groups = "1 group" if part.group_count == 1 else f"{part.group_count} groups"
        in_groups = f" in {groups}" if relations else ""
        print(f"Wrote {target}: {len(part.indices)} lines{in_groups}")
    if file.copy_keeps_paths:
        print(f"The image paths are the same as in {file.name}. So use the data_dir, or --data-dir, of that file.")
    else:
        print("The image paths start at the folder of the new files, so these need no data_dir.")
    is_uneven = any(_is_far_off(len(part.indices), share_by_target[path] * len(file)) for path, part in parts.items())
    if relations and is_uneven:
        DEFAULT_LOGGER.warning(
            f"The sizes are far from --ratios, because each group stays whole. Another --seed may fit better. "
            f"{_GROUPING_ADVICE}"
        )


def _open_label_file(arguments: Namespace) -> "ImageList":
    from ppdata.sources.image_list import ImageList

    sources = open_sources(arguments, needs_lines=True)
    file = sources[0]
    if len(sources) == 1 and isinstance(file, ImageList):
        return file
    raise ConfigError("Only one label file can be split. Set validation_split in the config, or use `ppdata convert`.")


def _shares_of_targets(ratios: list[float], paths: list[Path]) -> dict[Path, float]:
    """The files to write, with shares that add up to 1. A ratio of 0 gives no file."""
    are_in_range = all(0 <= ratio < _MAX_RATIO for ratio in ratios)
    if len(ratios) not in (2, 3) or not are_in_range or sum(ratios) == 0:
        raise ConfigError(f"--ratios: expected two or three numbers, such as 0.8 0.1 0.1, but found {ratios}.")
    return {path: ratio / sum(ratios) for path, ratio in zip(paths, ratios, strict=False) if ratio > 0}


def _is_far_off(size: int, wanted_size: float) -> bool:
    return abs(size - wanted_size) > max(1, _MAX_ERROR_OF_A_SHARE * wanted_size)
