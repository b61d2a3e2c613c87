"""Write a commented starter config, which runs at once on generated data.

examples:
  ppdata new rec
  ppdata new det --out my_detector.yml
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ppdata.base.atomic_files import write_lines
from ppdata.commands.arguments import add_force, check_targets, user_path

_CONFIGS = {
    "rec": "rec_ctc",
    "balanced": "rec_balanced",
    "det": "det_db",
    "cls": "cls_angle",
    "formula": "formula_zip",
    "handwriting": "handwriting_ctc",
    "code": "image_to_code",
    "recipe": "recipe_multimodal",
}


def add_arguments(parser: ArgumentParser) -> None:
    tasks = {name: task for task, name in _CONFIGS.items()}
    parser.add_argument("task", type=lambda name: tasks.get(name, name), choices=_CONFIGS)
    parser.add_argument("--out", type=user_path, metavar="FILE", help="by default TASK.yml")
    add_force(parser)


def run(arguments: Namespace) -> None:
    target, package = arguments.out or Path(f"{arguments.task}.yml"), Path(__file__).resolve().parent.parent
    check_targets(arguments, [target])
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"  # in a checkout
    write_lines(target, (folder / f"{_CONFIGS[arguments.task]}.yml").read_text("utf-8").splitlines())
    print(f"Wrote {target}. Put in your data's paths, and then: ppdata check -c {target} && ppdata train -c {target}")
