"""Convert a dataset to another format, cut words out of pages, or write augmented copies.

The source is a label file, an LMDB, or another tool's annotations. The target is one of these:
  - a folder with labels.txt and the images (--to list)
  - a folder with an LMDB (--to lmdb)
  - a name that ends in .txt: only a label file, which points to the images where they are now

Images are copied byte for byte.

examples:
  ppdata convert train.txt train_lmdb
  ppdata convert train_lmdb unpacked
  ppdata convert icdar/gt labels.txt --data-dir icdar/images
  ppdata convert pages.txt words --crops
  ppdata convert train.txt more --augment 3
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import ConfigError
from ppdata.commands.arguments import add_force, check_targets, positive_int, user_path
from ppdata.commands.opening_sources import add_source, open_sources

if TYPE_CHECKING:
    from ppdata.commands.convert.writers import Writer
    from ppdata.sources.base import Source


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("target", type=user_path, help="the folder or the .txt file to write")
    parser.add_argument(
        "--to",
        choices=("list", "lmdb"),
        help="the format of a target folder (default: lmdb if a label file is only copied, or else list)",
    )
    parser.add_argument("--crops", action="store_true", help="cut each polygon out of its page, and keep its text")
    parser.add_argument(
        "--augment", type=positive_int, default=0, metavar="N", help="add N augmented copies of each sample"
    )
    parser.add_argument("--seed", type=int, default=0, help="the random seed for --augment (default: 0)")
    parser.add_argument(
        "--skip-bad", action="store_true", help="leave out bad samples (default: write nothing if a sample is bad)"
    )
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.commands.convert.conversion import Conversion
    from ppdata.commands.convert.converter import Converter
    from ppdata.commands.convert.writers import check_folder_can_be_replaced

    sources = open_sources(arguments)
    target = arguments.target
    writer = _choose_writer(arguments, sources[0])
    check_targets([target], arguments.force, inputs=[source.name for source in sources])
    check_folder_can_be_replaced(target)
    converter = Converter(arguments.crops, arguments.augment, arguments.seed, target)
    conversion = Conversion(sources, converter, writer, arguments.skip_bad)
    with replacing(target) as draft:
        writer.write(draft, conversion.images())
    print(f"Wrote {conversion.image_count} samples to {writer.path_to_load}.")
    if conversion.bad_sample_count:
        print(f"{conversion.bad_sample_count} bad samples were left out.")
    if conversion.skipped_polygon_count:
        print(f"{conversion.skipped_polygon_count} polygons are ignored or have no text, so they gave no crop.")


def _choose_writer(arguments: Namespace, first_source: "Source") -> "Writer":
    from ppdata.commands.convert.writers import FolderWriter, LabelFileWriter, LmdbWriter
    from ppdata.sources.label_file import LabelFile

    target = arguments.target
    makes_new_images = arguments.crops or arguments.augment > 0
    if target.suffix.lower() == ".txt":
        if makes_new_images or arguments.to == "lmdb":
            raise ConfigError(f"{target}: this conversion writes images, so its target must be a folder.")
        return LabelFileWriter(target)
    only_copies_a_label_file = isinstance(first_source.whole, LabelFile) and not makes_new_images
    default_format = "lmdb" if only_copies_a_label_file else "list"
    format_name = arguments.to or default_format
    return LmdbWriter(target) if format_name == "lmdb" else FolderWriter(target)
