"""Watching one sample go through its chain."""

from copy import deepcopy
from typing import Any

from ppdata.base.context import Context
from ppdata.base.samples import FinishedSample, Sample
from ppdata.commands.decoding import label_of
from ppdata.datasets.base import READ_STEP


class Observer:
    """Keeps each thing as early as it can, before a later step changes it.

    With `must_copy`, it keeps copies. A user's operator may write into a value, but ours only replace values.
    """

    def __init__(self, context: Context, must_copy: bool) -> None:
        self._context = context
        self._must_copy = must_copy
        self._steps_done = 0
        self.record: Sample = {}
        self.image: Any = None  # as it was decoded
        self.page: Sample | None = None  # the sample when it first had both pixels and polygons
        self.steps_before_page = 0  # how many operators had run by then
        self.texts: list[tuple[str, str]] = []  # each step that gave the label a new text, with that text
        self.last_sample: Sample = {}  # as it was before KeepKeys

    def observe(self, step: str, sample: FinishedSample) -> None:
        if step != READ_STEP:
            self._steps_done += 1
        if not isinstance(sample, dict):
            return
        self.last_sample = sample
        if step == READ_STEP:
            self.record = sample.copy()
        self._keep_text(step, label_of(sample))
        if self.image is None and hasattr(sample.get("image"), "shape"):
            self.image = self._kept(sample["image"])
        if self.page is None and self.image is not None and "polys" in sample:
            self._context.has_checked_polygons = True  # so that no later operator reports the same polygons again
            self.page = self._kept(sample.copy())
            self.steps_before_page = self._steps_done

    def _keep_text(self, step: str, label: object) -> None:
        if isinstance(label, str) and (not self.texts or label != self.texts[-1][1]):
            self.texts.append((step, label))

    def _kept(self, value: Any) -> Any:
        return deepcopy(value) if self._must_copy else value
