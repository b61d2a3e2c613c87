"""A config's `loader` section."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, NonNegativeFloat, NonNegativeInt, PositiveInt

from ppdata.base.options import Proportion, options
from ppdata.base.resources import auto_workers
from ppdata.loader.processes import CAN_FORK, StartMethod

DEFAULT_MAX_BAD_RATIO = 0.25


def _resolve_auto(value: object) -> object:
    return auto_workers() if value == "auto" else value


def _check_start_method(method: StartMethod | None) -> StartMethod | None:
    if method == "fork" and not CAN_FORK:
        raise ValueError("only Linux can fork. Use spawn, or leave out start_method")
    return method


@options
class LoaderOptions:
    spellings: ClassVar = {"batch_size": "batch_size_per_card"}

    batch_size_per_card: PositiveInt | None = None
    shuffle: bool | None = None  # by default, only in training
    drop_last: bool = False
    num_workers: Annotated[NonNegativeInt, BeforeValidator(_resolve_auto)] = 0
    start_method: Annotated[StartMethod | None, AfterValidator(_check_start_method)] = None
    prefetch: PositiveInt = 2
    timeout: NonNegativeFloat = 600
    max_bad_ratio: Proportion | None = None
    collate_fn: Any = None  # a collator's name, or a function
    # PaddleOCR's configs have these two keys. They change nothing here.
    use_shared_memory: object = None
    num_sections: object = None
