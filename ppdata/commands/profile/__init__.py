"""Time each operator, and the loader by worker count, and say which count to use.

examples:
  ppdata profile -c my.yml
  ppdata profile -c my.yml --mode Eval --seconds 5
"""

from argparse import ArgumentParser, Namespace

from ppdata.base.resources import usable_cores
from ppdata.commands.arguments import add_config, config_of

_NEARLY = 0.9  # of the best rate; fewer workers leave cores for the trainer


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser, mode=True)
    parser.add_argument("--seconds", type=float, default=2, help="the length of each timing; by default 2")


def run(arguments: Namespace) -> None:
    from ppdata.builder import build_parts
    from ppdata.commands.profile.timing import time_loader, time_operators
    from ppdata.commands.tracing import leaving_no_dictionary

    seconds = max(0.01, arguments.seconds)
    with leaving_no_dictionary(config_of(arguments)) as config:
        assembly = build_parts(config, arguments.mode)
        times = time_operators(assembly, seconds)
        print("Microseconds a sample, on one core. Warps and maps are computed by the step that first needs them.")
        for step, taken in times.items():
            print(f"  {step:28}{taken * 1e6:10,.1f}{taken / sum(times.values()):6.0%}")
        print("Samples a second, by num_workers:", flush=True)
        cores, rates = usable_cores(), {}
        for workers in sorted({0, cores, *(2**power for power in range(cores.bit_length()))}):
            rates[workers] = time_loader(config, assembly.mode, workers, seconds)
            print(f"  {workers:<28}{rates[workers]:10,.0f}", flush=True)
    # Without a worker, nothing is loaded while the model computes.
    best = next(
        workers for workers, rate in rates.items() if workers and rate >= _NEARLY * max(list(rates.values())[1:])
    )
    print(f"Use {assembly.mode}.loader.num_workers={best}, or fewer if your model takes fewer samples a second.")
