"""What our operators have in common."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ppdata.context import Context, Sample
from ppdata.errors import BadSample, ConfigError
from ppdata.imaug.deferred import compute_all, computed
from ppdata.log import current_logger
from ppdata.report import Failure, Report
from ppdata.stats import Stats, Tally

# Stands among the keys that operators need and make, to tell a decoded `image` from a file's bytes.
DECODED = "a decoded image"


@dataclass
class UserCall:
    """The loader is running a user's code on a sample. That code may in turn call our operators and datasets."""

    context: Context
    problem: BadSample | None = None  # why one of our operators gave that code None


current_user_call: ContextVar[UserCall | None] = ContextVar("current_user_call", default=None)


class Operator:
    """One step of a chain. Its settings are dataclass fields.

    It may replace a sample's values, but never writes into one: that may be another sample's partner.
    """

    needs: ClassVar[Sequence[str]] = ()
    makes: ClassVar[Sequence[str]] = ()
    only_augments: ClassVar[bool] = False  # whether a sample is as good without it

    def apply(self, data: Sample, context: Context) -> Any:
        """Return the sample, or raise `BadSample`."""
        raise NotImplementedError

    def needed_keys(self) -> Sequence[str]:
        return self.needs

    def made_keys(self) -> Sequence[str]:
        return self.makes

    def link(self, later: Sequence[object]) -> None:
        """Learn which operators follow this one."""

    def __call__(self, data: Sample) -> Any:
        """PaddleOCR's calling convention: ordinary arrays, partners in `ext_data`, and None for a bad sample."""
        context = Context()
        context.paddleocr_epoch = data.get("epoch", 0)
        partners = iter(data.get("ext_data") or ())
        context.draw_partner = lambda rng: next(partners, None)
        location = str(data.get("img_path", type(self).__name__))
        try:
            result = compute_all(self.apply(data, context))
        except BadSample as problem:
            self._report_rejection(location, problem)
            return None
        self._report_changes(location, context)
        return result

    @cached_property
    def stats(self) -> Stats:
        """What this operator left out or changed when it was called outside a loader, as by `transform`."""
        return self._tally.stats

    @cached_property
    def _tally(self) -> Tally:
        return Tally(current_logger())

    def _report_rejection(self, location: str, problem: BadSample) -> None:
        if call := current_user_call.get():
            call.problem = problem
            return
        failure = Failure(0, 0, type(self).__name__, location, problem.reason, problem.detail, problem.fix, "")
        self._tally.record(Report(failures=[failure]))

    def _report_changes(self, location: str, context: Context) -> None:
        if call := current_user_call.get():
            call.context.notes += context.notes
        elif context.notes:
            self._tally.record(Report(notes=[(location, note) for note in context.notes]))


def image_of(data: Sample) -> np.ndarray:
    image = data["image"]
    if isinstance(image, np.ndarray):
        return image
    if isinstance(image, bytes):
        raise ConfigError("The image is still a file's bytes. Put DecodeImage first in `transforms`.")
    return np.asarray(computed(image))


def colour_image_of(data: Sample, operator: Operator) -> np.ndarray:
    image = image_of(data)
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8:
        raise ConfigError(
            f"{type(operator).__name__} needs an HxWx3 uint8 image, but got {image.dtype} of shape {image.shape}. "
            "Put it before any operator that normalises, and leave DecodeImage's channel_first off."
        )
    return image
