"""Score a checkpoint of ppdata train on a config's Eval section.

By default, the checkpoint is Global.checkpoints, or else the best one in Global.save_model_dir.
For a PaddleOCR inference folder or an ONNX file, use: ppdata audit -c FILE --mode Eval --model MODEL

examples:
  ppdata eval -c configs/rec_ctc.yml
  ppdata eval -c configs/rec_ctc.yml --model output/rec_ctc/latest --mode Test --json
"""

import json
from argparse import ArgumentParser, Namespace

from ppdata.commands.arguments import add_config, config_of, user_path

_JSON_VERSION = 1


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("--model", type=user_path, help="the checkpoint, such as output/rec_ctc/latest")
    parser.add_argument("--mode", choices=("Eval", "Test"), default="Eval", help="the section (default: Eval)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def run(arguments: Namespace) -> None:
    config = config_of(arguments)
    # These import Paddle, which is slow.
    from ppdata.commands.train.evaluating import choose_checkpoint, evaluate_checkpoint
    from ppdata.commands.train.trainer import format_scores

    checkpoint = choose_checkpoint(arguments.model, config, arguments.opt or [])
    evaluation, stats = evaluate_checkpoint(checkpoint, config, arguments.mode)
    if arguments.json:
        left_out = sum(sum(counts.values()) for counts in stats.left_out.values())
        result = {"checkpoint": str(checkpoint), "samples": stats.delivered, "left_out": left_out}
        print(json.dumps({"version": _JSON_VERSION, **result, **evaluation.scores}, indent=1))
        return
    print("\n  ".join(["Some predictions:", *evaluation.predictions]))
    print(f"{checkpoint} on {stats.delivered} samples of {arguments.mode}: {format_scores(evaluation.scores)}")
