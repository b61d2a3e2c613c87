"""Time each operator and the whole loader, and say how many workers to use.

examples:
  ppdata profile -c my.yml
  ppdata profile -c my.yml --mode Eval --seconds 5
"""

from argparse import ArgumentParser, Namespace

from ppdata.base.resources import usable_cores
from ppdata.commands.arguments import add_config, add_mode, config_of

_MIN_SECONDS = 0.01
# We suggest the fewest workers that reach this share of the best rate, because the trainer needs cores too.
_MIN_SHARE_OF_BEST_RATE = 0.9


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_mode(parser)
    parser.add_argument("--seconds", type=float, default=2, help="how long each measurement takes (default: 2)")


def run(arguments: Namespace) -> None:
    from ppdata.builder import build_parts
    from ppdata.commands.profile.timing import has_paddle, time_loader, time_steps
    from ppdata.commands.temporary_dictionary import with_temporary_dictionary

    seconds = max(_MIN_SECONDS, arguments.seconds)
    with with_temporary_dictionary(config_of(arguments)) as config:
        parts = build_parts(config, arguments.mode)
        _print_step_times(time_steps(parts, seconds))
        if not has_paddle():
            print("Paddle is not installed, so the loader is timed with NumPy arrays.")
        print("Samples per second, by num_workers:", flush=True)
        rates: dict[int, float] = {}
        for workers in _worker_counts_to_try():
            rates[workers] = time_loader(config, parts.mode, workers, seconds)
            print(f"  {workers:<28}{rates[workers]:10,.0f}", flush=True)
    setting = f"{parts.mode}.loader.num_workers={_suggest_worker_count(rates)}"
    print(f"Use {setting}. Fewer workers are enough if your model needs fewer samples per second.")


def _print_step_times(seconds_by_step: dict[str, float]) -> None:
    print("Microseconds per sample, on one core. A warp or a target map counts for the first step that needs it.")
    total = sum(seconds_by_step.values())
    for step, seconds in seconds_by_step.items():
        print(f"  {step:28}{seconds * 1e6:10,.1f}{seconds / total:6.0%}")


def _worker_counts_to_try() -> list[int]:
    """On 6 cores, these are 0, 1, 2, 4 and 6."""
    cores = usable_cores()
    counts = [0]
    count = 1
    while count < cores:
        counts.append(count)
        count *= 2
    return [*counts, cores]


def _suggest_worker_count(rates: dict[int, float]) -> int:
    # We never suggest 0. Without a worker, nothing is loaded while the model computes.
    rates = {workers: rate for workers, rate in rates.items() if workers > 0}
    good_enough = _MIN_SHARE_OF_BEST_RATE * max(rates.values())
    return min(workers for workers, rate in rates.items() if rate >= good_enough)
