"""A config's `dataset` section: where it stands, and the keys that every dataset has."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from ppdata.base.errors import ConfigError
from ppdata.base.options import OneOrMore, Proportion, options
from ppdata.base.surroundings import Surroundings
from ppdata.text.direction import LabelOrder

_MODES = {"train": "Train", "eval": "Eval", "valid": "Eval", "test": "Test"}


def mode_named(name: str) -> str:
    """`Train`, `Eval` or `Test`, from any way to spell it."""
    if str(name).lower() not in _MODES:
        raise ConfigError(f"Unknown mode {name!r}. The modes are Train, Eval and Test.")
    return _MODES[name.lower()]


@dataclass(frozen=True)
class Placement:
    """What a dataset needs to know about the config and the program around its own section."""

    where: str = "dataset"  # the section's path, such as `Train.dataset`, for messages
    mode: str = "Train"
    shape: tuple[int, int] | None = None  # the first (height, width) of a multi-scale sampler, if there is one
    surroundings: Surroundings = field(default_factory=Surroundings)


@options
class DatasetOptions:
    """The keys that every dataset has."""

    name: str = ""
    transforms: list[Any] | None = None
    ratio_list: OneOrMore[Proportion] | None = None  # the fraction of each source that an epoch uses
    ext_op_transform_idx: NonNegativeInt = 2  # how many of the first operators an extra sample goes through
    label_order: LabelOrder | None = None  # of right-to-left labels; it overrides the one in Global
    max_bad_ratio: Proportion | None = None
    validation_split: Annotated[float, Field(ge=0, lt=1)] | None = None
    split_seed: int = 42
    split_shuffle: bool = True
