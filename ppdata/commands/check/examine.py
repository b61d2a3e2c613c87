"""What is wrong with one sample."""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha1
from typing import Any, NamedTuple

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, Rejected
from ppdata.base.random_keys import derive_key
from ppdata.batching.judge import MAX_DRAWS
from ppdata.commands.tracing import READ, trace
from ppdata.datasets.base import Dataset
from ppdata.datasets.measuring import measure_label
from ppdata.imaug.det.pages import Bounds, as_polygons, training_polygons
from ppdata.imaug.rec.labels import CTCLabelEncode, MultiLabelEncode

LOST, ALTERED, NOTICE = "lost", "altered", "notice"
_SLACK = 2  # pixels by which a polygon may pass its image's edge


class Finding(NamedTuple):
    effect: str
    reason: str
    detail: str
    fix: str


class Examination(NamedTuple):
    image_hash: int  # 0 if unknown, as are the next three
    label_hash: int
    length: int  # in characters, tokens or polygons
    aspect_ratio: float
    findings: tuple[Finding, ...]


def ctc_stride(config: Mapping[str, Any]) -> int:
    """Pixels to a column of output: 8 in PP-OCR's SVTR models, and 4 in CRNN and most others."""
    architecture = str(config.get("Architecture"))
    return 8 if any(mark in architecture for mark in ("MultiHead", "SVTR_", "SVTRv2")) else 4


class Examiner:
    def __init__(self, dataset: Dataset, is_training: bool, stride: int) -> None:
        self._dataset, self._is_training, self._stride = dataset, is_training, stride
        # Ours that only augment cannot reject a sample. A user's may depend on what they do.
        self._operators = [op for op in dataset.chain.operators if dataset.has_user_code or not op.only_augments]
        kinds = {CTCLabelEncode: "label", MultiLabelEncode: "label_ctc"}
        self._ctc_key = next((kinds[type(op)] for op in dataset.ops if type(op) in kinds), None)

    def examine(self, index: int) -> Examination:
        """A sample that a user's operator rejects is examined again, with other random draws."""
        for attempt in range(MAX_DRAWS - 1):
            with suppress(Rejected):
                return self._examine(index, attempt)
        return self._examine(index, MAX_DRAWS - 1)

    def _examine(self, index: int, attempt: int) -> Examination:
        context = Context(derive_key("check", index, attempt), shape=self._dataset.shape)
        findings: list[Finding] = []
        image_hash = label_hash = length = 0
        size: tuple[int, ...] = ()
        last: dict[str, Any] = {}
        try:
            for step, data in trace(self._dataset, index, context, self._operators):
                if not isinstance(data, dict):
                    break
                if step == READ:
                    image_hash, label_hash, length = self._identify(data)
                if not size and hasattr(data.get("image"), "shape"):
                    size = data["image"].shape[:2]
                if size and "polys" in data and "polys" not in last:
                    length = len(data["polys"])
                    findings += self._check_polygons(data, size)
                    context.has_checked_polygons = True
                last = dict(data)
            findings += self._check_ctc(last)
        except BadSample as problem:
            if isinstance(problem, Rejected) and attempt < MAX_DRAWS - 1:
                raise
            findings.append(Finding(LOST, problem.reason, problem.detail, problem.fix))
        except DataError as error:
            findings.append(Finding(LOST, "stops the run", str(error), ""))
        findings += [Finding(ALTERED, note.reason, note.detail, note.fix) for note in context.notes]
        return Examination(image_hash, label_hash, length, size[1] / size[0] if size else 0, tuple(findings))

    def _identify(self, data: dict[str, Any]) -> tuple[int, int, int]:
        image, label = data.get("image", data.get("image_hr", "")), data.get("label", data.get("structure", ""))
        content = image.tobytes() if hasattr(image, "tobytes") else image
        image_hash = int.from_bytes(sha1(content).digest()[:7], "little") if isinstance(content, bytes) else 0
        return image_hash, hash(str(label)), measure_label(self._dataset, label)

    def _check_polygons(self, data: dict[str, Any], size: tuple[int, ...]) -> list[Finding]:
        if "ignore_tags" not in data:
            return []
        # Evaluation takes polygons as they are.
        effect, context = ALTERED if self._is_training else NOTICE, Context(0)
        polygons, ignored = training_polygons(
            {"polys": as_polygons(data["polys"]), "ignore_tags": data["ignore_tags"]}, context
        )
        findings = [
            Finding(effect, note.reason, f"{note.amount} of {len(polygons)}", note.fix) for note in context.notes
        ]
        is_outside = ~Bounds(polygons).within(-_SLACK, -_SLACK, size[1] + 2 * _SLACK, size[0] + 2 * _SLACK) & ~ignored
        if is_outside.any():
            detail = f"numbers {(np.flatnonzero(is_outside) + 1).tolist()} pass the edge of {size[1]}x{size[0]}"
            fix = "Redraw them. If a whole page is off, it was resized, or labeled without its EXIF orientation."
            findings.append(Finding(effect, "polygons outside the image", detail, fix))
        return findings

    def _check_ctc(self, data: dict[str, Any]) -> list[Finding]:
        if self._ctc_key not in data or "valid_ratio" not in data or "length" not in data:
            return []
        columns, length = data["image"].shape[-1] // self._stride, int(data["length"])
        if 2 * length - 1 <= columns:
            return []
        row = data[self._ctc_key][:length]
        if (needed := length + int(np.count_nonzero(row[1:] == row[:-1]))) <= columns:
            return []
        fix = f"Widen the image's shape: a column is {self._stride} pixels (--ctc-stride)."
        return [Finding(LOST, "label longer than CTC's output", f"it needs {needed} columns of {columns}", fix)]
