"""Running users' code, written for PaddleOCR's conventions, inside a chain."""

from collections.abc import Callable
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np

from ppdata.context import Context, Sample
from ppdata.errors import BadSample, ConfigError, DataError, Rejected
from ppdata.imaug.base import Operator, UserCall, current_user_call
from ppdata.imaug.deferred import compute_all
from ppdata.rng import seed_global_generators

_PARTNER_TRIES = 20


def call_user_code(function: Callable[[Any], Any], argument: object, name: str, context: Context) -> Any:
    """Call with the global generators seeded for this sample. An exception or None makes it a bad sample."""
    seed_global_generators(context.rng)
    call = UserCall(context)
    token = current_user_call.set(call)
    try:
        result = function(argument)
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
    raise Rejected(f"rejected by {name}", fix=f"See why {name} returns None.")


class ForeignOperator(Operator):
    """Gives a user's operator ordinary arrays, and the keys that PaddleOCR would."""

    def __init__(self, operator: Callable[[Sample], Any]) -> None:
        self.operator = operator
        self.name = getattr(operator, "__name__", type(operator).__name__)
        self.ext_data_num: int = getattr(operator, "ext_data_num", 0)
        self._is_forks = type(operator).__module__.startswith("ppocr.")
        self.follows_iaa_augment = False

    def apply(self, data: Sample, context: Context) -> Any:
        data = compute_all(data)
        if isinstance(data, dict):
            data["epoch"] = context.paddleocr_epoch if self._is_forks else context.epoch
            # PaddleOCR's IaaAugment leaves float64 polygons, and DRRG's targets fail on any other type.
            if self._is_forks and self.follows_iaa_augment and isinstance(data.get("polys"), np.ndarray):
                data["polys"] = data["polys"].astype(np.float64)
            partners = (context.draw_partner(context.rng) for _ in range(self.ext_data_num * _PARTNER_TRIES))
            usable = islice(filter(self._can_use, partners), self.ext_data_num)
            data["ext_data"] = [compute_all(deepcopy(partner)) for partner in usable]
        result = call_user_code(self.operator, data, self.name, context)
        if isinstance(result, dict):
            result.pop("ext_data", None)
        return result

    def _can_use(self, partner: Sample | None) -> bool:
        """PaddleOCR offers its operators only pages of quadrilaterals."""
        if partner is None or not (self._is_forks and "polys" in partner):
            return partner is not None
        return len(partner["polys"]) > 0 and len(partner["polys"][0]) == 4


def as_operator(operator: Any) -> Operator:
    """Ours as it is; a user's wrapped, even if it derives from one of ours."""
    is_ours = isinstance(operator, Operator) and type(operator).__module__.startswith("ppdata.")
    return operator if is_ours else ForeignOperator(operator)
