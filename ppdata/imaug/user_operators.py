"""Running a user's or a checkout's operator inside a chain.

An exception in ppdata's own operators is a bug, and stops the run. One in a user's operator makes a bad sample.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError, DataError, Rejected
from ppdata.base.random_keys import seed_global_generators
from ppdata.base.samples import FinishedSample, Sample
from ppdata.imaug.base import Operator, UserCall, current_user_call
from ppdata.imaug.lazy_sample import LazySample, Postponed
from ppdata.pixels.lazy.arrays import LazyArray, compute_all

# A plain operator may have a function under this name, which gives the same result as its `__call__`, but sooner.
QUICKER_CALL = "_ppdata_quicker_call"
_TRIES_FOR_AN_EXTRA_SAMPLE = 20

_Result = TypeVar("_Result")


def call_user_code(name: str, context: Context, function: Callable[..., _Result | None], *arguments: object) -> _Result:
    """If the function raises or returns None, this raises `BadSample`.

    A refusal on purpose may be chance. It is raised as `Rejected`, so the sample is tried with other random draws.
    """
    call = UserCall(context)
    token = current_user_call.set(call)
    try:
        result = function(*arguments)
    except BadSample as problem:
        raise Rejected(problem.reason, problem.detail, problem.fix) from problem.__cause__
    except (ConfigError, DataError):
        raise
    except Exception as error:
        raise BadSample(f"{name} raised {type(error).__name__}", str(error)) from error
    finally:
        current_user_call.reset(token)
    if result is not None:
        return result
    if call.problem:
        raise Rejected(call.problem.reason, call.problem.detail, call.problem.fix)
    if name.endswith("LabelEncode"):
        usual_cause = "An encoder does so if a label is empty, is too long, or has no character of the dictionary."
    else:
        usual_cause = "It may lack a `return`."
    raise Rejected(f"rejected by {name}", fix=f"See why {name} returns None. {usual_cause}")


class UserOperator(Operator):
    """A user's subclass of `Operator`. It gets the sample and the context just as a built-in operator does."""

    def __init__(self, operator: Any) -> None:
        self.operator = operator
        self.ext_data_num: int = getattr(operator, "ext_data_num", 0)
        self._name: str = getattr(operator, "__name__", type(operator).__name__)

    @property
    def step_name(self) -> str:
        return self._name

    def needed_keys(self) -> Sequence[str]:
        return self._checked_keys("needs", self.operator.needed_keys())

    def made_keys(self) -> Sequence[str]:
        return self._checked_keys("makes", self.operator.made_keys())

    def apply(self, sample: Sample, context: Context) -> FinishedSample:
        try:
            return call_user_code(self._name, context, self.operator.apply, sample, context)
        except BadSample as problem:
            has_crashed = problem.__cause__ is not None and not problem.fix
            if has_crashed and isinstance(sample, dict) and isinstance(sample.get("image"), LazyArray):
                problem.fix = 'sample["image"] is a lazy array here. To get its pixels, call image_of(sample).'
            raise

    def _checked_keys(self, attribute: str, keys: Sequence[str]) -> Sequence[str]:
        if isinstance(keys, str):
            raise ConfigError(f"{self._name}.{attribute} must be a tuple. For one key, add a comma: ({keys!r},).")
        return keys


class PlainOperator(UserOperator):
    """An operator in PaddleOCR's style. It is called with a dict, and draws from `random` and `numpy.random`."""

    def __init__(self, operator: Callable[[Any], Any]) -> None:
        super().__init__(operator)
        self._call = getattr(operator, QUICKER_CALL, operator)
        self.follows_iaa_augment = False
        self.seeds_global_generators = True  # The chain turns this off if an earlier operator has just seeded them.
        self._is_from_checkout = type(operator).__module__.startswith("ppocr.")

    def needed_keys(self) -> Sequence[str]:
        return ()

    def apply(self, sample: Sample, context: Context) -> FinishedSample:
        argument: object
        if isinstance(sample, dict):
            self._add_what_paddleocr_gives(sample, context)
            argument = LazySample(sample, ext_data=self._extra_samples_for(context))
        else:  # this operator comes after KeepKeys
            argument = compute_all(sample)
        if self.seeds_global_generators:
            seed_global_generators(context.rng)
        result = call_user_code(self._name, context, self._call, argument)
        if isinstance(result, LazySample):
            result = result.as_plain_dict()
        if isinstance(result, dict):
            result.pop("ext_data", None)
        return result

    def _add_what_paddleocr_gives(self, sample: Sample, context: Context) -> None:
        sample["epoch"] = context.paddleocr_epoch if self._is_from_checkout else context.epoch
        # PaddleOCR's IaaAugment leaves float64 polygons, and DRRG's targets fail on any other type.
        if self._is_from_checkout and self.follows_iaa_augment and isinstance(sample.get("polys"), np.ndarray):
            sample["polys"] = sample["polys"].astype(np.float64)

    def _extra_samples_for(self, context: Context) -> Postponed | list[Sample]:
        """Extra samples are decoded only if the operator reads `ext_data`. RecConAug often does not."""
        return Postponed(partial(self._draw_extra_samples, context)) if self.ext_data_num else []

    def _draw_extra_samples(self, context: Context) -> list[Sample]:
        extra_samples: list[Sample] = []
        for _ in range(self.ext_data_num * _TRIES_FOR_AN_EXTRA_SAMPLE):
            extra_sample = context.draw_extra_sample(context.rng)
            if extra_sample is not None and self._can_use(extra_sample):
                extra_samples.append(_private_copy(extra_sample))
            if len(extra_samples) == self.ext_data_num:
                break
        return extra_samples

    def _can_use(self, extra_sample: Sample) -> bool:
        """PaddleOCR gives its operators only pages whose polygons have four points."""
        if not self._is_from_checkout or "polys" not in extra_sample:
            return True
        polygons = extra_sample["polys"]
        return len(polygons) > 0 and len(polygons[0]) == 4


def _private_copy(sample: Sample) -> Sample:
    """A copy that an operator may change. An array that is read-only is copied only if the operator reads it."""
    copy = LazySample()
    for key, value in sample.items():
        cannot_change = isinstance(value, str) or (isinstance(value, np.ndarray) and not value.flags.writeable)
        copy[key] = value if cannot_change else deepcopy(value)
    return cast("Sample", copy)
