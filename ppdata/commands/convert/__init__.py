"""Convert between label files, LMDBs and other tools' annotations; cut crops; write augmented copies.

The target is a folder, with labels.txt and the images, or an LMDB. A target that ends in .txt is a label file alone,
which points to the images where they are. Images are copied byte for byte.

examples:
  ppdata convert train.txt train_lmdb
  ppdata convert train_lmdb unpacked
  ppdata convert icdar/gt labels.txt --data-dir icdar/images
  ppdata convert pages.txt words --crops
  ppdata convert train.txt more --augment 3
"""

from argparse import ArgumentParser, Namespace
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from ppdata.base.atomic_files import replacing
from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_force, add_source, check_targets, positive, sources_of, user_path

if TYPE_CHECKING:
    from ppdata.commands.convert.records import Record
    from ppdata.sources.base import Source


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("target", type=user_path)
    parser.add_argument("--to", choices=("list", "lmdb"), help="by default lmdb for a plain label file, and else list")
    parser.add_argument("--crops", action="store_true", help="cut each polygon of a page out, with its text")
    parser.add_argument(
        "--augment", type=positive, default=0, metavar="N", help="add N augmented copies of each sample"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the augmentation")
    parser.add_argument("--skip-bad", action="store_true", help="leave bad samples out, instead of writing nothing")
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.commands.convert import writers
    from ppdata.sources.label_file import LabelFile

    sources, target = sources_of(arguments), arguments.target
    is_derived, is_label_file = arguments.crops or arguments.augment, target.suffix.lower() == ".txt"
    is_plain = isinstance(sources[0].whole, LabelFile) and not (is_derived or is_label_file)
    kind = arguments.to or ("lmdb" if is_plain else "list")
    if is_label_file and (is_derived or kind == "lmdb"):
        raise ConfigError(f"{target}: this conversion writes images, so its target must be a folder.")
    check_targets(arguments, [target], [source.name for source in sources])
    if (
        target.is_dir()
        and any(target.iterdir())
        and not any((target / name).exists() for name in (writers.LABEL_FILE, "data.mdb"))
    ):
        raise ConfigError(f"{target} is a folder that no conversion wrote, so not even --force replaces it.")
    write = (
        writers.write_database
        if kind == "lmdb"
        else writers.write_label_file
        if is_label_file
        else writers.write_folder
    )
    counts: Counter[str] = Counter()
    with replacing(target) as draft:
        write(draft, target, _records(sources, arguments, kind, counts))
    extras = "".join(f"; {count} {what}" for what, count in counts.items() if count and what != "written")
    shown = target / writers.LABEL_FILE if write is writers.write_folder else target
    print(f"Wrote {counts['written']} samples to {shown}{extras}.")


def _records(sources: Sequence["Source"], arguments: Namespace, kind: str, counts: Counter[str]) -> Iterator["Record"]:
    from ppdata.commands.convert.records import Converter
    from ppdata.commands.convert.writers import check_fits_a_line
    from ppdata.commands.parallel import in_parallel

    converter, firsts = (
        Converter(arguments.crops, arguments.augment, arguments.seed, arguments.target),
        [0, *accumulate(map(len, sources))],
    )

    def convert(number: int) -> Any:
        at = bisect_right(firsts, number) - 1
        try:
            records, skipped = converter.convert(sources[at], number - firsts[at], number)
            for record in records if kind == "list" else ():
                check_fits_a_line(record, needs_file=arguments.target.suffix.lower() == ".txt")
            return records, skipped
        except BadSample as problem:
            return f"{sources[at].locate(number - firsts[at])}: {problem}"

    for result in in_parallel(convert, firsts[-1], "convert"):
        if isinstance(result, str):
            DEFAULT_LOGGER.warning(result)
            counts["bad samples left out"] += 1
            continue
        records, skipped = result
        counts.update({"written": len(records), "polygons are ignored or have no text, and gave no crop": skipped})
        yield from records
    if (bad := counts["bad samples left out"]) and not arguments.skip_bad:
        raise DataError(
            f"{bad} samples are bad, so nothing was written. Mend them, check --data-dir, or add --skip-bad."
        )
    if not counts["written"]:
        raise DataError("There is no sample to write.")
