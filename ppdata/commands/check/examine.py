"""Finding what is wrong with one sample."""

from collections.abc import Mapping
from hashlib import sha1
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, Rejected
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import FinishedSample, Sample, with_any_key
from ppdata.batching.judge import MAX_DRAWS
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Finding
from ppdata.datasets.base import READ_STEP, Dataset
from ppdata.datasets.measuring import measure_label
from ppdata.imaug.det.pages import Bounds, training_polygons
from ppdata.imaug.rec.labels import CTCLabelEncode, MultiLabelEncode
from ppdata.pixels.lazy.arrays import compute_all

_MAX_PIXELS_OUTSIDE = 2  # a polygon may pass its image's edge by this much
_HASH_BYTES = 7  # so that a hash fits an int64
_NAMES_IN_SVTR_MODELS = ("MultiHead", "SVTR_", "SVTRv2")


class Examination(NamedTuple):
    """What `check` learned about one sample. Each number is 0 if it is unknown."""

    image_hash: int
    label_hash: int
    length: int  # in characters, tokens or polygons
    aspect_ratio: float  # the width divided by the height
    findings: tuple[Finding, ...]


def guess_ctc_stride(config: Mapping[str, Any]) -> int:
    """How many pixels of width give one column of output: 8 in PP-OCR's SVTR models, and 4 in CRNN and most others."""
    architecture = str(config.get("Architecture"))
    is_svtr = any(name in architecture for name in _NAMES_IN_SVTR_MODELS)
    return 8 if is_svtr else 4


class Examiner:
    """Runs the samples of one dataset through its chain, and says what is wrong with each.

    Operators that only augment cannot reject a sample, so they are skipped to save time. But if the chain has a
    user's operator, nothing is skipped.
    """

    def __init__(self, dataset: Dataset, is_training: bool, ctc_stride: int) -> None:
        self._dataset = dataset
        self._is_training = is_training
        self._ctc_stride = ctc_stride
        self._ctc_key = _key_of_ctc_label(dataset)

    def examine(self, index: int) -> Examination:
        for attempt in range(MAX_DRAWS):
            context = Context(derive_key("check", index, attempt), shape=self._dataset.shape)
            observer = _Observer(self._dataset, context, self._is_training)
            findings = observer.findings
            try:
                sample = self._dataset.make_sample(index, context, observe=observer.observe, augment=False)
                if self._dataset.has_user_code:
                    compute_all(sample)  # a function that was given to `change_colors` runs only now
                findings += self._check_ctc_length(observer.last_sample)
            except BadSample as problem:
                findings.append(Finding(LOST, problem.reason, problem.detail, problem.fix))
                if isinstance(problem, Rejected):
                    continue  # with other random draws, a user's operator may accept this sample
            except DataError as error:
                findings.append(Finding(LOST, "stops the run", str(error), ""))
            break
        for note in context.notes:
            findings.append(Finding(ALTERED, note.reason, note.detail, note.fix))
        return Examination(
            observer.image_hash, observer.label_hash, observer.length, observer.aspect_ratio, tuple(findings)
        )

    def _check_ctc_length(self, sample: Sample) -> list[Finding]:
        """CTC needs one column for each character, and one more between two equal characters. So "hello" needs 6."""
        is_ctc_line = self._ctc_key in sample and "valid_ratio" in sample and "length" in sample and "image" in sample
        if not is_ctc_line:
            return []
        columns = sample["image"].shape[-1] // self._ctc_stride
        length = int(sample["length"])
        needed_if_all_are_equal = 2 * length - 1
        if needed_if_all_are_equal <= columns:
            return []
        indices = with_any_key(sample)[str(self._ctc_key)][:length]
        needed = length + sum(1 for first, second in pairwise(indices) if first == second)
        if needed <= columns:
            return []
        detail = f"it needs {needed} columns, but the output has {columns}"
        fix = f"Resize the images to a larger width. Each column takes {self._ctc_stride} pixels (see --ctc-stride)."
        return [Finding(LOST, "label longer than CTC's output", detail, fix)]


def _key_of_ctc_label(dataset: Dataset) -> str | None:
    for operator in dataset.ops:
        if isinstance(operator, CTCLabelEncode):
            return "label"
        if isinstance(operator, MultiLabelEncode):
            return "label_ctc"
    return None


class _Observer:
    """Watches one sample go through the chain. It takes each fact as early as it can, before a resize changes it."""

    def __init__(self, dataset: Dataset, context: Context, is_training: bool) -> None:
        self._dataset = dataset
        self._context = context
        self._is_training = is_training
        self._image_size: tuple[int, int] | None = None
        self._has_seen_polygons = False
        self.image_hash = 0
        self.label_hash = 0
        self.length = 0
        self.findings: list[Finding] = []
        self.last_sample: Sample = {}  # as it was before KeepKeys

    @property
    def aspect_ratio(self) -> float:
        if self._image_size is None:
            return 0
        height, width = self._image_size
        return width / height

    def observe(self, step: str, sample: FinishedSample) -> None:
        if not isinstance(sample, dict):
            return
        self.last_sample = sample
        if step == READ_STEP:
            self._describe_record(sample)
        if self._image_size is None:
            image = sample.get("image", b"")
            if not hasattr(image, "shape"):
                return
            self._image_size = image.shape[:2]
        if "polys" in sample and not self._has_seen_polygons:
            self._has_seen_polygons = True
            self._context.has_checked_polygons = True  # so that no later operator reports the same polygons again
            self.length = len(sample["polys"])
            if "ignore_tags" in sample:
                self._check_polygons(sample, *self._image_size)

    def _describe_record(self, record: Sample) -> None:
        image = record.get("image", record.get("image_hr"))
        label = record.get("label", record.get("structure", ""))
        self.image_hash = _hash_image(image)
        self.label_hash = hash(str(label))
        self.length = measure_label(self._dataset, label)

    def _check_polygons(self, sample: Sample, height: int, width: int) -> None:
        effect = ALTERED if self._is_training else NOTICE  # evaluation takes the polygons as they are
        # `training_polygons` changes its sample and its context, so it gets new ones.
        page: Sample = {"polys": sample["polys"], "ignore_tags": sample["ignore_tags"]}
        context = Context(0)
        polygons, is_ignored = training_polygons(page, context)
        for note in context.notes:
            self.findings.append(Finding(effect, note.reason, f"{note.amount} of {len(polygons)}", note.fix))

        margin = _MAX_PIXELS_OUTSIDE
        is_inside = Bounds(polygons).within(-margin, -margin, width + 2 * margin, height + 2 * margin)
        is_outside = ~is_inside & ~is_ignored
        if is_outside.any():
            numbers = (np.flatnonzero(is_outside) + 1).tolist()
            detail = f"numbers {numbers} pass the edge of {width}x{height}"
            fix = (
                "Redraw them. If all polygons of a page are misplaced, the image was resized after it was labeled, "
                "or the labeling tool ignored its EXIF orientation."
            )
            self.findings.append(Finding(effect, "polygons outside the image", detail, fix))


def _hash_image(image: object) -> int:
    """`image` is a file's bytes, an array or a Pillow image. Anything else gives 0."""
    content = image.tobytes() if hasattr(image, "tobytes") else image
    if not isinstance(content, bytes):
        return 0
    return int.from_bytes(sha1(content).digest()[:_HASH_BYTES], "little")
