"""Write a starter config with comments. It runs at once, on generated data.

examples:
  ppdata new rec
  ppdata new det --out my_detector.yml
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ppdata.base.atomic_files import write_lines
from ppdata.commands.arguments import add_force, check_targets, user_path

_CONFIG_BY_TASK = {
    "rec": "rec_ctc",
    "balanced": "rec_balanced",
    "det": "det_db",
    "cls": "cls_angle",
    "formula": "formula_zip",
    "handwriting": "handwriting_ctc",
    "code": "image_to_code",
    "recipe": "recipe_multimodal",
}
_TASK_BY_CONFIG = {config: task for task, config in _CONFIG_BY_TASK.items()}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("task", type=_task_named, choices=_CONFIG_BY_TASK, help="what the config trains")
    parser.add_argument("--out", type=user_path, metavar="FILE", help="where to write it (default: TASK.yml)")
    add_force(parser)


def run(arguments: Namespace) -> None:
    target = arguments.out or Path(f"{arguments.task}.yml")
    check_targets([target], arguments.force)
    starter = _folder_of_configs() / f"{_CONFIG_BY_TASK[arguments.task]}.yml"
    write_lines(target, starter.read_text("utf-8").splitlines())
    print(f"Wrote {target}. Put the paths of your data in it. Then run:")
    print(f"  ppdata check -c {target} && ppdata train -c {target}")


def _task_named(name: str) -> str:
    """The name of a config, such as `rec_ctc`, also stands for its task."""
    return _TASK_BY_CONFIG.get(name, name)


def _folder_of_configs() -> Path:
    """An installed package has the configs inside it. In ppdata's repository, they lie beside the package."""
    package = Path(__file__).resolve().parent.parent
    if (package / "configs").is_dir():
        return package / "configs"
    return package.parent / "configs"
