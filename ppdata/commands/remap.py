"""Move a recognizer's weights to another dictionary, so that it keeps what it knows.

The new dictionary is that of the config. It may be larger, smaller or in another order than the old one.
This works for PP-OCRv3 to v6, for distilled pairs, and for ppdata's CompactCRNN.

examples:
  ppdata remap PP-OCRv5_mobile_rec_pretrained.pdparams start.pdparams --dict ppocrv5_dict.txt -c my.yml
  ppdata remap output/rec_ctc/best_accuracy.pdparams start.pdparams -c my.yml
"""

from argparse import ArgumentParser, Namespace

from ppdata.commands.arguments import add_config, add_force, config_of, user_path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=user_path, metavar="OLD.pdparams", help="the weights to read")
    parser.add_argument("new", type=user_path, metavar="NEW.pdparams", help="the file to write")
    parser.add_argument(
        "--dict",
        type=user_path,
        metavar="FILE",
        help="the dictionary that OLD was trained with; a checkpoint of ppdata train needs none",
    )
    add_config(parser)
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.commands.models.remapping import remap_file

    inputs = [path for path in (arguments.config, arguments.dict) if path is not None]
    remap_file(arguments.old, arguments.new, arguments.dict, config_of(arguments), arguments.force, inputs)
