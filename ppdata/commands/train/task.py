"""What the trainer needs to know about a model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from ppdata.base.errors import ConfigError
from ppdata.datasets.interface import BaseDataSet
from ppdata.loader.numpy_loader import NumpyLoader

T = TypeVar("T")
Batch = Mapping[str, Any]  # fields by name
SHOWN = 10  # predictions, at the end of a run


class Task:
    """A model, its loss and its metric. A subclass's options are the keys of the `Architecture` section."""

    model_type: ClassVar[str]
    # The only names that these sections may hold, since the task does nothing else.
    sections: ClassVar[Mapping[str, str]]
    train_keys: ClassVar[Sequence[str]]
    eval_keys: ClassVar[Sequence[str]]
    indicators: ClassVar[Sequence[str]]  # the scores that can choose the best checkpoint; the default first

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> Any:
        """The model, a `paddle.nn.Layer`."""
        raise NotImplementedError

    def loss(self, model: Any, batch: Batch) -> Any:
        raise NotImplementedError

    def evaluate(self, model: Any, batches: Iterable[Batch]) -> tuple[dict[str, float], list[str]]:
        """Scores, and some predictions to show."""
        raise NotImplementedError

    def meaning(self) -> Any:
        """What the model's outputs stand for, as JSON. A checkpoint with another meaning cannot be resumed."""
        return None


def operator_of(dataset: BaseDataSet, kind: type[T]) -> T:
    for operator in dataset.datasets[0].ops:
        if isinstance(operator, kind):
            return operator
    raise ConfigError(f"{dataset.datasets[0].where}.transforms: this model needs {kind.__name__}.")


def field_names(loader: NumpyLoader, needed: Sequence[str]) -> Sequence[str]:
    if missing := [name for name in needed if name not in loader.field_names]:
        where = loader.dataset.datasets[0].where
        raise ConfigError(
            f"{where}: this model needs {', '.join(missing)} in its batches. See KeepKeys and collate_fn."
        )
    return loader.field_names
