"""A dataset's operators, and the one way to run them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, takewhile
from typing import Any, cast

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError, Rejected, suggest
from ppdata.base.registry import is_ppdata_code, register_operator
from ppdata.base.samples import FinishedSample
from ppdata.imaug.base import DECODED, Operator
from ppdata.imaug.common.output import KeepKeys, NormalizeImage
from ppdata.imaug.create import AnyOperator
from ppdata.imaug.det.iaa_augment import IaaAugment
from ppdata.imaug.det.paste import CopyPaste
from ppdata.imaug.rec.resize import FitBatchShape, LineResizer
from ppdata.imaug.user_operators import PlainOperator, UserOperator

# Gets the name of a step, and the sample as that step left it.
Observer = Callable[[str, FinishedSample], None]


def run_operators(
    operators: Sequence[Operator], sample: FinishedSample, context: Context, observe: Observer | None = None
) -> FinishedSample:
    """Pass a sample through operators. The loader, `check`, `preview` and `profile` all use this function."""
    if not isinstance(sample, dict):  # a user's dataset may give samples that are already finished
        return sample
    for operator in operators:
        try:
            sample = operator.apply(sample, context)  # type: ignore[arg-type]
        except BadSample as problem:
            # The cause may be a random change by a user's operator, such as joining two labels into a long one.
            if not isinstance(operator, UserOperator) and _follows_user_code(operator, operators):
                raise Rejected(problem.reason, problem.detail, problem.fix) from problem.__cause__
            raise
        if observe is not None:
            observe(operator.step_name, sample)
    return sample


def _follows_user_code(operator: Operator, operators: Sequence[Operator]) -> bool:
    earlier_operators = takewhile(lambda other: other is not operator, operators)
    return any(isinstance(earlier, UserOperator) for earlier in earlier_operators)


def transform(data: Any, ops: Iterable[AnyOperator] | None = None) -> Any:
    """Call each operator on one sample, outside any loader, as PaddleOCR's function of this name does.

    It returns None if an operator rejects the sample.
    """
    for operator in ops or ():
        data = operator(data)
        if data is None:
            break
    return data


class Chain:
    """The operators of one dataset, checked and ready to run.

    `RecConAug` and `CopyPaste` mix extra samples into a sample. Those extra samples go only through the first few
    operators, which are called `head`. The other operators are `tail`. Without extra samples, `head` is empty.
    """

    def __init__(
        self, operators: Sequence[AnyOperator], max_head_length: int, is_multi_scale: bool, where: str
    ) -> None:
        self._where = where
        self.operators = [_as_operator(operator) for operator in operators]
        self.field_names: Sequence[str] = getattr(operators[-1], "keep_keys", ()) if operators else ()
        self.has_user_code = any(isinstance(operator, UserOperator) for operator in self.operators)
        for earlier, operator in pairwise(self.operators):
            if isinstance(operator, PlainOperator):
                operator.follows_iaa_augment = isinstance(earlier, IaaAugment)
        if is_multi_scale:
            self._add_batch_resize()
        mixing = [number for number, operator in enumerate(self.operators) if getattr(operator, "ext_data_num", 0)]
        self.wants_extra_samples = bool(mixing)
        # CopyPaste takes a small part of a page, so the batch's own pages do as well as others.
        self.may_mix_within_a_batch = all(type(self.operators[number]) is CopyPaste for number in mixing)
        first_mixing = mixing[0] if mixing else 0
        if first_mixing > 0 and max_head_length == 0:
            raise ConfigError(f"{where}: with ext_op_transform_idx: 0, extra samples are never decoded. Set it to 1.")
        head_length = min(max_head_length, first_mixing)
        self.head = self.operators[:head_length]
        self.tail = self.operators[head_length:]
        _seed_only_once(self.head)
        _seed_only_once(self.tail)

    def without_augmentation(self) -> list[Operator]:
        """The operators that decide whether a sample is good. A user's code may depend on any of them."""
        if self.has_user_code:
            return self.operators
        return [operator for operator in self.operators if not operator.only_augments]

    def check_keys(self, record_keys: Iterable[str]) -> None:
        """Fail now, before any sample is read, if an operator needs a key that nothing before it makes."""
        keys = set(record_keys)
        advice_for_users_code = ""
        for number, operator in enumerate(self.operators):
            for key in operator.needed_keys():
                if key not in keys:
                    raise ConfigError(
                        f"{self._where}: {operator.step_name} needs {key!r}, which nothing before it makes. "
                        f"{_how_to_get(key, keys)}{advice_for_users_code}"
                    )
            if isinstance(operator, PlainOperator):
                return  # it may make any key
            if isinstance(operator, UserOperator):
                advice_for_users_code = f" If {operator.step_name} adds that key, list it in that class's `makes`."
            later = self.operators[number + 1 :]
            if isinstance(operator, KeepKeys) and later and not isinstance(later[0], UserOperator):
                raise ConfigError(f"{self._where}: KeepKeys must come last, but {later[0].step_name} follows it.")
            keys.update(operator.made_keys())

    def _add_batch_resize(self) -> None:
        """As in PaddleOCR, a multi-scale batch resizes each image just before the operator that ends the sample."""
        for operator in self.operators:
            if isinstance(operator, LineResizer | NormalizeImage):
                raise ConfigError(
                    f"{self._where}: multi-scale batches resize and normalize each image themselves. "
                    f"Remove {operator.step_name}."
                )
        if not self.operators:
            return
        if isinstance(self.operators[-1], KeepKeys | UserOperator):
            self.operators.insert(-1, FitBatchShape())
        else:
            self.operators.append(FitBatchShape())


def _seed_only_once(operators: Sequence[Operator]) -> None:
    """Seeding takes as long as a small operator. These operators run in a row, so the first one seeds for all."""
    plain_operators = [operator for operator in operators if isinstance(operator, PlainOperator)]
    for operator in plain_operators[1:]:
        operator.seeds_global_generators = False


def _as_operator(operator: AnyOperator) -> Operator:
    if not callable(operator):
        raise ConfigError(
            f"{type(operator).__name__} is no operator. Derive it from ppdata.Operator, and write `apply`."
        )
    # A subclass that has its own `__call__` is written in PaddleOCR's style, and expects ordinary arrays.
    if type(operator).__call__ is not Operator.__call__:
        return PlainOperator(operator)
    operator = cast("Operator", operator)
    return operator if is_ppdata_code(type(operator)) else UserOperator(operator)


def _how_to_get(key: str, available_keys: set[str]) -> str:
    makers = [name for name, cls in register_operator.built_in.items() if key in getattr(cls, "makes", ())]
    if not makers:
        return suggest(key, available_keys - {DECODED})
    makers.sort(key=lambda name: not name.startswith("Rec"))  # RecResizeImg is the usual one
    return f"Put {' or '.join(makers[:3])} before it."
