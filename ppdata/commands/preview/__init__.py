"""Draw what the model will see, with decoded labels, polygons and target maps.

Give a config. Or give only a label file, an LMDB or an export, to see its samples as they are stored.

examples:
  ppdata preview -c my.yml
  ppdata preview -c my.yml --steps --out steps.png
  ppdata preview -c my.yml --no-augment --count 60
  ppdata preview train.jsonl
"""

from argparse import ArgumentParser, Namespace

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import ConfigError
from ppdata.base.printable import printable_line
from ppdata.commands.arguments import add_force, check_targets, config_of, positive_int, user_path
from ppdata.commands.opening_sources import add_source, check_is_only_a_config, open_sources

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
DEFAULT_LINE_COUNT = 30
DEFAULT_PAGE_COUNT = 6


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "--out",
        type=user_path,
        default="preview.png",
        metavar="FILE",
        help="the picture to write (default: preview.png)",
    )
    parser.add_argument(
        "--count",
        type=positive_int,
        metavar="N",
        help=f"how many samples to show (default: {DEFAULT_LINE_COUNT} text lines or {DEFAULT_PAGE_COUNT} pages)",
    )
    parser.add_argument("--steps", action="store_true", help="show one sample as it is after each operator")
    parser.add_argument("--no-augment", action="store_true", help="leave out the operators that only add variety")
    parser.add_argument(
        "--font",
        type=user_path,
        metavar="FILE",
        help="a font to try first for the labels (default: the fonts that are installed)",
    )
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.builder import build_parts
    from ppdata.commands.check.without_config import parts_for
    from ppdata.commands.preview.sheet import draw_sheet
    from ppdata.commands.preview.tiles import make_tiles, remove_augmentation
    from ppdata.commands.temporary_dictionary import with_temporary_dictionary

    if arguments.out.suffix.lower() not in _SUFFIXES:
        raise ConfigError(f"--out {arguments.out}: end the name with .png, .jpg or .webp.")
    check_targets([arguments.out], arguments.force)
    if arguments.config is None:
        parts = parts_for(open_sources(arguments))
    else:
        check_is_only_a_config(arguments)
        with with_temporary_dictionary(config_of(arguments)) as config:
            # A user may try a config on fewer samples than one batch has.
            parts = build_parts(config, arguments.mode, max_bad_ratio=1, drop_last=False)
    if arguments.no_augment:
        remove_augmentation(parts)
    count = arguments.count
    if count is None and arguments.steps:
        count = 1
    tiles = make_tiles(parts, count, arguments.steps)
    with replacing(arguments.out) as draft:
        draw_sheet(tiles, arguments.font).save(draft)
    for tile in tiles:
        print(f"{printable_line(tile.origin)}: {tile.caption!r:.200}")
    print(f"Wrote {arguments.out}")
