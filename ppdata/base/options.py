"""Typed settings: a class declares them as fields, and `parse` checks a config section against it."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import BeforeValidator, Field
from typing_extensions import dataclass_transform

from ppdata.base.errors import ConfigError, UnknownKey, suggest
from ppdata.base.surroundings import Surroundings

T = TypeVar("T")

Proportion = Annotated[float, Field(ge=0, le=1)]
OneOrMore = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]), Field(min_length=1)
]


@dataclass_transform(kw_only_default=True)
def options(cls: type[T]) -> type[T]:
    """Make `cls` a dataclass whose fields are validated, whether they come from YAML or from Python."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    return pydantic.dataclasses.dataclass(cls, kw_only=True, eq=False, config=config)  # type: ignore[return-value]


def has_options(cls: type) -> bool:
    """Whether this very class has the decorator `@options`. A subclass of one may have a constructor of its own."""
    return pydantic.dataclasses.is_pydantic_dataclass(cls)


def option_names(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def as_mapping(section: object, where: str) -> dict[str, Any]:
    """A copy of a config section. YAML reads a heading with nothing under it as None."""
    if section is None:
        return {}
    if not isinstance(section, Mapping):
        raise ConfigError(f"{where}: expected `key: value` settings, but found {section!r}.")
    return dict(section)


def parse(cls: type[T], section: object, where: str) -> T:
    """Build an `@options` class from the section at the YAML path `where`."""
    values = _with_one_spelling(cls, as_mapping(section, where), where, Surroundings())
    for key in unknown_keys(cls, values):
        raise unknown_key_error(cls, key, where)
    try:
        return cls(**values)
    except pydantic.ValidationError as error:
        raise ConfigError("\n".join(_describe(problem, where) for problem in error.errors())) from None


def parse_section(cls: type[T], section: object, where: str, surroundings: Surroundings) -> T:
    """As `parse`, for a dataset, a sampler or a loader. Of these, PaddleOCR ignores many keys and checks few values.

    So where ppdata stands in for PaddleOCR, an optional setting that we cannot use is left out, with a warning.
    """
    if surroundings.is_strict:
        return parse(cls, section, where)
    values = _with_one_spelling(cls, as_mapping(section, where), where, surroundings)
    for key in unknown_keys(cls, values):
        surroundings.refuse_or_warn(unknown_key_error(cls, key, where), "It is ignored.")
        del values[key]
    try:
        return cls(**values)
    except pydantic.ValidationError as error:
        optional = [field.name for field in dataclasses.fields(cls) if field.default is not dataclasses.MISSING]  # type: ignore[arg-type]
        for problem in error.errors():
            key = str(problem["loc"][0]) if problem["loc"] else ""
            if key in optional and key in values:
                surroundings.refuse_or_warn(ConfigError(_describe(problem, where)), f"The default of {key} is used.")
                del values[key]
    return parse(cls, values, where)


def unknown_keys(cls: Any, values: Mapping[str, Any]) -> list[str]:
    known = option_names(cls)
    return [key for key in values if key not in known]


def unknown_key_error(cls: Any, key: str, where: str) -> UnknownKey:
    known = [*option_names(cls), *getattr(cls, "spellings", {})]
    return UnknownKey(f"{where}.{key}: unknown key. {suggest(key, known)}")


def _with_one_spelling(cls: Any, values: dict[str, Any], where: str, surroundings: Surroundings) -> dict[str, Any]:
    spellings: dict[str, str] = getattr(cls, "spellings", {})
    for spelling in spellings.keys() & values.keys():
        name, value = spellings[spelling], values.pop(spelling)
        if values.setdefault(name, value) != value:
            error = ConfigError(f"{where}: {spelling} and {name} are one setting, but differ. Keep one of them.")
            surroundings.refuse_or_warn(error, f"{name} is used.")
    return values


def _describe(problem: Mapping[str, Any], where: str) -> str:
    path = ".".join([where, *map(str, problem["loc"])])
    if problem["type"] == "missing":
        return f"{path}: this setting is required."
    if problem["type"] == "value_error":
        return f"{path}: {problem['ctx']['error']}"
    return f"{path}: {problem['msg']}, but it is {problem['input']!r}."
