"""Run a recognizer over labeled lines: score it, and find the labels that are probably wrong.

It also names images that are upside down. It never changes a label.

examples:
  ppdata audit labels.txt --model PP-OCRv5_mobile_rec_infer --html audit.html
  ppdata audit -c my.yml --mode Eval --model output/rec_ctc --json
"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import write_lines
from ppdata.base.errors import ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_force, check_targets, config_of, positive_int, user_path
from ppdata.commands.models.opening import add_model, open_recognizer
from ppdata.commands.opening_sources import add_source, open_sources

if TYPE_CHECKING:
    from ppdata.sources.base import Source
    from ppdata.text.direction import LabelOrder

_ROWS_IN_TEXT = 20
_ROWS_IN_HTML = 500


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    add_model(parser)
    parser.add_argument("--ignore-case", action="store_true", help="count capital and small letters as equal")
    parser.add_argument("--ignore-spaces", action="store_true", help="leave spaces out, as PaddleOCR's score does")
    parser.add_argument(
        "--label-order",
        choices=("logical", "visual"),
        help="whether right-to-left labels are as typed or as drawn (default: from the config, or their spelling)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with all suspects, instead of text")
    parser.add_argument("--html", type=user_path, metavar="FILE", help="write a report that shows the suspects' images")
    parser.add_argument(
        "--top",
        type=positive_int,
        metavar="N",
        help=f"how many suspects to show (default: {_ROWS_IN_TEXT} as text, and {_ROWS_IN_HTML} in HTML)",
    )
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.commands.audit.auditing import audit
    from ppdata.commands.audit.comparing import Comparer
    from ppdata.commands.audit.html_report import as_html
    from ppdata.commands.audit.reports import as_json, as_text

    if arguments.html and arguments.html.suffix.lower() not in (".html", ".htm"):
        # So the report can replace no label file, image or model, even with --force.
        raise ConfigError(f"--html {arguments.html}: the name must end with .html.")
    check_targets([arguments.html], arguments.force, filter(None, [arguments.source, arguments.config]))
    sources = open_sources(arguments)
    recognizer = open_recognizer(arguments)
    comparer = Comparer(recognizer.entries, arguments.ignore_case, arguments.ignore_spaces)
    result = audit(sources, _stated_orders(arguments, sources), recognizer, comparer)
    if arguments.json:
        print(json.dumps(as_json(result), indent=1))
    else:
        for line in as_text(result, arguments.top or _ROWS_IN_TEXT):
            print(line)
    if arguments.html:
        write_lines(arguments.html, as_html(result, arguments.top or _ROWS_IN_HTML))
        DEFAULT_LOGGER.info(f"Wrote {arguments.html}")


def _stated_orders(arguments: Namespace, sources: Sequence["Source"]) -> list["LabelOrder | None"]:
    """The `label_order` of each source. In a config, each dataset may have its own."""
    from ppdata.datasets.dictionary_building import without_transforms
    from ppdata.datasets.section import Placement, mode_named

    config = config_of(arguments) if arguments.config else {}
    # Opening the datasets a second time takes a while, and few configs need it.
    if arguments.label_order or "label_order" not in repr(config):
        return [arguments.label_order] * len(sources)
    mode = mode_named(arguments.mode)
    mix = without_transforms(config[mode]["dataset"], config.get("Global") or {}, Placement(f"{mode}.dataset", mode))
    return [dataset.label_order for dataset in mix.datasets for _ in dataset.sources]
