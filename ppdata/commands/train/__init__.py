"""Train one of the compact reference models.

examples:
  ppdata train -c configs/rec_ctc.yml
  ppdata train -c configs/rec_ctc.yml -o Global.epoch_num=20 Global.checkpoints=output/rec_ctc/latest
"""

from argparse import ArgumentParser, Namespace

from ppdata.commands.arguments import add_config, config_of

# By the shells' custom, a program that a signal has ended exits with this number plus the signal's number.
_EXIT_STATUS_FOR_SIGNALS = 128


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)


def run(arguments: Namespace) -> int:
    config = config_of(arguments)
    # These import Paddle, which is slow. The other commands do not need it.
    from ppdata.commands.train.stopping import Stopped
    from ppdata.commands.train.trainer import train

    try:
        train(config)
    except Stopped as stop:
        return _EXIT_STATUS_FOR_SIGNALS + stop.signal_number
    return 0
