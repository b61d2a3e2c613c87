"""Typed settings. A class declares them as fields, and `parse` checks a section of a config against those fields."""

import dataclasses
import inspect
from collections.abc import Hashable, Mapping
from copy import deepcopy
from functools import partial
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import BeforeValidator, Field
from pydantic.fields import FieldInfo
from typing_extensions import dataclass_transform

from ppdata.base.errors import ConfigError, UnknownKey, suggest
from ppdata.base.registry import is_ppdata_code
from ppdata.base.surroundings import Surroundings

T = TypeVar("T")

# One entry of a `pydantic.ValidationError`.
_Problem = Mapping[str, Any]


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


# A number from 0 to 1.
Proportion = Annotated[float, Field(ge=0, le=1)]
# A list that is not empty. A config may also give a single value, which becomes a list of one.
OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]


@dataclass_transform(kw_only_default=True)
def options(cls: type[T]) -> type[T]:
    """Turn the annotated fields of a class into settings that are checked.

        @options
        class Turn(Operator):
            angles: list[int] = [0, 90]
            prob: float = 0.5

    In a config, `Turn: {prob: 0.2}` now sets `prob`, and so does `Turn(prob=0.2)` in Python. A misspelled key, or a
    value of a wrong type, is an error. A field without a default is required.

    The class becomes a pydantic dataclass, so pydantic's types work, such as `PositiveInt`. A field of a type that
    pydantic does not know, such as `numpy.ndarray`, takes only an instance of that type.
    Write no `__init__`. Put further work into `__post_init__`, and raise `ValueError` there to refuse the settings.
    """
    # The `__init__` of a dataclass is generated, so nothing is lost when it is replaced.
    is_dataclass_already = "__dataclass_fields__" in vars(cls)
    if "__init__" in vars(cls) and not is_dataclass_already:
        raise TypeError(
            f"{cls.__name__} has both @options and an __init__, which would never run. "
            "Declare its settings as fields, and move the other work into __post_init__(self)."
        )
    _copy_mutable_defaults_for_each_instance(cls)
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True)
    return pydantic.dataclasses.dataclass(cls, kw_only=True, eq=False, config=config)  # type: ignore[return-value]


def _copy_mutable_defaults_for_each_instance(cls: type) -> None:
    """A dataclass refuses a default such as `[0, 90]`, because all its instances would share that one list."""
    for name, annotation in inspect.get_annotations(cls).items():
        default = vars(cls).get(name)
        is_mutable = not isinstance(default, Hashable | FieldInfo)
        # This looks at the text, because a module may keep its annotations as strings.
        is_setting = "ClassVar" not in str(annotation)
        if is_mutable and is_setting:
            setattr(cls, name, dataclasses.field(default_factory=partial(deepcopy, default)))


def has_options(cls: type) -> bool:
    """Whether this very class has the decorator `@options`. A subclass without it may define an `__init__`."""
    return pydantic.dataclasses.is_pydantic_dataclass(cls)


def option_names(cls: type) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def as_mapping(section: object, where: str) -> dict[str, Any]:
    """Return a copy of a config's section. `where` is its path in the config, such as `Train.loader`."""
    if section is None:  # YAML reads a heading with nothing under it as None.
        return {}
    if not isinstance(section, Mapping):
        raise ConfigError(f"{where}: expected `key: value` settings, but found {section!r}.")
    return dict(section)


def parse(cls: type[T], section: object, where: str) -> T:
    """Build an instance of an `@options` class from a section. Any mistake in the section is a `ConfigError`."""
    values = _with_main_spellings(cls, as_mapping(section, where), where, Surroundings())
    unknown = unknown_keys(cls, values)
    if unknown:
        raise unknown_key_error(cls, unknown[0], where)
    try:
        return cls(**values)
    except pydantic.ValidationError as error:
        messages = [_describe(problem, where) for problem in error.errors()]
        raise ConfigError("\n".join(messages)) from None


def parse_section(cls: type[T], section: object, where: str, surroundings: Surroundings) -> T:
    """Do what `parse` does, for the section of a dataset, a sampler or a loader.

    In these sections, PaddleOCR ignores many keys and checks few values. So under one of PaddleOCR's scripts, an
    unknown key or a wrong optional value is not an error. It is left out, with a warning.
    """
    if surroundings.is_strict:
        return parse(cls, section, where)
    values = _with_main_spellings(cls, as_mapping(section, where), where, surroundings)
    for key in unknown_keys(cls, values):
        surroundings.refuse_or_warn(unknown_key_error(cls, key, where), "It is ignored.")
        del values[key]
    try:
        return cls(**values)
    except pydantic.ValidationError as error:
        problems = error.errors()
    optional_names = _optional_names(cls)
    for problem in problems:
        if not problem["loc"]:  # The problem is about several settings together.
            continue
        key = str(problem["loc"][0])
        if key in optional_names and key in values:
            surroundings.refuse_or_warn(ConfigError(_describe(problem, where)), f"The default of {key} is used.")
            del values[key]
    return parse(cls, values, where)


def unknown_keys(cls: type, values: Mapping[str, Any]) -> list[str]:
    known = option_names(cls)
    return [key for key in values if key not in known]


def unknown_key_error(cls: type, key: str, where: str) -> UnknownKey:
    known = [*option_names(cls), *_other_spellings(cls)]
    advice = suggest(key, known) if known else f"{cls.__name__} takes no settings."
    is_field_without_type = isinstance(vars(cls).get(key), int | float | str | list | tuple)
    if is_field_without_type and not is_ppdata_code(cls):
        advice = f"To make {cls.__name__}.{key} a setting, give it a type, as in `prob: float = 0.5`."
    return UnknownKey(f"{where}.{key}: unknown key. {advice}")


def _optional_names(cls: type) -> list[str]:
    return [
        field.name
        for field in dataclasses.fields(cls)
        if field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    ]


def _other_spellings(cls: type) -> Mapping[str, str]:
    """A class may give its settings second names, as in `spellings = {"batch_size": "batch_size_per_card"}`."""
    return getattr(cls, "spellings", {})


def _with_main_spellings(cls: type, values: dict[str, Any], where: str, surroundings: Surroundings) -> dict[str, Any]:
    for spelling, name in _other_spellings(cls).items():
        if spelling not in values:
            continue
        value = values.pop(spelling)
        if name not in values:
            values[name] = value
        elif values[name] != value:
            error = ConfigError(f"{where}: {spelling} and {name} are one setting, but differ. Keep one of them.")
            surroundings.refuse_or_warn(error, f"{name} is used.")
    return values


def _describe(problem: _Problem, where: str) -> str:
    path = ".".join([where, *map(str, problem["loc"])])
    if problem["type"] == "missing":
        return f"{path}: this setting is required."
    if problem["type"] == "value_error":  # A validator or `__post_init__` raised it, with a message for the user.
        return f"{path}: {problem['ctx']['error']}"
    return f"{path}: {problem['msg']}, but it is {problem['input']!r}."
