"""Making the first samples of an epoch, and turning each into a picture with a caption."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.errors import BadSample, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.samples import Fields, FinishedSample
from ppdata.commands.first_epoch import first_epoch_samples
from ppdata.commands.preview.captions import caption_of
from ppdata.commands.preview.pictures import draw_sample, image_keys
from ppdata.commands.preview.sheet import Tile
from ppdata.datasets.base import Dataset
from ppdata.loader.assembly import LoaderParts

_MAX_SAMPLES_TO_TRY = 10_000  # so that a large dataset with only bad samples does not take hours
_USUAL_FIELD_NAMES = ("image", "label")


class _Snapshot(NamedTuple):
    """A sample as one step left it."""

    step: str
    sample: dict[str, Any]


def make_tiles(parts: LoaderParts, count: int, shows_every_step: bool) -> list[Tile]:
    """The tiles of the first `count` good samples. Each has one tile, or one for every step that has an image."""
    tiles = []
    for dataset, snapshots in islice(_good_samples(parts), count):
        shown_snapshots = snapshots if shows_every_step else snapshots[-1:]
        for step, sample in shown_snapshots:
            if not image_keys(sample):
                continue
            caption = caption_of(dataset, sample)
            if shows_every_step:
                caption = f"{step}: {caption}"
            tiles.append(Tile(draw_sample(dataset, sample), caption))
    if not tiles:
        raise DataError(f"{parts.mode}: no sample has an image to show. To see why, run `ppdata check`.")
    return tiles


def _good_samples(parts: LoaderParts) -> Iterator[tuple[Dataset, list[_Snapshot]]]:
    for dataset, index, context in islice(first_epoch_samples(parts), _MAX_SAMPLES_TO_TRY):
        recorder = _Recorder(_field_names(dataset))
        try:
            dataset.make_sample(index, context, observe=recorder.observe)
        except BadSample as problem:
            DEFAULT_LOGGER.warning(f"{dataset.records.locate(index)}: {problem}")
            continue
        yield dataset, recorder.snapshots


def _field_names(dataset: Dataset) -> Sequence[str]:
    """The keys that `KeepKeys` keeps. Without such an operator, we can only guess."""
    for operator in dataset.ops:
        if hasattr(operator, "keep_keys"):
            return operator.keep_keys
    return _USUAL_FIELD_NAMES


class _Recorder:
    """Keeps a snapshot of one sample after each step."""

    def __init__(self, field_names: Sequence[str]) -> None:
        self.snapshots: list[_Snapshot] = []
        self._field_names = field_names
        self._is_after_keep_keys = False

    def observe(self, step: str, sample: FinishedSample) -> None:
        if isinstance(sample, dict):
            self._add(step, dict(sample))
        elif not self.snapshots:  # a user's dataset gave a sample that is already finished
            self._add(step, dict(zip(self._field_names, sample, strict=False)))
        elif not self._is_after_keep_keys:  # this step only picked the fields, so there is nothing new to show
            self._is_after_keep_keys = True
        elif isinstance(sample, list | tuple):
            self._add(step, self._last_sample_with(sample))

    def _add(self, step: str, sample: dict[str, Any]) -> None:
        # A user's operator may write into an array. That must not change the pictures of the earlier steps.
        copies = {key: value.copy() for key, value in sample.items() if isinstance(value, np.ndarray)}
        self.snapshots.append(_Snapshot(step, sample | copies))

    def _last_sample_with(self, fields: Fields) -> dict[str, Any]:
        """An operator after `KeepKeys` may also reorder the fields. So we take only those that keep their kind."""
        sample = dict(self.snapshots[-1].sample)
        for name, value in zip(self._field_names, fields, strict=False):
            if _count_axes(value) == _count_axes(sample.get(name)):
                sample[name] = value
        return sample


def _count_axes(value: object) -> int:
    return len(getattr(value, "shape", ()))
