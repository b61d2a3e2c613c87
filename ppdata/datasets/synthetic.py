"""Datasets of drawn text: single lines for recognizers, and whole pages for detectors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveInt

from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.options import OneOrMore, Proportion, options, parse
from ppdata.base.registry import register_dataset
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.datasets.configured import ConfiguredDataset
from ppdata.datasets.dictionary_building import encoders_in
from ppdata.datasets.section import DatasetOptions, Placement
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.effects.looks import Look, LookName
from ppdata.imaug.effects.surface import Background
from ppdata.imaug.rec.label_order import label_order_in
from ppdata.sources.base import Source
from ppdata.sources.storage.tree import files_in_all
from ppdata.sources.synthesis.balance import BalancingTexts
from ppdata.sources.synthesis.corpus import Corpus, Resized
from ppdata.sources.synthesis.pages import RenderedPages
from ppdata.sources.synthesis.patterns import Patterns, parse_pattern
from ppdata.sources.synthesis.rendered import RenderedLines, Style
from ppdata.text.dictionary import read_dictionary
from ppdata.text.faces import FONT_SUFFIXES, Face, faces_in
from ppdata.text.font_set import FontSet, guess_language_of_lines, language_named
from ppdata.text.fonts import built_in_font_file

_DEFAULT_MAX_LENGTH = 25
_DEFAULT_COUNT_FOR_PATTERNS = 10_000
_PLACES_FOR_SPECIAL_TOKENS = 2  # some encoders add a start token and an end token to a label
_LINES_THAT_SHOW_THE_LANGUAGE = 500  # of each source


def _checked_pattern(pattern: str) -> str:
    parse_pattern(pattern)
    return pattern


_Pattern = Annotated[str, Field(min_length=1), AfterValidator(_checked_pattern)]
_FontSize = Annotated[int, Field(ge=1, le=1000)]
_PageSide = Annotated[int, Field(ge=32, le=8000)]


@options
class _DrawingOptions(DatasetOptions):
    corpus: OneOrMore[ConfigPath] | None = None
    patterns: OneOrMore[_Pattern] | None = None
    fonts: OneOrMore[ConfigPath] | None = None
    language: Annotated[str, AfterValidator(language_named)] | None = None
    look: OneOrMore[LookName] = ["print"]  # noqa: RUF012 (@options copies it)
    backgrounds: OneOrMore[ConfigPath] | None = None
    vertical: Proportion = 0
    font_size: tuple[_FontSize, _FontSize] = (22, 34)
    max_length: PositiveInt | None = None  # by default 2 below Global.max_text_length, which suits every encoder
    encoding: Encoding = DEFAULT_ENCODING


@options
class SynthOptions(_DrawingOptions):
    count: PositiveInt | None = None
    min_appearances: Annotated[int, Field(ge=1, le=10_000)] | None = None

    def __post_init__(self) -> None:
        if self.corpus and self.patterns:
            raise ValueError("give `corpus` or `patterns`, but not both. To use both, mix two datasets.")
        if not (self.corpus or self.patterns or self.min_appearances):
            raise ValueError("there is no text to draw. Set `corpus`, `patterns` or `min_appearances`.")
        if self.count and not (self.corpus or self.patterns):
            raise ValueError("`count` needs `corpus` or `patterns`. Without them, `min_appearances` sets the length.")


@options
class SynthPageOptions(_DrawingOptions):
    count: PositiveInt = 1000
    page_size: tuple[_PageSide, _PageSide] = (960, 960)  # width and height
    font_size: tuple[_FontSize, _FontSize] = (14, 40)

    def __post_init__(self) -> None:
        if not (self.corpus or self.patterns):
            raise ValueError("there is no text to draw. Set `corpus` or `patterns`.")


@options
class _DictionaryOptions:
    character_dict_path: ConfigPath | None = None
    encoding: Encoding = DEFAULT_ENCODING


class _DrawnDataset(ConfiguredDataset):
    """`open_sources` gives only texts. They are split for validation first, so that Eval gets no text of Train."""

    settings: _DrawingOptions

    def open_sources(self, settings: Any, placement: Placement) -> Sequence[Source]:
        return [Corpus(path, settings.encoding, self._max_length()) for path in settings.corpus or ()]

    def _max_length(self) -> int:
        if self.settings.max_length:
            return self.settings.max_length
        if "max_text_length" not in self.global_config:
            return _DEFAULT_MAX_LENGTH
        return max(1, self.global_config["max_text_length"] - _PLACES_FOR_SPECIAL_TOKENS)

    def _create_style(self, texts: Sequence[Source], entries: Sequence[str], is_for_pages: bool) -> Style:
        settings = self.settings
        faces = [face for path in files_in_all(settings.fonts or [], FONT_SUFFIXES) for face in faces_in(path)]
        language = settings.language or guess_language_of_lines(list(_some_lines_of(texts)) or entries)
        fonts = FontSet(faces or [Face(built_in_font_file())], language, follows_script=settings.language is None)
        background = Background(prob=1, pictures=settings.backgrounds) if settings.backgrounds else None
        looks = [Look(name, background, is_for_pages) for name in settings.look]
        sizes = min(settings.font_size), max(settings.font_size)
        is_visual = (settings.label_order or label_order_in(self.global_config)) == "visual"
        return Style(fonts, sizes, looks, settings.vertical, is_visual)


@register_dataset.add_built_in
class SynthTextDataSet(_DrawnDataset):
    """Lines of text from a corpus, from patterns or from the dictionary. They are drawn anew in each epoch."""

    options = SynthOptions
    default_label_order = "logical"  # people type a corpus

    def sources_of_this_mode(self, sources: Sequence[Source], settings: Any, placement: Placement) -> Sequence[Source]:
        corpora = list(super().sources_of_this_mode(sources, settings, placement))
        texts = corpora
        if settings.patterns:
            texts = [Patterns(settings.patterns, settings.count or _DEFAULT_COUNT_FOR_PATTERNS, self.is_training)]
        elif settings.count:
            texts = _resized(corpora, settings.count)
        entries = self._entries_to_balance(settings, placement)
        style = self._create_style(texts, entries, is_for_pages=False)
        if entries:
            uses_all_lines = sum(map(len, texts)) >= sum(map(len, corpora))
            extra_texts = BalancingTexts(
                entries, settings.min_appearances, corpora, uses_all_lines, style.fonts, self._max_length()
            )
            for notice in extra_texts.notices:
                placement.surroundings.logger.warning(f"{placement.where}: {notice}")
            texts = [*texts, extra_texts]
        return [RenderedLines(source, style) for source in texts]

    def _entries_to_balance(self, settings: SynthOptions, placement: Placement) -> list[str]:
        if not settings.min_appearances:
            return []
        if min(settings.ratio_list or [1]) < 1:
            raise ConfigError(
                f"{placement.where}.ratio_list: a ratio below 1 leaves out lines that min_appearances counts on. "
                "Use `count` instead."
            )
        _, encoder_settings = next(encoders_in({"transforms": settings.transforms}), (None, {}))
        # As for the encoder itself, a key in Global wins.
        all_settings = {**encoder_settings, **self.global_config}
        given = {key: all_settings[key] for key in ("character_dict_path", "encoding") if all_settings.get(key)}
        dictionary = parse(_DictionaryOptions, given, "Global")
        path = dictionary.character_dict_path
        # `build_dict` and `ppdata dict` read the texts without operators, before there is a dictionary.
        is_read_for_a_dictionary = not settings.transforms and bool(settings.corpus or settings.patterns)
        if is_read_for_a_dictionary and (path is None or not path.exists()):
            return []
        if path is None:
            raise ConfigError(f"{placement.where}.min_appearances needs a dictionary. Set Global.character_dict_path.")
        return read_dictionary(path, dictionary.encoding)


@register_dataset.add_built_in
class SynthPageDataSet(_DrawnDataset):
    """Pages of text, with a polygon for each line. The labels are for `DetLabelEncode`."""

    options = SynthPageOptions

    def sources_of_this_mode(self, sources: Sequence[Source], settings: Any, placement: Placement) -> Sequence[Source]:
        texts = list(super().sources_of_this_mode(sources, settings, placement))
        if settings.patterns:
            # Beside a corpus, the patterns give a fifth of the texts.
            count = max(len(settings.patterns), sum(map(len, texts)) // 4)
            texts.append(Patterns(settings.patterns, count, self.is_training))
        if not any(map(len, texts)):
            raise ConfigError(f"{placement.where}: validation_split leaves no line of the corpus for this mode.")
        style = self._create_style(texts, entries=[], is_for_pages=True)
        return [RenderedPages(texts, style, settings.page_size, settings.count)]


def _some_lines_of(texts: Sequence[Source]) -> Iterator[str]:
    for source in texts:
        step = 1 + len(source) // _LINES_THAT_SHOW_THE_LANGUAGE
        for index in range(0, len(source), step):
            with suppress(BadSample):  # the loader reports it
                yield source.label(index)


def _resized(corpora: Sequence[Source], count: int) -> list[Source]:
    """Divide `count` samples among the corpora, in proportion to their lines."""
    total = sum(map(len, corpora))
    resized: list[Source] = []
    lines_before = 0
    for corpus in corpora:
        samples_before = count * lines_before // max(1, total)
        lines_before += len(corpus)
        share = count * lines_before // max(1, total) - samples_before
        resized.append(Resized(corpus, share) if len(corpus) else corpus)
    return resized
