"""From a config's `transforms` list to operators."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

from ppdata.base.errors import ConfigError
from ppdata.base.global_keys import check_global_keys
from ppdata.base.options import as_mapping, has_options, option_names, parse, unknown_key_error, unknown_keys
from ppdata.base.random_keys import derive_key, global_generators_preserved, seed_global_generators, seed_of
from ppdata.base.registry import import_plugins, register_operator
from ppdata.base.surroundings import Surroundings
from ppdata.imaug.base import Operator
from ppdata.imaug.rec.label_order import add_reordering, label_order_in

# An `Operator`, or a plain operator in PaddleOCR's style: anything that can be called with a sample.
AnyOperator = Callable[[Any], Any]


def build_operators(
    transforms: Sequence[object], global_config: Mapping[str, Any], where: str, surroundings: Surroundings
) -> list[AnyOperator]:
    """A key of `global_config` overrides an operator's setting of the same name, as in PaddleOCR."""
    import_plugins(global_config)
    check_global_keys(global_config, surroundings)
    if not isinstance(transforms, list | tuple):
        raise ConfigError(f"{where}: expected a list of operators, but found {transforms!r}.")
    operators = [
        _build_operator(entry, global_config, f"{where}.{number}", surroundings)
        for number, entry in enumerate(transforms)
    ]
    if label_order_in(global_config) == "logical":
        add_reordering(operators)
    for number, operator in enumerate(operators):
        if isinstance(operator, Operator):
            operator.use_logger(surroundings.logger)
            operator.look_ahead(operators[number + 1 :], surroundings)
    return operators


def _build_operator(
    entry: object, global_config: Mapping[str, Any], where: str, surroundings: Surroundings
) -> AnyOperator:
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, Mapping) or len(entry) != 1:
        raise ConfigError(f"{where}: expected one operator, with its settings indented under it, but found {entry!r}.")
    ((name, section),) = entry.items()
    settings = as_mapping(section, f"{where}.{name}")
    checkout = surroundings.checkout
    cls, is_from_checkout = register_operator.find(name, where, global_config, checkout, settings.values())
    where = f"{where}.{name}"
    if checkout is not None and is_from_checkout:
        operator = _build_operator_from_checkout(cls, name, settings, global_config, where)
        checkout.speed_up(operator)
        return operator
    if cls in register_operator.built_in.values():
        return _build_built_in_operator(cls, name, settings, global_config, where, surroundings)
    if has_options(cls) or _inherits_its_options(cls):
        return parse(cls, _with_global_settings(cls, settings, global_config), where)
    return cls(**_constructor_arguments(cls, settings, global_config, where))


def _inherits_its_options(cls: type) -> bool:
    """Such a constructor seems to take any key, until pydantic has built it at its first use."""
    if not inspect.isclass(cls):
        return False
    owner_of_constructor = next(base for base in cls.__mro__ if "__init__" in vars(base))
    return owner_of_constructor is not Operator and has_options(owner_of_constructor)


def _build_built_in_operator(
    cls: type[Operator],
    name: str,
    settings: dict[str, Any],
    global_config: Mapping[str, Any],
    where: str,
    surroundings: Surroundings,
) -> AnyOperator:
    """Our operator. If it refuses the settings and there is a checkout, the checkout's operator."""
    checkout = surroundings.checkout
    our_settings = _with_global_settings(cls, settings, global_config)
    for key in unknown_keys(cls, settings):
        # A key that the checkout's operator reads is kept. Ours then refuses it, and so the checkout's is used.
        if checkout is None or not checkout.reads_setting(name, str(key), global_config):
            surroundings.refuse_or_warn(unknown_key_error(cls, key, where), "It is ignored.")
            del our_settings[key]
    if checkout is None:
        return parse(cls, our_settings, where)
    try:
        return parse(cls, checkout.translate_settings(name, our_settings), where)
    except ConfigError as refusal:
        class_from_checkout = checkout.operator_for_refused_settings(name, global_config, refusal)
        if class_from_checkout is None:
            raise
    return _build_operator_from_checkout(class_from_checkout, name, settings, global_config, where)


def _build_operator_from_checkout(
    cls: type, name: str, settings: dict[str, Any], global_config: Mapping[str, Any], where: str
) -> AnyOperator:
    arguments = _constructor_arguments(cls, settings, global_config, where)
    # Some of PaddleOCR's operators draw random numbers when they are made. Those must be the same in every run.
    with global_generators_preserved():
        seed_global_generators(Random(derive_key(seed_of(global_config), name)))
        return cls(**arguments)


def _with_global_settings(cls: type, settings: dict[str, Any], global_config: Mapping[str, Any]) -> dict[str, Any]:
    return settings | {key: global_config[key] for key in option_names(cls) if key in global_config}


def _constructor_arguments(
    cls: type, settings: dict[str, Any], global_config: Mapping[str, Any], where: str
) -> dict[str, Any]:
    """The settings, and the keys of `Global` that the constructor takes. With `**kwargs`, it takes all of them."""
    signature = inspect.signature(cls)
    takes_any_key = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    taken = {key: value for key, value in global_config.items() if takes_any_key or key in signature.parameters}
    arguments = settings | taken
    try:
        signature.bind(**arguments)
    except TypeError as error:
        advice = ""
        if inspect.isclass(cls) and issubclass(cls, Operator) and cls.__init__ is Operator.__init__:
            advice = " To give the class settings, add @options to it."
        raise ConfigError(f"{where}: {error}.{advice}") from None
    return arguments
