"""Building, checking and running a list of operators."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from random import Random
from typing import Any

from ppdata.errors import ConfigError, suggest
from ppdata.forks import as_strict_as_the_caller_expects, current_fork, reporting_origins
from ppdata.global_keys import check_global_keys
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.foreign import ForeignOperator, as_operator
from ppdata.imaug.geometry import IaaAugment
from ppdata.imaug.output import KeepKeys, NormalizeImage
from ppdata.imaug.resize import FitBatchShape, LineResizer
from ppdata.options import as_mapping, option_names, parse, unknown_key_error, unknown_keys
from ppdata.registry import import_plugins, register_operator
from ppdata.rng import derive_key, global_generators_preserved, seed_global_generators, seed_of
from ppdata.strictness import refuse_or_warn


def create_operators(
    op_param_list: Sequence[Any], global_config: Mapping[str, Any] | None = None, where: str = "transforms"
) -> list[Any]:
    """Build the operators of a `transforms` list. A key of `global_config` overrides a setting of the same name."""
    global_config = global_config or {}
    import_plugins(global_config)
    if not isinstance(op_param_list, list | tuple):
        raise ConfigError(f"{where}: expected a list of operators, but found {op_param_list!r}.")
    with as_strict_as_the_caller_expects(), reporting_origins(where):
        check_global_keys(global_config)
        operators = [_create(entry, global_config, f"{where}.{at}") for at, entry in enumerate(op_param_list)]
        for at, operator in enumerate(operators):
            if isinstance(operator, Operator):
                operator.link(operators[at + 1 :])
    return operators


def _create(entry: object, global_config: Mapping[str, Any], where: str) -> Any:
    entry = {entry: None} if isinstance(entry, str) else entry
    if not isinstance(entry, Mapping) or len(entry) != 1:
        raise ConfigError(f"{where}: expected one operator, with its settings indented under it, but found {entry!r}.")
    ((name, section),) = entry.items()
    settings = as_mapping(section, f"{where}.{name}")
    cls, is_forks = register_operator.find(name, where, global_config, settings.values())
    where = f"{where}.{name}"
    if cls in register_operator.builtin.values():
        fork = current_fork()
        merged = settings | {key: global_config[key] for key in option_names(cls) if key in global_config}
        for key in unknown_keys(cls, settings):
            # A setting that the checkout's operator reads, and ours does not, goes on to the fallback below.
            if not (fork and fork.mentions(name, str(key), global_config)):
                refuse_or_warn(unknown_key_error(cls, key, where), "It is ignored.")
                del merged[key]
        try:
            return parse(cls, fork.adjusted(name, merged) if fork else merged, where)
        except ConfigError as error:
            if not (fork and (cls := fork.fallback(name, global_config, error))):
                raise
            is_forks = True
    signature = inspect.signature(cls)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    settings |= {key: value for key, value in global_config.items() if takes_any or key in signature.parameters}
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise ConfigError(f"{where}: {error}.") from None
    if not is_forks:
        return cls(**settings)
    # Some of PaddleOCR's operators draw when they are made.
    with global_generators_preserved():
        seed_global_generators(Random(derive_key(seed_of(global_config), name)))
        return cls(**settings)


def transform(data: Any, ops: Iterable[Any] | None = None) -> Any:
    """Pass `data` through `ops`. None means that one of them rejected it."""
    for operator in ops or ():
        data = operator(data)
        if data is None:
            break
    return data


class Chain:
    """Operators as the loader runs them: `head`, which partners also go through, and then `tail`."""

    def __init__(self, operators: Sequence[Any], partner_depth: int, multi_scale: bool, where: str) -> None:
        self._where = where
        self.operators = [as_operator(operator) for operator in operators]
        for earlier, operator in pairwise(self.operators):
            if isinstance(operator, ForeignOperator):
                operator.follows_iaa_augment = isinstance(earlier, IaaAugment)
        if multi_scale:
            self._add_batch_resize()
        wanting = [at for at, operator in enumerate(self.operators) if getattr(operator, "ext_data_num", 0)]
        last = operators[-1] if operators else None
        self.field_names: Sequence[str] = getattr(last, "keep_keys", ())
        self.wants_partners = bool(wanting)
        split = min(partner_depth, wanting[0]) if wanting else 0
        self.head = [operator.apply for operator in self.operators[:split]]
        self.tail = [operator.apply for operator in self.operators[split:]]
        self.has_user_code = any(isinstance(operator, ForeignOperator) for operator in self.operators)
        if wanting and split == 0 < wanting[0]:
            raise ConfigError(f"{where}: with ext_op_transform_idx: 0, partners are never decoded. Set it to 1.")

    def _add_batch_resize(self) -> None:
        for operator in self.operators:
            if isinstance(operator, LineResizer | NormalizeImage):
                raise ConfigError(
                    f"{self._where}: multi-scale batches resize and normalise each image themselves. "
                    f"Remove {type(operator).__name__}."
                )
        if self.operators:
            ends_sample = isinstance(self.operators[-1], KeepKeys | ForeignOperator)
            self.operators.insert(len(self.operators) - ends_sample, FitBatchShape())

    def check_keys(self, available: Iterable[str]) -> None:
        """Fail now if an operator needs a key that nothing before it makes."""
        keys = set(available)
        for operator, following in zip(self.operators, [*self.operators[1:], None], strict=False):
            if isinstance(operator, ForeignOperator):
                return  # it may make anything
            name = type(operator).__name__
            for key in operator.needed_keys():
                if key not in keys:
                    makers = [
                        name for name, cls in register_operator.builtin.items() if key in getattr(cls, "makes", ())
                    ]
                    fix = (
                        f"Put {' or '.join(sorted(makers, key=lambda name: not name.startswith('Rec'))[:3])} before it."
                        if makers
                        else suggest(key, keys - {DECODED})
                    )
                    raise ConfigError(f"{self._where}: {name} needs {key!r}, which nothing before it makes. {fix}")
            if isinstance(operator, KeepKeys) and following and not isinstance(following, ForeignOperator):
                raise ConfigError(f"{self._where}: KeepKeys must come last, but {type(following).__name__} follows it.")
            keys.update(operator.made_keys())
