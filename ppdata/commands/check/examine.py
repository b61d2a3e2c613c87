"""Finding what is wrong with one sample."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha1
from itertools import count, pairwise
from typing import Any, NamedTuple

from ppdata.base.context import Context
from ppdata.base.errors import BadSample, DataError, Rejected, StorageError
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Sample, with_any_key
from ppdata.batching.judge import MAX_DRAWS
from ppdata.commands.check.image_files import check_further_pages
from ppdata.commands.check.observer import Observer
from ppdata.commands.check.pages import PageFacts, examine_page, examine_table
from ppdata.commands.check.placeholders import check_placeholder
from ppdata.commands.check.problems import ALTERED, LOST, NOTICE, Finding
from ppdata.commands.check.round_trip import RoundTrip
from ppdata.commands.check.vl import examine_conversation
from ppdata.datasets.base import Dataset
from ppdata.datasets.measuring import measure_label
from ppdata.pixels.lazy.arrays import compute_all
from ppdata.sources.exports.export import Export
from ppdata.sources.label_file import LabelFile
from ppdata.text.bidi import has_right_to_left_letter

_HASH_BYTES = 7  # so that a hash fits an int64
_NAMES_IN_SVTR_MODELS = ("MultiHead", "SVTR_", "SVTRv2")
_KEYS_FOR_AN_ALTERNATIVE = 5
_CTC_KEY_BY_ENCODER = {"CTCLabelEncode": "label", "MultiLabelEncode": "label_ctc"}


class Examination(NamedTuple):
    """What `check` learned about one sample. Each number is 0 if it is unknown."""

    image_hash: int
    label_hash: int
    length: int  # in characters, tokens or polygons
    aspect_ratio: float  # the width divided by the height
    findings: tuple[Finding, ...]
    page: PageFacts | None  # also for a table
    right_to_left_label: str  # it is empty for any other label
    has_text_label: bool  # as a word, a line or a class has, but not a page
    was_decoded: bool  # whether the encoded label was compared with its text
    image_tokens: int  # for PaddleOCR-VL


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

    def __init__(self, dataset: Dataset, ctc_stride: int) -> None:
        self._dataset = dataset
        self._ctc_stride = ctc_stride
        self._ctc_key = _key_of_ctc_label(dataset)
        self._round_trip = RoundTrip(dataset)

    def examine(self, index: int) -> Examination:
        names = self._alternative_names(index)
        if len(names) < 2:
            return self._examine_with_keys(index, (derive_key("check", index, draw) for draw in range(MAX_DRAWS)))
        examinations = [self._examine_with_keys(index, keys) for keys in _keys_by_name(names)]
        findings = dict.fromkeys(finding for examination in examinations for finding in examination.findings)
        return examinations[0]._replace(findings=tuple(findings))

    def _alternative_names(self, index: int) -> list[str]:
        """A line may list several images, of which each epoch takes a random one."""
        source, index_in_source = self._dataset.records.source_of(index)
        file = source.whole
        if isinstance(file, LabelFile):
            # A malformed line is reported when it is read.
            with suppress(BadSample, ValueError, RecursionError):
                line_index = source.index_in_whole(index_in_source)
                if file.has_alternatives(line_index):
                    return [str(name) for name in json.loads(file.listed_name(line_index))]
        return []

    def _examine_with_keys(self, index: int, keys: Iterable[int]) -> Examination:
        """With other random draws, a user's operator may accept a sample that it rejects. So there are several keys."""
        for key in keys:
            context = Context(key, shape=self._dataset.shape)
            observer = Observer(context, must_copy=self._dataset.has_user_code)
            findings = []
            try:
                sample = self._dataset.make_sample(index, context, observe=observer.observe, augment=False)
                if self._dataset.has_user_code:
                    compute_all(sample)  # a function that was given to `change_colors` runs only now
            except BadSample as problem:
                findings.append(Finding(LOST, problem.reason, problem.detail, problem.fix))
                if isinstance(problem, Rejected):
                    continue
            except StorageError:
                raise  # it says nothing about this sample
            except DataError as error:
                findings.append(Finding(LOST, "stops the run", str(error), ""))
            break
        return self._judge(index, observer, context, findings)

    def _judge(self, index: int, observer: Observer, context: Context, findings: list[Finding]) -> Examination:
        """`findings` has the reason if the chain has refused the sample."""
        record = observer.record
        image = record.get("image", record.get("image_hr"))
        label = record.get("label", record.get("structure", ""))
        length = measure_label(self._dataset, label) if observer.page is None else len(observer.page["polys"])
        page_facts = None
        decoded = None
        image_tokens = 0
        if not findings:
            page_facts, findings = self._examine_layout(index, observer)
            findings += check_further_pages(image)
            findings += check_placeholder(label, record.get("img_path"))
            findings += self._check_ctc_length(observer.last_sample)
            findings += self._round_trip.check_changes_of_text(observer)
            image_tokens, findings_for_vl = examine_conversation(self._dataset, index, image)
            findings += findings_for_vl
            decoded = self._round_trip.decode(observer)
        if decoded is not None and not context.notes:
            findings += self._round_trip.compare(observer, decoded)
        for note in context.notes:
            # The reader of an export notes what it has repaired. That leaves nothing to fix.
            is_repair = isinstance(self._dataset.sources[0], Export) and not note.fix
            findings.append(Finding(NOTICE if is_repair else ALTERED, note.reason, note.detail, note.fix))

        has_text_label = isinstance(label, str) and label != "" and observer.page is None
        is_right_to_left = has_text_label and has_right_to_left_letter(label)
        return Examination(
            image_hash=_hash_image(image),
            label_hash=_hash(str(label).encode(errors="backslashreplace")),
            length=length,
            aspect_ratio=_aspect_ratio_of(observer.image),
            findings=tuple(findings),
            page=page_facts,
            right_to_left_label=str(label) if is_right_to_left else "",
            has_text_label=has_text_label,
            was_decoded=decoded is not None,
            image_tokens=image_tokens,
        )

    def _examine_layout(self, index: int, observer: Observer) -> tuple[PageFacts | None, list[Finding]]:
        if observer.page is not None and "ignore_tags" in observer.page:
            return examine_page(self._dataset, index, observer, observer.page)
        if "cells" in observer.record and "structure" in observer.record:
            return examine_table(self._dataset, observer)
        return None, []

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
    """This goes by the names of classes, so that it knows a checkout's encoder too."""
    for operator in dataset.ops:
        for cls in type(operator).__mro__:
            if cls.__name__ in _CTC_KEY_BY_ENCODER:
                return _CTC_KEY_BY_ENCODER[cls.__name__]
    return None


def _keys_by_name(names: list[str]) -> Iterable[list[int]]:
    """For each name, the random keys with which a label file chooses it. That choice is a sample's first draw."""
    keys_by_name: dict[str, list[int]] = {name: [] for name in names}
    keys_to_find = len(keys_by_name) * _KEYS_FOR_AN_ALTERNATIVE
    for key in count():
        keys = keys_by_name[Context(key).rng.choice(names)]
        if len(keys) < _KEYS_FOR_AN_ALTERNATIVE:
            keys.append(key)
            keys_to_find -= 1
        if keys_to_find == 0:
            break
    return keys_by_name.values()


def _aspect_ratio_of(image: Any) -> float:
    if image is None or len(image.shape) < 2 or image.shape[0] == 0:
        return 0
    return image.shape[1] / image.shape[0]


def _hash_image(image: object) -> int:
    """`image` is a file's bytes, an array or a Pillow image. Anything else gives 0."""
    content = image.tobytes() if hasattr(image, "tobytes") else image
    return _hash(content) if isinstance(content, bytes) else 0


def _hash(content: bytes) -> int:
    """Unlike Python's `hash`, this is the same in every worker."""
    return int.from_bytes(sha1(content).digest()[:_HASH_BYTES], "little")
