"""Making the first samples of an epoch, and turning each into a picture with a caption."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.errors import BadSample, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.registry import register_operator
from ppdata.base.samples import Fields, FinishedSample
from ppdata.commands.first_epoch import first_epoch_samples
from ppdata.commands.preview import DEFAULT_LINE_COUNT, DEFAULT_PAGE_COUNT
from ppdata.commands.preview.captions import Captioner
from ppdata.commands.preview.pictures import draw_sample, image_keys, image_size
from ppdata.commands.preview.sheet import Tile
from ppdata.datasets.base import Dataset
from ppdata.datasets.label_order import advise_on_labels
from ppdata.imaug.base import Operator
from ppdata.imaug.user_operators import UserOperator
from ppdata.loader.assembly import LoaderParts

_MAX_SAMPLES_TO_TRY = 10_000  # so that a large dataset with only bad samples does not take hours
_MAX_LINE_HEIGHT = 100  # in pixels; a higher picture is taken to be a page
_MAX_WARNINGS = 10
_USUAL_FIELD_NAMES = ("image", "label")


class _Snapshot(NamedTuple):
    """A sample as one step left it."""

    step: str
    sample: dict[str, Any]


class _GoodSample(NamedTuple):
    dataset: Dataset
    location: str
    snapshots: list[_Snapshot]


def remove_augmentation(parts: LoaderParts) -> None:
    """Take the operators that only add variety out of every chain."""
    for dataset in parts.dataset.datasets:
        dataset.chain.operators = [step for step in dataset.chain.operators if not _only_augments(step)]


def _only_augments(step: Operator) -> bool:
    if not isinstance(step, UserOperator):
        return step.only_augments
    # A checkout's own RecAug, for example, has the same purpose as ours.
    namesake = register_operator.built_in.get(step.step_name)
    return getattr(step.operator, "only_augments", False) or getattr(namesake, "only_augments", False)


def make_tiles(parts: LoaderParts, count: int | None, shows_every_step: bool) -> list[Tile]:
    """The tiles of the first `count` good samples. Each has one tile, or one for every step that has an image.

    Without a count, it is chosen by the kind of the first picture.
    """
    tiles = []
    captioners = {dataset: Captioner(dataset) for dataset in parts.dataset.datasets}
    labels: dict[Dataset, list[str]] = {dataset: [] for dataset in captioners}
    for dataset, location, snapshots in _first_good_samples(parts, count):
        steps_so_far = []
        for snapshot in snapshots:
            step, sample = snapshot
            steps_so_far.append(step)
            is_shown = shows_every_step or snapshot is snapshots[-1]
            if is_shown and image_keys(sample):
                caption = captioners[dataset].caption_of(sample, steps_so_far)
                origin = f"{location} {step}" if shows_every_step else location
                tiles.append(Tile(draw_sample(dataset, sample), caption, origin))
        label_in_file = snapshots[0].sample.get("label")
        if isinstance(label_in_file, str):
            labels[dataset].append(label_in_file)
    _warn_about_label_order(labels)
    if not tiles:
        raise DataError(f"{parts.mode}: no sample has an image to show. To see why, run `ppdata check`.")
    return tiles


def _warn_about_label_order(labels_by_dataset: dict[Dataset, list[str]]) -> None:
    """Without this warning, a user would blame the picture for a label that is drawn backwards."""
    for dataset, labels in labels_by_dataset.items():
        if advice := advise_on_labels(dataset, labels):
            DEFAULT_LOGGER.warning(
                f"{dataset.where}: {advice.problem} {advice.fix} "
                "If a label is shown backwards, the model would learn it backwards."
            )


def _first_good_samples(parts: LoaderParts, count: int | None) -> list[_GoodSample]:
    good_samples = _good_samples(parts)
    samples = list(islice(good_samples, count or 1))
    if count is None and samples:
        samples += islice(good_samples, _default_count(samples[0].snapshots[-1].sample) - 1)
    return samples


def _default_count(sample: dict[str, Any]) -> int:
    if not image_keys(sample):
        return DEFAULT_LINE_COUNT
    height, _ = image_size(sample)
    return DEFAULT_LINE_COUNT if height <= _MAX_LINE_HEIGHT else DEFAULT_PAGE_COUNT


def _good_samples(parts: LoaderParts) -> Iterator[_GoodSample]:
    bad_count = 0
    for dataset, index, context in islice(first_epoch_samples(parts), _MAX_SAMPLES_TO_TRY):
        location = dataset.records.locate(index)
        recorder = _Recorder(_field_names(dataset))
        try:
            dataset.make_sample(index, context, observe=recorder.observe)
        except BadSample as problem:
            bad_count += 1
            if bad_count <= _MAX_WARNINGS:
                DEFAULT_LOGGER.warning(f"{location}: {problem}")
            if bad_count == _MAX_WARNINGS + 1:
                DEFAULT_LOGGER.warning("More bad samples are left out. To list them all, run `ppdata check`.")
            continue
        yield _GoodSample(dataset, location, recorder.snapshots)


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
