"""Convert a dataset to another format, cut words out of pages, or write augmented copies.

The source is a label file, an LMDB, or another tool's annotations. The target is one of these:
  - a folder with labels.txt and the images (--to list)
  - a folder with an LMDB (--to lmdb)
  - a folder of shards, for object storage and for several machines (--to tar or --to parquet)
  - a name that ends in .txt: only a label file, which points to the images where they are now
  - a folder with labels.jsonl for PaddleOCR-VL (--to paddleocr-vl), or only a file that ends in .jsonl
  - the same for tables in PubTabNet's layout (--to pubtab)

Images are copied byte for byte.

examples:
  ppdata convert train.txt train_lmdb
  ppdata convert train_lmdb unpacked
  ppdata convert icdar/gt labels.txt --data-dir icdar/images
  ppdata convert pages.txt words --crops
  ppdata convert train.txt more --augment 3
  ppdata convert tables.jsonl for_vl --to paddleocr-vl
"""

import errno
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import leftovers_of, replacing
from ppdata.base.errors import ConfigError, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_force, check_targets, positive_int, user_path
from ppdata.commands.convert.writers import (
    MODULE_BY_FOLDER_FORMAT,
    MODULES_BY_FILE_SUFFIX,
    create_file_writer,
    create_writer,
)
from ppdata.commands.convert.writers.shards import DEFAULT_SHARD_MB, ShardWriter
from ppdata.commands.opening_sources import add_source, open_sources
from ppdata.sources.vl.conversations import ERNIEKIT, MESSAGES
from ppdata.sources.vl.prompts import PROMPT_BY_TASK

if TYPE_CHECKING:
    from ppdata.commands.convert.writers.base import LabeledImage, Writer
    from ppdata.sources.base import Source

_ERRORS_OF_A_FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("target", type=user_path, help="the folder, or the .txt or .jsonl file, to write")
    parser.add_argument(
        "--to",
        choices=list(MODULE_BY_FOLDER_FORMAT),
        help="the format of a target folder (default: lmdb if a label file is only copied, or else list)",
    )
    parser.add_argument(
        "--shard-mb", type=positive_int, metavar="N", help=f"the size of each shard (default: {DEFAULT_SHARD_MB})"
    )
    parser.add_argument(
        "--task",
        choices=list(PROMPT_BY_TASK),
        help="for PaddleOCR-VL: the prompt to write (default: told by the labels), or the samples to read",
    )
    parser.add_argument(
        "--layout", choices=(MESSAGES, ERNIEKIT), help=f"the layout of a file for PaddleOCR-VL (default: {MESSAGES})"
    )
    parser.add_argument("--crops", action="store_true", help="cut each polygon out of its page, and keep its text")
    parser.add_argument(
        "--start-corner",
        choices=("auto", "listed", "page"),
        default="auto",
        help="which corner of a polygon is its text's top left: the first listed, or the top left on the page "
        "(default: the first listed, unless that is plainly wrong)",
    )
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
    from ppdata.commands.convert.tasks import Tasks
    from ppdata.commands.convert.writers.paddleocr_vl import VLLines

    if arguments.start_corner != "auto" and not arguments.crops:
        raise ConfigError("--start-corner says how to cut crops, so it needs --crops.")
    sources = open_sources(arguments)
    if not arguments.subset:
        _check_is_one_subset(sources[0])
    writer = _choose_writer(arguments, sources[0].whole)
    if arguments.shard_mb is not None:
        if not isinstance(writer, ShardWriter):
            raise ConfigError("--shard-mb is the size of a shard, so it needs --to tar or --to parquet.")
        writer.shard_bytes = arguments.shard_mb << 20
    if arguments.layout is not None:
        if not isinstance(writer, VLLines):
            raise ConfigError("--layout is for PaddleOCR-VL's files, so it needs --to paddleocr-vl.")
        writer.layout = arguments.layout
    check_targets([arguments.target], arguments.force, inputs=[source.name for source in sources])
    tasks = Tasks(sources, writer, arguments.task)
    converter = Converter(
        arguments.crops, arguments.start_corner, arguments.augment, arguments.seed, arguments.target, tasks
    )
    conversion = Conversion(sources, converter, writer, arguments.skip_bad)
    try:
        _write(writer, conversion.images())
    except OSError as error:
        if error.errno not in _ERRORS_OF_A_FULL_DISK:
            raise
        raise DataError(f"Cannot write {writer.target}: {error.strerror}. Nothing was changed.") from None
    print(f"Wrote {conversion.image_count} samples to {writer.path_to_load}.")
    if conversion.bad_sample_count:
        print(f"{conversion.bad_sample_count} bad samples were left out.")


def _check_is_one_subset(source: "Source") -> None:
    from ppdata.sources.exports.export import Export

    if isinstance(source, Export) and len(source.subset_sizes) > 1:
        sizes = ", ".join(f"{name!r} ({size})" for name, size in source.subset_sizes.items())
        raise ConfigError(
            f"{source.name} has images of several subsets: {sizes}. Together, they would put validation data into "
            "training. Convert each by itself, with --subset NAME. To join some on purpose, repeat that option."
        )


def _write(writer: "Writer", images: Iterable["LabeledImage"]) -> None:
    from ppdata.commands.convert.own_files import check_nothing_is_lost, write_file_list

    is_folder = writer.target.suffix.lower() not in MODULES_BY_FILE_SUFFIX
    # A link to a folder, which may be on a larger disk, stays a link.
    target = writer.target.resolve() if is_folder and writer.target.is_symlink() else writer.target
    for leftover in leftovers_of(target):
        DEFAULT_LOGGER.warning(
            f"{leftover} is from a run that was killed, or that is still going on. It has that run's draft, and "
            "perhaps the earlier output. Delete it if you need neither."
        )
    if is_folder:
        check_nothing_is_lost(target)
    with replacing(target) as draft:
        writer.write(draft, images)
        if is_folder:
            write_file_list(draft)
            check_nothing_is_lost(target, draft)


def _choose_writer(arguments: Namespace, first_source: "Source") -> "Writer":
    from ppdata.sources.exports.export import Export
    from ppdata.sources.label_file import LabelFile

    target = arguments.target
    makes_new_images = arguments.crops or arguments.augment > 0
    if modules := MODULES_BY_FILE_SUFFIX.get(target.suffix.lower()):
        file_format = arguments.to or next(iter(modules))
        if makes_new_images or file_format not in modules:
            raise ConfigError(f"{target}: this conversion writes images, so its target must be a folder.")
        return create_file_writer(modules[file_format], target)
    is_label_file = isinstance(first_source, LabelFile)
    if isinstance(first_source, Export):
        is_label_file = first_source.is_also_a_label_file
    default_format = "lmdb" if is_label_file and not makes_new_images else "list"
    return create_writer(MODULE_BY_FOLDER_FORMAT[arguments.to or default_format], target)
