"""Datasets that a `dataset` section describes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ppdata.base.options import parse_section
from ppdata.datasets.base import Dataset
from ppdata.datasets.dictionary_building import build_missing_dictionary
from ppdata.datasets.interface import placed
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.sources.base import Source


class ConfiguredDataset(Dataset):
    """`placement` may be just the mode, which chooses the part under `validation_split`."""

    options: ClassVar[type[DatasetOptions]]

    def __init__(
        self,
        config: Mapping[str, Any],
        global_config: Mapping[str, Any] | None = None,
        placement: Placement | str = "Train",
    ) -> None:
        self.global_config = global_config or {}
        with placed(placement) as placement:
            self.settings = parse_section(self.options, config, placement.where, placement.surroundings)
            build_missing_dictionary({**config, "name": type(self)}, self.global_config, placement)
            super().__init__(self.open_sources(self.settings, placement), self.settings, global_config, placement)

    def open_sources(self, settings: Any, placement: Placement) -> Sequence[Source]:
        raise NotImplementedError
