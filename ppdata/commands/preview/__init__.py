"""Draw what the model will see, with decoded labels, polygons and target maps.

examples:
  ppdata preview -c my.yml
  ppdata preview -c my.yml --steps --out steps.png
  ppdata preview -c my.yml --mode Eval --count 60 --font NotoSansThai.ttf
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import ConfigError
from ppdata.commands.arguments import add_config, add_force, add_mode, check_targets, config_of, positive_int, user_path

if TYPE_CHECKING:
    from ppdata.loader.assembly import LoaderParts

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_MAX_LINE_HEIGHT = 100  # in pixels; a higher picture is taken to be a page
_DEFAULT_LINE_COUNT = 30
_DEFAULT_PAGE_COUNT = 6


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_mode(parser)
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
        help=f"how many samples to show (default: {_DEFAULT_LINE_COUNT} text lines or {_DEFAULT_PAGE_COUNT} pages)",
    )
    parser.add_argument("--steps", action="store_true", help="show one sample as it is after each operator")
    parser.add_argument(
        "--font",
        type=user_path,
        metavar="FILE",
        help="the font for the labels; a character that it lacks is shown as a code, such as \\u5b57",
    )
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.builder import build_parts
    from ppdata.commands.preview.sheet import draw_sheet
    from ppdata.commands.preview.tiles import make_tiles
    from ppdata.commands.temporary_dictionary import with_temporary_dictionary

    if arguments.out.suffix.lower() not in _SUFFIXES:
        raise ConfigError(f"--out {arguments.out}: end the name with .png, .jpg or .webp.")
    check_targets([arguments.out], arguments.force)
    with with_temporary_dictionary(config_of(arguments)) as config:
        parts = build_parts(config, arguments.mode, max_bad_ratio=1)
    count = arguments.count or _default_count(parts, arguments.steps)
    tiles = make_tiles(parts, count, arguments.steps)
    with replacing(arguments.out) as draft:
        draw_sheet(tiles, arguments.font).save(draft)
    for tile in tiles:
        print(f"{tile.caption!r:.200}")
    print(f"Wrote {arguments.out}")


def _default_count(parts: "LoaderParts", shows_every_step: bool) -> int:
    from ppdata.commands.preview.tiles import make_tiles

    if shows_every_step:
        return 1
    first_tile = make_tiles(parts, 1, shows_every_step=False)[0]
    is_text_line = len(first_tile.picture) <= _MAX_LINE_HEIGHT
    return _DEFAULT_LINE_COUNT if is_text_line else _DEFAULT_PAGE_COUNT
