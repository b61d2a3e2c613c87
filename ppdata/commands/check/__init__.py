"""List every problem in your data, with its fix, and summarize the data.

Give a config, or only a label file, an LMDB or another tool's export. With a config, more can be checked.
All modes of a config are checked, unless --mode names one.
The exit code is 1 if any sample would be lost or altered, or if a run would learn nothing. Otherwise it is 0.

examples:
  ppdata check labels.txt
  ppdata check -c my.yml
  ppdata check -c my.yml --html report.html --write-clean clean.txt
"""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import write_lines
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_force, check_targets, config_of, positive_int, user_path
from ppdata.commands.opening_sources import add_source, check_is_only_a_config, open_sources

if TYPE_CHECKING:
    from ppdata.commands.check.checking import CheckResult


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser, default_mode=None)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--html", type=user_path, metavar="FILE", help="write a report with thumbnails and histograms")
    parser.add_argument(
        "--write-clean",
        type=user_path,
        metavar="FILE",
        help="copy the first label file to FILE without its bad lines; copies of other label files go beside FILE",
    )
    parser.add_argument(
        "--ctc-stride",
        type=positive_int,
        metavar="N",
        help="how many pixels of width give one column of the model's output (default: 8 for SVTR models, or else 4)",
    )
    add_force(parser)


def run(arguments: Namespace) -> int:
    from ppdata.commands.check.clean_files import write_clean_files
    from ppdata.commands.check.html_report import as_html
    from ppdata.commands.check.reports import as_json, as_text

    inputs = [path for path in (arguments.config, arguments.source) if path is not None]
    check_targets([arguments.html, arguments.write_clean], arguments.force, inputs)
    result = _check(arguments)
    if arguments.json:
        print(json.dumps(as_json(result), indent=1))
    else:
        for line in as_text(result):
            print(line)
    if arguments.html:
        write_lines(arguments.html, as_html(result))
        DEFAULT_LOGGER.info(f"Wrote {arguments.html}")
    if arguments.write_clean:
        write_clean_files(result, arguments.write_clean, arguments.force)
    return 0 if result.is_clean else 1


def _check(arguments: Namespace) -> "CheckResult":
    from ppdata.commands.check.checking import check_config, check_sources
    from ppdata.commands.check.examine import guess_ctc_stride
    from ppdata.commands.temporary_dictionary import with_temporary_dictionary

    if arguments.config is None:
        return check_sources(open_sources(arguments))
    check_is_only_a_config(arguments)
    with with_temporary_dictionary(config_of(arguments)) as config:
        return check_config(config, arguments.ctc_stride or guess_ctc_stride(config), arguments.mode)
