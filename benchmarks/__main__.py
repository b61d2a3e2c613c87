"""Run ppdata and its peers in turn, on the same config, data and worker count."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.arguments import add_data_folders, add_timing
from benchmarks.cases import CASES, TABLE_CASES, Case
from benchmarks.environment import prepare_environment
from benchmarks.measure import in_own_process
from benchmarks.statistics import compare
from benchmarks.timing import FIRST_BATCH, time_case, time_first_batch


def main() -> None:
    known = [*CASES, FIRST_BATCH]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default the table's; any of {', '.join(known)}")
    add_data_folders(parser)
    add_timing(parser, seconds=3, out="table.json")
    parser.add_argument("--statistics", type=int, metavar="N", help="compare the augmentation of N samples instead")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(known):
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join(known)}")
    prepare_environment()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.cases or [*TABLE_CASES, FIRST_BATCH]:
            if name == FIRST_BATCH:
                time_first_batch(arguments, Path(scratch))
            elif arguments.statistics:
                _print_statistics(CASES[name], arguments, Path(scratch))
            else:
                time_case(name, CASES[name], arguments, Path(scratch))


def _print_statistics(case: Case, arguments: argparse.Namespace, scratch: Path) -> None:
    config = case.build(arguments.configs, arguments.corpus.resolve(), scratch, arguments.workers)
    count = arguments.statistics
    print(f"\n{case.config}, {case.mode}")
    ours, theirs = (in_own_process("statistics", name, config, case.mode, count) for name in ("ppdata", "PaddleOCR"))
    print(f"  {'mean of':16}{'ppdata':>10}{'PaddleOCR':>10}{'standard errors apart':>24}")
    for name in ours:
        print("  {:16}{:10.4f}{:10.4f}{:24.1f}".format(name, *compare(ours[name], theirs[name])), flush=True)


main()
