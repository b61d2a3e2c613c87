"""The command-line arguments that the benchmarks share."""

from argparse import ArgumentParser
from pathlib import Path


def add_data_folders(parser: ArgumentParser) -> None:
    parser.add_argument("--configs", type=Path, required=True, help="PaddleOCR's configs folder")
    parser.add_argument("--corpus", type=Path, required=True, help="real data, laid out as docs/benchmarks.md says")
