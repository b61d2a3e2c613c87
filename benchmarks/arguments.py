"""The command-line arguments that the benchmarks share."""

from argparse import ArgumentParser
from pathlib import Path


def add_configs_folder(parser: ArgumentParser) -> None:
    parser.add_argument("--configs", type=Path, required=True, help="PaddleOCR's configs folder")


def add_data_folders(parser: ArgumentParser) -> None:
    add_configs_folder(parser)
    parser.add_argument("--corpus", type=Path, required=True, help="real data, laid out as docs/benchmarks.md says")


def add_results_file(parser: ArgumentParser, name: str) -> None:
    help_text = "the JSON file for the figures; those of other cases stay in it (default: %(default)s)"
    parser.add_argument("--out", type=Path, default=Path("output", "benchmarks", name), help=help_text)


def add_timing(parser: ArgumentParser, seconds: float, out: str) -> None:
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=seconds, help="the length of one timing")
    parser.add_argument("--rounds", type=int, default=1, help="timings of each loader; the median counts")
    add_results_file(parser, out)
