"""Run ppdata and its peers in turn, on the same config, data and worker count."""

import argparse
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import peers
from benchmarks.arguments import add_data_folders
from benchmarks.cases import CASES, Case
from benchmarks.measure import in_own_process
from benchmarks.statistics import compare


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all: {', '.join(CASES)}")
    add_data_folders(parser)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=8, help="the length of one timing")
    parser.add_argument("--rounds", type=int, default=3, help="timings of each loader")
    parser.add_argument("--statistics", type=int, metavar="N", help="compare the augmentation of N samples instead")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join(CASES)}")
    cases = {name: CASES[name] for name in arguments.cases or CASES}
    peers.install(dali=any("DALI" in case.peers for case in cases.values()))
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in cases.items():
            config = case.build(arguments.configs, arguments.corpus.resolve(), Path(scratch), arguments.workers)
            print(
                f"\n{name}: {case.config}, {case.mode}, {config[case.mode]['loader']['num_workers']} workers",
                flush=True,
            )
            if arguments.statistics:
                _print_statistics(case, config, arguments.statistics)
            else:
                _print_speeds(case, config, arguments.seconds, arguments.rounds)


def _print_speeds(case: Case, config: dict[str, Any], seconds: float, rounds: int) -> None:
    loaders = ["ppdata", *case.peers, "floor"]
    runs = [
        {name: in_own_process("speed", name, config, case.mode, seconds) for name in loaders} for _ in range(rounds)
    ]
    for name in loaders:
        rate, memory = (median(run[name][figure] for run in runs) for figure in ("rate", "memory"))
        ratios = [run["ppdata"]["rate"] / run[name]["rate"] for run in runs]
        verdict = f"ppdata is {median(ratios):.3g}x ({min(ratios):.3g} to {max(ratios):.3g})" * (name != "ppdata")
        print(f"  {name:12}{rate:9,.0f} samples/s{memory / 1e6:8,.0f} MB   {verdict}", flush=True)


def _print_statistics(case: Case, config: dict[str, Any], count: int) -> None:
    ours, theirs = (in_own_process("statistics", name, config, case.mode, count) for name in ("ppdata", "PaddleOCR"))
    print(f"  {'mean of':16}{'ppdata':>10}{'PaddleOCR':>10}{'standard errors apart':>24}")
    for name in ours:
        print("  {:16}{:10.4f}{:10.4f}{:24.1f}".format(name, *compare(ours[name], theirs[name])), flush=True)


main()
