"""The base class of all operators, ppdata's and users' alike."""

import logging
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.report import Failure, Report
from ppdata.base.samples import FinishedSample, Sample
from ppdata.base.stats import Stats, Tally
from ppdata.base.surroundings import Surroundings
from ppdata.pixels.lazy.arrays import as_array, compute_all
from ppdata.pixels.lazy.warped import WarpedImage

# An operator lists this among its `needs` if `image` must hold pixels, and not a file's bytes.
DECODED = "a decoded image"


@dataclass
class UserCall:
    """The loader is running a user's code on a sample. That code may in turn call our operators and datasets."""

    context: Context
    problem: BadSample | None = None  # why a ppdata operator returned None to the user's code


# A user's code passes no context to what it calls, so this is the only way back to the sample.
current_user_call: ContextVar[UserCall | None] = ContextVar("current_user_call", default=None)


class Operator:
    """One step of a chain. A subclass writes `apply`, and gets its settings as fields through `@options`.

        @register_operator
        @options
        class Invert(Operator):
            prob: float = 0.5

            def apply(self, sample, context):
                if context.rng.random() < self.prob:
                    sample["image"] = 255 - image_of(sample)
                return sample

    An operator may replace a sample's values. It must never write into one, since another sample may share it.
    """

    needs: ClassVar[Sequence[str]] = ()  # the keys that it reads; they are checked when the chain is built
    makes: ClassVar[Sequence[str]] = ()  # the keys that it adds
    only_augments: ClassVar[bool] = False  # whether it only adds variety, so that `check` may skip it
    # The compiled functions that it usually calls. With this hint, workers share the compiling at the first start.
    kernels: ClassVar[Sequence[Callable[..., Any]]] = ()
    _logger = DEFAULT_LOGGER

    def apply(self, sample: Sample, context: Context) -> FinishedSample:
        """Return the changed sample, or raise `BadSample`."""
        raise NotImplementedError

    def look_ahead(self, later_operators: Sequence[object], surroundings: Surroundings) -> None:
        """Called once, when the whole chain is built. Here an operator can look ahead, or warn about a setting."""

    def needed_keys(self) -> Sequence[str]:
        return self.needs

    def made_keys(self) -> Sequence[str]:
        return self.makes

    @property
    def step_name(self) -> str:
        """The name under which messages, `preview` and `profile` show this step."""
        return type(self).__name__

    def use_logger(self, logger: logging.Logger) -> None:
        self._logger = logger

    def __call__(self, data: Sample) -> Any:
        """Run outside a loader, as PaddleOCR's operators do.

        The result has ordinary arrays, and is None for a bad sample. Extra samples come from `data["ext_data"]`.
        """
        context = Context()
        context.paddleocr_epoch = data.get("epoch", 0)
        extra_samples = iter(data.get("ext_data") or ())
        context.draw_extra_sample = lambda rng: next(extra_samples, None)
        location = str(data.get("img_path", self.step_name))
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
        return Tally(self._logger)

    def _report_rejection(self, location: str, problem: BadSample) -> None:
        if call := current_user_call.get():
            call.problem = problem
            return
        failure = Failure(
            dataset_number=0,
            sample_index=0,
            source=self.step_name,
            location=location,
            reason=problem.reason,
            detail=problem.detail,
            fix=problem.fix,
            traceback="",
        )
        self._tally.record(Report(failures=[failure]))

    def _report_changes(self, location: str, context: Context) -> None:
        if call := current_user_call.get():
            call.context.notes += context.notes
        elif context.notes:
            self._tally.record(Report(notes=[(location, note) for note in context.notes]))


def image_of(sample: Sample) -> np.ndarray:
    """The sample's pixels. If warps are still pending, this computes them."""
    image = sample["image"]
    if isinstance(image, np.ndarray):
        return image
    if isinstance(image, bytes):
        raise ConfigError("The image is still a file's bytes. Put DecodeImage first in `transforms`.")
    return np.asarray(as_array(image))


def color_image_of(sample: Sample, operator: Operator) -> np.ndarray:
    image = image_of(sample)
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8:
        raise ConfigError(
            f"{operator.step_name} needs an HxWx3 uint8 image, but got {image.dtype} of shape {image.shape}. "
            "Put it before any operator that normalizes, and leave DecodeImage's channel_first off."
        )
    return image


def color_image_before_resize(sample: Sample, operator: Operator) -> tuple[np.ndarray, tuple[int, ...]]:
    """Pixels, and the height and width that they must still be resized to. `NormalizedImage` does that for free."""
    image = warped_of(sample)
    source = image.source_if_only_resized()
    return color_image_of(sample if source is None else {"image": source}, operator), image.shape[:2]


def warped_of(sample: Sample) -> WarpedImage:
    """The sample's image, in the form to which more warps can be added without computing any pixel."""
    image = sample["image"]
    return image if isinstance(image, WarpedImage) else WarpedImage(image_of(sample))
