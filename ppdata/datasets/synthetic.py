"""A dataset of rendered text."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import PositiveInt

from ppdata.base.errors import BadSample, DataError
from ppdata.base.options import OneOrMore, options
from ppdata.base.registry import register_dataset
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.examples.paths import ConfigPath
from ppdata.sources.base import Source
from ppdata.sources.storage.tree import IMAGE_SUFFIXES, files_under
from ppdata.sources.synthesis.corpus import RenderedCorpus, load_background
from ppdata.text.fonts import BUILT_IN_FONTS, PillowFont


@options
class SynthOptions(DatasetOptions):
    corpus: OneOrMore[ConfigPath]
    fonts: OneOrMore[ConfigPath] | None = None
    backgrounds: OneOrMore[ConfigPath] | None = None
    font_size: tuple[PositiveInt, PositiveInt] = (22, 34)
    max_length: PositiveInt | None = None  # by default 2 below Global.max_text_length, which suits every encoder
    encoding: Encoding = DEFAULT_ENCODING


@register_dataset.add_built_in
class SynthTextDataSet(ConfiguredDataset):
    """Each line of a corpus, rendered on the fly in a font that has all its characters."""

    options = SynthOptions

    def open_sources(self, settings: SynthOptions, placement: Placement) -> Sequence[Source]:
        fonts = [PillowFont(path) for path in _files(settings.fonts, (".ttf", ".otf", ".ttc"))] or BUILT_IN_FONTS
        backgrounds = []
        for path in _files(settings.backgrounds, IMAGE_SUFFIXES):
            try:
                backgrounds.append(load_background(path))
            except BadSample as problem:
                raise DataError(f"{path}: {problem}") from None
        sizes = min(settings.font_size), max(settings.font_size)
        length = settings.max_length or max(1, self.global_config.get("max_text_length", 27) - 2)
        return [RenderedCorpus(path, settings.encoding, fonts, sizes, backgrounds, length) for path in settings.corpus]


def _files(places: list[Path] | None, suffixes: Sequence[str]) -> list[Path]:
    found = []
    for place in places or ():
        if not (own := [place] if place.is_file() else files_under(place, suffixes)):
            raise DataError(f"There is no {' or '.join(suffixes)} file under {place.absolute()}.")
        found += own
    return found
