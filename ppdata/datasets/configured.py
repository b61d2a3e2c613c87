"""The base class of the built-in datasets."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ppdata.base.options import parse_section
from ppdata.datasets.base import Dataset
from ppdata.datasets.dictionary_building import build_missing_dictionary
from ppdata.datasets.interface import placed
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.sources.base import Source


class ConfiguredDataset(Dataset):
    """A dataset that is built from its section of a config. A subclass sets `options` and writes `open_sources`.

    `placement` may be just a mode, such as "Eval". Under `validation_split`, the mode chooses the part.
    """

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
            sources = self.open_sources(self.settings, placement)
            super().__init__(sources, self.settings, global_config, placement)

    def open_sources(self, settings: Any, placement: Placement) -> Sequence[Source]:
        raise NotImplementedError
