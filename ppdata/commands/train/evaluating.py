"""Scoring a saved checkpoint. It needs neither the training data nor an optimizer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import paddle

from ppdata.base.errors import ConfigError
from ppdata.base.options import as_mapping
from ppdata.base.stats import Stats
from ppdata.builder import build_dataloader
from ppdata.commands.models.weights import BEST, WEIGHTS_ENDING, find_file, read_progress, read_weights, saved_entries
from ppdata.commands.train.checkpoint import names_that_do_not_fit
from ppdata.commands.train.recognition import CompactCRNN
from ppdata.commands.train.task import Evaluation, Task, check_has_fields, named_batches
from ppdata.commands.train.tasks import create_task
from ppdata.commands.train.trainer import parse_run_options, select_device

_USE_AUDIT = "To score an exported recognizer, use: ppdata audit -c FILE --mode Eval --model MODEL"


def choose_checkpoint(given: Path | None, config: Mapping[str, Any], overrides: Sequence[str]) -> Path:
    """Return the file of the weights."""
    if given is not None:
        if given.suffix == ".onnx" or any(given.glob("inference.*")):
            raise ConfigError(f"--model: {given} is no checkpoint of ppdata train. {_USE_AUDIT}")
        return find_file(given, WEIGHTS_ENDING, "--model", BEST)
    create_task(config)  # If the config is for another model, that is the error to report.
    settings = parse_run_options(as_mapping(config.get("Global"), "Global"))
    # In the file, this key names the weights from before the training. With -o, it names those to score.
    asks_for_pretrained = any(override.startswith("Global.pretrained_model=") for override in overrides)
    if asks_for_pretrained and settings.pretrained_model:
        return find_file(settings.pretrained_model, WEIGHTS_ENDING, "Global.pretrained_model")
    if settings.checkpoints:
        return find_file(settings.checkpoints, WEIGHTS_ENDING, "Global.checkpoints")
    if not any(settings.save_model_dir.glob(f"*{WEIGHTS_ENDING}")):
        raise ConfigError(f"{settings.save_model_dir.absolute()} has no checkpoint. Train first, or give --model.")
    return find_file(settings.save_model_dir, WEIGHTS_ENDING, "Global.save_model_dir", BEST)


def evaluate_checkpoint(path: Path, config: Mapping[str, Any], mode: str) -> tuple[Evaluation, Stats]:
    task = create_task(config)
    weights = read_weights(path)
    select_device(parse_run_options(as_mapping(config.get("Global"), "Global")).use_gpu)
    with build_dataloader(config, mode) as loader, paddle.no_grad():
        check_has_fields(loader, task.eval_keys)
        model = task.build(config, loader.dataset)
        _check_classes(path, task)
        unfit_names = names_that_do_not_fit(model, weights)
        if unfit_names:
            raise ConfigError(
                f"{path} is from another model or dictionary: {', '.join(unfit_names):.300} do not fit. "
                "Use the config that it was trained with."
            )
        model.set_state_dict(weights)
        model.eval()
        return task.evaluate(model, named_batches(loader)), loader.stats


def _check_classes(path: Path, task: Task) -> None:
    """With the classes in another order, the weights would fit, but the scores would mean nothing."""
    class_names = list(task.class_names() or [])
    if isinstance(task, CompactCRNN):
        saved = saved_entries(path)
        is_same = saved is None or class_names[1:] in (saved, [*saved, " "])
    else:
        saved = read_progress(path).get("meaning")
        is_same = saved is None or class_names == saved
    if not is_same:
        raise ConfigError(
            f"{path} was trained with another dictionary than the config's. Use the config that it was trained with. "
            "A recognizer can also be moved to this dictionary, with ppdata remap."
        )
