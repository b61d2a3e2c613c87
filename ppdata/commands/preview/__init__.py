"""Draw what the model will see, with decoded labels, polygons and target maps.

examples:
  ppdata preview -c my.yml
  ppdata preview -c my.yml --steps --out steps.png
  ppdata preview -c my.yml --mode Eval --count 60 --font NotoSansThai.ttf
"""

from argparse import ArgumentParser, Namespace

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import ConfigError
from ppdata.commands.arguments import add_config, add_force, check_targets, config_of, positive, user_path


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser, mode=True)
    parser.add_argument("--out", type=user_path, default="preview.png", metavar="FILE", help="by default preview.png")
    parser.add_argument("--count", type=positive, metavar="N", help="samples to show")
    parser.add_argument("--steps", action="store_true", help="show one sample after each operator")
    parser.add_argument("--font", type=user_path, metavar="FILE", help="for labels; what it lacks is shown as escapes")
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.builder import build_parts
    from ppdata.commands.preview.drawing import sample_tiles, sheet
    from ppdata.commands.tracing import leaving_no_dictionary

    if arguments.out.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise ConfigError(f"--out {arguments.out}: end the name with .png, .jpg or .webp.")
    check_targets(arguments, [arguments.out])
    with leaving_no_dictionary(config_of(arguments)) as config:
        assembly = build_parts(config, arguments.mode, max_bad_ratio=1)
    is_line = len(sample_tiles(assembly, 1, False)[0].picture) <= 100
    tiles = sample_tiles(assembly, arguments.count or (1 if arguments.steps else 30 if is_line else 6), arguments.steps)
    with replacing(arguments.out) as draft:
        sheet(tiles, arguments.font).save(draft)
    print(*(f"{tile.caption!r:.200}" for tile in tiles), f"Wrote {arguments.out}", sep="\n")
