"""ppdata's dataset, as a sampler from a PaddleOCR checkout expects to see it."""

from functools import cached_property
from typing import NoReturn

import numpy as np

from ppdata.base.errors import BadSample
from ppdata.datasets.base import Dataset
from ppdata.sources.label_file import LabelFile


class PaddleOCRView:
    """The `data_source` of a checkout's sampler. It has the attributes of PaddleOCR's datasets that samplers read.

    PaddleOCR's datasets shuffle their lines, and a sampler gives positions in that shuffled list. So the view shows the
    records at `indices`, in that order. With the indices [7, 2, 5], the position 0 means record 7.
    """

    def __init__(self, dataset: Dataset, shuffles: bool) -> None:
        self._dataset = dataset
        self._indices = np.arange(0)
        self.missing_names: list[str] = []  # what the sampler has asked for in vain
        self.mode = "train"
        self.do_shuffle = shuffles
        self.ds_width = dataset.by_width
        self.need_reset = dataset.pool.has_fraction
        self.seed = 0

    def show(self, indices: np.ndarray, seed: int) -> None:
        self._indices = indices
        self.seed = seed
        for name in ("data_lines", "wh_ratio", "wh_ratio_sort"):  # these follow from the indices
            vars(self).pop(name, None)

    def indices_at(self, positions: np.ndarray, are_sorted_by_width: bool) -> np.ndarray:
        if are_sorted_by_width:
            positions = self.wh_ratio_sort[positions]
        return self._indices[positions]

    def __len__(self) -> int:
        return len(self._indices)

    def __getattr__(self, name: str) -> NoReturn:
        # We note the name, because a sampler may catch the error and then quietly do something else.
        if not name.startswith("__"):
            self.missing_names.append(name)
        raise AttributeError(name)

    @cached_property
    def data_idx_order_list(self) -> list[int]:
        self._require_label_files("data_idx_order_list")
        return list(range(len(self)))

    @cached_property
    def data_lines(self) -> list[bytes]:
        self._require_label_files("data_lines")
        return [self._line(index) for index in self._indices.tolist()]

    @cached_property
    def delimiter(self) -> str:
        self._require_label_files("delimiter")
        return self._dataset.settings.delimiter  # type: ignore[attr-defined]

    @cached_property
    def wh_ratio(self) -> np.ndarray:
        return self._all_aspect_ratios[self._indices]

    @cached_property
    def wh_ratio_sort(self) -> np.ndarray:
        return np.argsort(self.wh_ratio, kind="stable")

    @cached_property
    def _all_aspect_ratios(self) -> np.ndarray:
        if not self.ds_width:
            raise AttributeError("wh_ratio")
        return np.concatenate([source.aspect_ratios() for source in self._dataset.sources])

    def _require_label_files(self, name: str) -> None:
        if not all(isinstance(source.whole, LabelFile) for source in self._dataset.sources):
            raise AttributeError(name)

    def _line(self, index: int) -> bytes:
        source, index_in_source = self._dataset.records.source_of(index)
        label_file = source.whole
        assert isinstance(label_file, LabelFile)
        try:
            line = label_file.line(source.index_in_whole(index_in_source))
        except BadSample:  # It is reported when a batch holds it.
            line = self.delimiter
        return f"{line}\n".encode()
