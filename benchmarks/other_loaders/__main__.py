"""Time DALI on the CPU, SPDL, Grain and PyTorch's DataLoader beside ppdata, and keep each one's best setup.

python -m benchmarks.other_loaders --configs DIR --corpus DIR

The first run installs them in .peers/other-loaders, which takes about 7 GB.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.arguments import add_data_folders, add_timing
from benchmarks.cases import CASES
from benchmarks.environment import require_users_versions
from benchmarks.measure import in_own_process
from benchmarks.other_loaders.setups import SETUPS
from benchmarks.results import save_result

_CASES = ("rec-eval-jpeg", "rec-eval")
_ENVIRONMENT = peers.HOME / "other-loaders"


def _install() -> Path:
    python = _ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
    peers.pip(python, "install", "-r", str(Path(__file__).with_name("requirements.txt")))
    return python


def _time_case(name: str, arguments: argparse.Namespace, python: Path, scratch: Path) -> None:
    config = CASES[name].build(arguments.configs, arguments.corpus.resolve(), scratch, arguments.workers)
    setups = [f"{loader}: {setup}" for loader in arguments.loaders for setup in SETUPS[loader]]
    rates: dict[str, list[int]] = {setup: [] for setup in ("ppdata", *setups)}
    for _ in range(arguments.rounds):
        for setup, own_rates in rates.items():
            own_python = sys.executable if setup == "ppdata" else python
            figures = in_own_process("speed", setup, config, "Eval", arguments.seconds, python=own_python)
            own_rates.append(round(figures["rate"]))
            cost = f"{figures['cpu_seconds'] * 1e6:.0f} microseconds of CPU time for each"
            print(f"  {name}, {setup}: {own_rates[-1]:,} samples/s, {cost}", flush=True)

    best = {}
    for loader in arguments.loaders:
        setup = max(SETUPS[loader], key=lambda setup: median(rates[f"{loader}: {setup}"]))
        ratio = median(rates["ppdata"]) / median(rates[f"{loader}: {setup}"])
        best[loader] = {"setup": setup, "ratio": round(ratio, 3)}
        print(f"{name}: ppdata is {ratio:.2f} times as fast as {loader} at its best ({setup})", flush=True)
    save_result(arguments.out, name, {"samples_per_second": rates, "best": best})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_data_folders(parser)
    add_timing(parser, seconds=3, out="other_loaders.json")
    parser.add_argument("--loaders", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--cases", nargs="+", choices=_CASES, default=_CASES)
    parser.add_argument("--python", type=Path, help="of an environment that already has the other loaders")
    arguments = parser.parse_args()
    require_users_versions()
    python = arguments.python or _install()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.cases:
            _time_case(name, arguments, python, Path(scratch))


if __name__ == "__main__":
    main()
