"""Train one of the compact reference models.

examples:
  ppdata train -c configs/rec_ctc.yml
  ppdata train -c configs/rec_ctc.yml -o Global.epoch_num=20 Global.checkpoints=output/rec_ctc/latest
"""

from argparse import ArgumentParser, Namespace

from ppdata.commands.arguments import add_config, config_of


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)


def run(arguments: Namespace) -> int:
    config = config_of(arguments)
    from ppdata.commands.train.stopping import Stopped
    from ppdata.commands.train.trainer import train

    try:
        train(config)
    except Stopped as stop:
        return 128 + stop.number
    return 0
