"""Finding images that occur more than once, within one mode or in several."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ppdata.base.context import Context
from ppdata.base.errors import BadSample
from ppdata.base.urls import without_secrets
from ppdata.commands.check.problems import NOTICE, Finding, Problem
from ppdata.datasets.base import Dataset
from ppdata.sources.synthesis.rendered import Rendered

_UNKNOWN_HASH = 0


class _HashedDataset(NamedTuple):
    mode: str
    dataset: Dataset
    image_hashes: np.ndarray
    label_hashes: np.ndarray


class _HashedSample(NamedTuple):
    mode: str
    dataset: Dataset
    sample_index: int
    label_hash: int


class DuplicateFinder:
    """Collects the hashes of all datasets, and then reports each image that has occurred before.

    A sample's *number* counts through all the datasets, in the order in which they were added.
    """

    def __init__(self) -> None:
        self._datasets: list[_HashedDataset] = []
        self._first_numbers = [0]

    def add(self, mode: str, dataset: Dataset, image_hashes: np.ndarray, label_hashes: np.ndarray) -> None:
        if isinstance(dataset.sources[0].whole, Rendered):
            return  # it has no stored images that a user could remove
        self._datasets.append(_HashedDataset(mode, dataset, image_hashes, label_hashes))
        self._first_numbers.append(self._first_numbers[-1] + len(image_hashes))

    def find(self) -> list[Problem]:
        if not self._datasets:
            return []
        hashes = np.concatenate([hashed.image_hashes for hashed in self._datasets])
        _, first_number_of_group, group_of_sample = np.unique(hashes, return_index=True, return_inverse=True)
        # For each sample, this is the number of the first sample with the same image.
        original_numbers = first_number_of_group[group_of_sample]
        is_duplicate = (original_numbers != np.arange(len(hashes))) & (hashes != _UNKNOWN_HASH)
        problems = []
        for number in np.flatnonzero(is_duplicate).tolist():
            duplicate = self._sample_with_number(number)
            original = self._sample_with_number(int(original_numbers[number]))
            problems.append(_describe(duplicate, original))
        return problems

    def _sample_with_number(self, number: int) -> _HashedSample:
        dataset_number = bisect_right(self._first_numbers, number) - 1
        hashed = self._datasets[dataset_number]
        index = number - self._first_numbers[dataset_number]
        return _HashedSample(hashed.mode, hashed.dataset, index, hashed.label_hashes[index])


def _describe(duplicate: _HashedSample, original: _HashedSample) -> Problem:
    has_other_label = duplicate.label_hash != original.label_hash
    if duplicate.mode != original.mode:
        reason = f"image also in {original.mode}"
        fix = "Remove it from one of the two. Otherwise the score looks better than the model is."
    elif has_other_label:
        reason = "duplicate image with another label"
        fix = "Keep only the line with the right label."
    else:
        reason = "duplicate"
        fix = "Remove it, unless you want it to count twice."
    detail = f"same as {original.dataset.records.locate(original.sample_index)}"
    if has_other_label:
        here = _path_and_label(duplicate.dataset, duplicate.sample_index)
        there = _path_and_label(original.dataset, original.sample_index)
        detail += f". Here {here}, and there {there}"
    return Problem(duplicate.mode, duplicate.dataset, duplicate.sample_index, Finding(NOTICE, reason, detail, fix))


def _path_and_label(dataset: Dataset, index: int) -> str:
    try:
        record = dataset.records.read(index, Context(0))
    except BadSample:
        return "it cannot be read again"
    label = record.get("label", record.get("structure"))
    return f"{without_secrets(str(record.get('img_path') or 'it'))} has the label {label!r:.200}"
