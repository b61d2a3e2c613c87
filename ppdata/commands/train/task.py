"""What the trainer needs to know about a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from paddle import Tensor, nn

from ppdata.base.errors import ConfigError, DataError
from ppdata.commands.models.weights import Weights
from ppdata.datasets.interface import BaseDataSet
from ppdata.loader.numpy_loader import NumpyLoader

T = TypeVar("T")

# A batch's fields by name. A field is a Paddle tensor, or a list if the collator does not stack it.
NamedBatch: TypeAlias = Mapping[str, Any]
# The trainer shows up to this many predictions at the end of a run.
MAX_PREDICTIONS_SHOWN = 10


class Evaluation(NamedTuple):
    scores: dict[str, float]
    predictions: list[str]  # some examples, as lines for the log


class Task:
    """A model, its loss and its metric. The settings of a subclass are the keys of the `Architecture` section.

    Attributes:
        model_type: the only value that `Architecture.model_type` may have.
        section_names: for sections such as `Loss`, the only `name` that each may have.
        train_keys: the fields that a training batch must have.
        eval_keys: the fields that an evaluation batch must have.
        indicators: the scores that `Metric.main_indicator` may name. The first is the default.
    """

    model_type: ClassVar[str]
    section_names: ClassVar[Mapping[str, str]]
    train_keys: ClassVar[Sequence[str]]
    eval_keys: ClassVar[Sequence[str]]
    indicators: ClassVar[Sequence[str]]

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> nn.Layer:
        """Make the model for this training dataset. The trainer calls this before the other methods."""
        raise NotImplementedError

    def loss(self, model: nn.Layer, batch: NamedBatch) -> Tensor:
        raise NotImplementedError

    def evaluate(self, model: nn.Layer, batches: Iterable[NamedBatch]) -> Evaluation:
        raise NotImplementedError

    def class_names(self) -> Sequence[str] | None:
        """What the model's indices stand for, such as the dictionary's entries. Resuming needs the same names."""
        return None

    def adapt_pretrained(self, path: Path, weights: Weights) -> Weights:
        """Change the weights of `Global.pretrained_model` before they are loaded."""
        return weights

    def line_input(self, dataset: BaseDataSet) -> dict[str, Any] | None:
        """For a recognizer, the settings of a `LineInput` that prepares images as this dataset does."""
        return None


def find_operator(dataset: BaseDataSet, cls: type[T]) -> T:
    """Return the first operator of this class. In a mix of datasets, only the first dataset is searched."""
    first_dataset = dataset.datasets[0]
    for operator in first_dataset.ops:
        if isinstance(operator, cls):
            return operator
    raise ConfigError(f"{first_dataset.where}.transforms: this model needs {cls.__name__}.")


def with_names(fields: list[Any], loader: NumpyLoader) -> NamedBatch:
    return dict(zip(loader.field_names, fields, strict=False))


def named_batches(loader: NumpyLoader) -> Iterator[NamedBatch]:
    """The batches of an evaluation."""
    has_batches = False
    for fields in loader:
        has_batches = True
        yield with_names(fields, loader)
    if not has_batches:
        raise DataError(f"{loader.dataset.datasets[0].where}: every sample was left out, so there is nothing to score.")


def check_has_fields(loader: NumpyLoader, needed: Sequence[str]) -> None:
    missing = [name for name in needed if name not in loader.field_names]
    if missing:
        where = loader.dataset.datasets[0].where
        raise ConfigError(
            f"{where}: this model needs {', '.join(missing)} in its batches. See KeepKeys and collate_fn."
        )
