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
from ppdata.imaug.rec.label_order import label_order_in
from ppdata.sources.base import Source
from ppdata.sources.storage.tree import IMAGE_SUFFIXES, files_under
from ppdata.sources.synthesis.corpus import RenderedCorpus, load_background
from ppdata.text.fonts import BUILT_IN_FONTS, FONT_SUFFIXES, PillowFont

_DEFAULT_MAX_LENGTH = 25
_PLACES_FOR_SPECIAL_TOKENS = 2  # some encoders add a start token and an end token to a label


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
    """Rendered text. Each line of `corpus` is a sample, which is drawn anew in a font that has all its characters."""

    options = SynthOptions
    default_label_order = "logical"  # people type a corpus

    def open_sources(self, settings: SynthOptions, placement: Placement) -> Sequence[Source]:
        fonts = [PillowFont(path) for path in _find_files(settings.fonts, FONT_SUFFIXES)] or BUILT_IN_FONTS
        backgrounds = []
        for path in _find_files(settings.backgrounds, IMAGE_SUFFIXES):
            try:
                backgrounds.append(load_background(path))
            except BadSample as problem:
                raise DataError(f"{path}: {problem}") from None
        sizes = min(settings.font_size), max(settings.font_size)
        max_length = settings.max_length or self._default_max_length()
        is_visual = (settings.label_order or label_order_in(self.global_config)) == "visual"
        return [
            RenderedCorpus(path, settings.encoding, fonts, sizes, backgrounds, max_length, is_visual)
            for path in settings.corpus
        ]

    def _default_max_length(self) -> int:
        if "max_text_length" not in self.global_config:
            return _DEFAULT_MAX_LENGTH
        return max(1, self.global_config["max_text_length"] - _PLACES_FOR_SPECIAL_TOKENS)


def _find_files(files_or_folders: list[Path] | None, suffixes: Sequence[str]) -> list[Path]:
    found = []
    for path in files_or_folders or ():
        files = [path] if path.is_file() else files_under(path, suffixes)
        if not files:
            raise DataError(f"There is no {' or '.join(suffixes)} file under {path.absolute()}.")
        found += files
    return found
