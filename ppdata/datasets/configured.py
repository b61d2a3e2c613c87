"""Datasets that a `dataset` section describes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ppdata.datasets.base import Dataset, DatasetOptions, Placement
from ppdata.datasets.vocabulary import build_missing_dictionary
from ppdata.options import parse_section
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
        placement = Placement.of(placement)
        self.settings = settings = parse_section(self.options, config, placement.where)
        self.global_config = global_config or {}
        build_missing_dictionary({**config, "name": type(self)}, self.global_config, placement)
        super().__init__(self.open_sources(settings, placement), settings, global_config, placement)

    def open_sources(self, settings: Any, placement: Placement) -> Sequence[Source]:
        raise NotImplementedError
