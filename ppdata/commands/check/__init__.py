"""List every problem in a config's data, with its fix, and summarize the data.

It exits with 1 if any sample would be lost or altered, and otherwise with 0.

examples:
  ppdata check -c my.yml
  ppdata check -c my.yml --html report.html --write-clean clean.txt
"""

import json
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import write_lines
from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_config, add_force, check_targets, config_of, positive, user_path

if TYPE_CHECKING:
    from ppdata.commands.check.checking import Checked


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--html", type=user_path, metavar="FILE", help="write a report with thumbnails and histograms")
    parser.add_argument(
        "--write-clean",
        type=user_path,
        metavar="FILE",
        help="write the first label file without its bad lines; any others go beside it",
    )
    parser.add_argument("--ctc-stride", type=positive, metavar="N", help="pixels to a column of the model's output")
    add_force(parser)


def run(arguments: Namespace) -> int:
    from ppdata.commands.check import reports
    from ppdata.commands.check.checking import check
    from ppdata.commands.check.examine import ctc_stride
    from ppdata.commands.tracing import leaving_no_dictionary

    check_targets(arguments, [arguments.html, arguments.write_clean], [arguments.config])
    with leaving_no_dictionary(config_of(arguments)) as config:
        checked = check(config, arguments.ctc_stride or ctc_stride(config))
    for line in [json.dumps(reports.as_json(checked), indent=1)] if arguments.json else reports.as_text(checked):
        print(line)
    if arguments.html:
        write_lines(arguments.html, reports.as_html(checked))
        DEFAULT_LOGGER.info(f"Wrote {arguments.html}")
    if arguments.write_clean:
        _write_clean(checked, arguments)
    return 0 if checked.is_clean else 1


def _write_clean(checked: "Checked", arguments: Namespace) -> None:
    from ppdata.commands.check.examine import NOTICE
    from ppdata.sources.lines import Lines

    wholes = (source.whole for dataset in checked.datasets for source in dataset.sources)
    files = {whole.name: whole for whole in wholes if isinstance(whole, Lines) and whole.is_label_file}
    if not files:
        raise ConfigError(
            "--write-clean: this config reads no label file. For an LMDB, make one with `ppdata convert`."
        )
    bad = defaultdict(set)
    for problem in checked.problems:
        if problem.finding.effect != NOTICE:
            source, index = problem.dataset.records.source_of(problem.sample)
            bad[source.name].add(source.index_in_whole(index))
    first = arguments.write_clean
    targets = [
        first.with_name(f"{first.stem}.{at}.{Path(name).name}") if at > 1 else first for at, name in enumerate(files, 1)
    ]
    check_targets(arguments, targets, files)
    for target, (name, file) in zip(targets, files.items(), strict=True):
        write_lines(target, file.with_header(index for index in range(len(file)) if index not in bad[name]))
        DEFAULT_LOGGER.info(f"Wrote {target}: {name} without {len(bad[name])} lines. Image paths are as they were.")
