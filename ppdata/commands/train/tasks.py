"""Creating the task that a config names. A config for any other model is refused, so that no wrong model is trained."""

from collections.abc import Mapping
from typing import Any

from ppdata.base.errors import ConfigError
from ppdata.base.options import as_mapping, parse
from ppdata.commands.train.classification import CompactCls
from ppdata.commands.train.detection import CompactDB
from ppdata.commands.train.recognition import CompactCRNN
from ppdata.commands.train.retrieval import CompactRecipe
from ppdata.commands.train.sequences import CompactCoder, CompactFormula
from ppdata.commands.train.task import Task

_TASKS: dict[str, type[Task]] = {
    task.__name__: task for task in [CompactCRNN, CompactDB, CompactCls, CompactFormula, CompactCoder, CompactRecipe]
}
# PaddleOCR builds a model from these keys of `Architecture`.
_PADDLEOCR_PARTS = ("Transform", "Backbone", "Neck", "Head", "Models")
_USE_PADDLEOCR = (
    "To train PaddleOCR's models on ppdata's loader, go to a PaddleOCR checkout and run "
    "`ppdata run tools/train.py -c CONFIG`."
)


def create_task(config: Mapping[str, Any]) -> Task:
    settings = as_mapping(config.get("Architecture"), "Architecture")
    algorithm = settings.pop("algorithm", None)
    if not isinstance(algorithm, str) or algorithm not in _TASKS:
        problem = "no model is named" if algorithm is None else f"ppdata has no model {algorithm!r}"
        raise ConfigError(
            f"Architecture.algorithm: {problem}. ppdata's models are {', '.join(_TASKS)}. {_USE_PADDLEOCR}"
        )
    task_class = _TASKS[algorithm]
    for part in _PADDLEOCR_PARTS:
        # An empty part, such as `Transform:`, is allowed.
        if settings.pop(part, None):
            raise ConfigError(f"Architecture.{part}: {algorithm} has no parts to choose. {_USE_PADDLEOCR}")
    model_type = settings.pop("model_type", task_class.model_type)
    if model_type != task_class.model_type:
        raise ConfigError(
            f"Architecture.model_type: {algorithm} is a {task_class.model_type} model, not {model_type!r}."
        )
    for section, expected_name in task_class.section_names.items():
        name = as_mapping(config.get(section), section).get("name", expected_name)
        if name != expected_name:
            raise ConfigError(f"{section}.name: {algorithm} has only {expected_name}, not {name!r}. {_USE_PADDLEOCR}")
    return parse(task_class, settings, "Architecture")
