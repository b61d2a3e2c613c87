"""Write a starter config with comments. It runs at once, on your data or on generated data.

Without --val, a fifth of --train is kept for validation. Without --dict, a dictionary is written beside the config.

examples:
  ppdata new rec
  ppdata new rec --train data/train.txt --val data/val.txt --dict dict.txt
  ppdata new det --train train.txt --val val.txt --data-dir scans --out my_detector.yml
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ppdata.base.atomic_files import replacing_together, write_lines
from ppdata.base.errors import ConfigError
from ppdata.commands.arguments import add_force, check_targets, user_path

if TYPE_CHECKING:
    from ppdata.commands.new.starter import Starter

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

_LABEL_OPTIONS = ("train", "val", "data_dir", "encoding")
# The options for its data that each task takes. The first one is needed with any of the others.
_OPTIONS_BY_TASK = {
    "rec": (*_LABEL_OPTIONS, "dict"),
    "handwriting": (*_LABEL_OPTIONS, "dict"),
    "det": _LABEL_OPTIONS,
    "cls": _LABEL_OPTIONS,
    "formula": ("data_dir", "dict"),
    "code": ("data_dir", "dict"),
    "recipe": ("data_dir", "dict"),
    "balanced": (),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("task", type=_task_named, choices=_CONFIG_BY_TASK, help="what the config trains")
    parser.add_argument("--train", type=user_path, metavar="LABELS", help="the label file or the LMDB to train on")
    parser.add_argument("--val", type=user_path, metavar="LABELS", help="the label file or the LMDB to evaluate on")
    parser.add_argument(
        "--data-dir",
        type=user_path,
        metavar="DIR",
        help="the folder that image paths start from (default: each label file's folder)",
    )
    parser.add_argument("--dict", type=user_path, metavar="FILE", help="the dictionary")
    parser.add_argument("--encoding", help="the label files' text encoding (default: UTF-8)")
    parser.add_argument("--out", type=user_path, metavar="FILE", help="where to write it (default: TASK.yml)")
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.commands.new.starter import Starter

    target = arguments.out or Path(f"{arguments.task}.yml")
    _check_options(arguments)
    check_targets([target], arguments.force, inputs=_given_files(arguments))
    starter = Starter(_CONFIG_BY_TASK[arguments.task])
    if arguments.train or arguments.data_dir:
        _write_for_users_data(starter, target, arguments)
        print(f"Wrote {target}. Now run:")
    else:
        write_lines(target, starter.text.splitlines())
        print(f"Wrote {target}. Put the paths of your data in it. Then run:")
    shown_target = f'"{target}"' if " " in str(target) else target
    print(f"  ppdata check -c {shown_target}")
    print(f"  ppdata train -c {shown_target}")


def _write_for_users_data(starter: "Starter", target: Path, arguments: Namespace) -> None:
    from ppdata.commands.new.fitting import fit_to_labels, set_dictionary
    from ppdata.text.dictionary import write_dictionary

    starter.remove_remarks_on_examples()
    new_dictionary = None
    entries = []
    if arguments.train:
        if "dict" in _OPTIONS_BY_TASK[arguments.task] and not arguments.dict:
            new_dictionary = target.with_name(f"{target.stem}_dict.txt")
            check_targets([new_dictionary], arguments.force, inputs=_given_files(arguments))
        entries = fit_to_labels(starter, arguments, new_dictionary)
    else:
        starter.set("data_dir", arguments.data_dir)
        if arguments.dict:
            set_dictionary(starter, arguments.dict)
    with replacing_together([target, new_dictionary] if new_dictionary else [target]) as drafts:
        drafts[0].write_bytes(starter.text.encode())
        if new_dictionary:
            write_dictionary(drafts[1], entries)
    if new_dictionary:
        print(f"Wrote {new_dictionary}: {len(entries)} entries, from the labels.")


def _check_options(arguments: Namespace) -> None:
    allowed = _OPTIONS_BY_TASK[arguments.task]
    given = [name for name in (*_LABEL_OPTIONS, "dict") if getattr(arguments, name) is not None]
    for name in given:
        value = getattr(arguments, name)
        if name not in allowed:
            fix = f"It takes {', '.join(map(_as_option, allowed))}." if allowed else "Put the paths in the config."
            raise ConfigError(f"`ppdata new {arguments.task}` does not take {_as_option(name)}. {fix}")
        if isinstance(value, Path) and not value.exists():
            raise ConfigError(f"{_as_option(name)}: there is no {value.absolute()}.")
    if given and allowed[0] not in given:
        raise ConfigError(f"With {_as_option(given[0])}, also give {_as_option(allowed[0])}.")
    if given and arguments.task == "formula" and not arguments.dict:
        raise ConfigError("For your own formulas, also give their tokens with --dict.")


def _given_files(arguments: Namespace) -> list[Path]:
    return [path for path in (arguments.train, arguments.val, arguments.dict, arguments.data_dir) if path]


def _as_option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _task_named(name: str) -> str:
    """The name of a config, such as `rec_ctc`, also stands for its task."""
    return _TASK_BY_CONFIG.get(name, name)
