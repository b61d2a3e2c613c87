"""Build a dictionary from labels or from a plain text, see what a dictionary lacks, or extend one.

--out builds a dictionary. --dict shows which characters of the labels a dictionary lacks. Both together extend the
dictionary, and every old entry keeps its index.

With -c, the config gives the defaults of --dict, --use-space-char and --label-split.

examples:
  ppdata dict labels.txt --out dict.txt
  ppdata dict corpus.txt --out dict.txt --min-count 5
  ppdata dict labels.txt --dict en_dict.txt --use-space-char
  ppdata dict labels.txt --dict en_dict.txt --use-space-char --out larger.txt
"""

import json
import unicodedata
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_force, check_targets, config_of, positive_int, user_path
from ppdata.commands.opening_sources import add_source, open_config, open_sources
from ppdata.sources.exports.records import IGNORED_TEXT, NO_TEXT

if TYPE_CHECKING:
    from ppdata.datasets.base import Dataset
    from ppdata.imaug.common.tokens import TokenEncoder
    from ppdata.sources.base import Source

_MAX_SHOWN_ENTRIES = 50
_MAX_NAMED_CHARACTERS = 3  # of one entry
_TEXTS_OF_IGNORED_POLYGONS = (IGNORED_TEXT, "*")

_Label = str | list[str]


class _Settings(NamedTuple):
    dictionary_path: Path | None
    use_space_char: bool
    label_split: Literal["chars", "graphemes", "longest", "words"]
    token_encoder: "type[TokenEncoder] | None"  # if the config has one, it splits the labels instead of `label_split`


@dataclass
class _Coverage:
    """How well a dictionary covers the labels."""

    missing_entries: Counter[str] = field(default_factory=Counter)
    label_count: int = 0
    covered_label_count: int = 0
    longest_label: int = 0  # in entries


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "--corpus",
        action="store_true",
        help="the source is plain text, without paths (default: if most lines have no tab and name no image)",
    )
    parser.add_argument("--dict", type=user_path, metavar="FILE", help="the dictionary to measure or to extend")
    parser.add_argument("--out", type=user_path, metavar="FILE", help="where to write the new or extended dictionary")
    parser.add_argument(
        "--use-space-char",
        action="store_true",
        help="count a space as the dictionary's last entry, as Global.use_space_char does",
    )
    parser.add_argument(
        "--label-split",
        choices=("chars", "graphemes", "longest", "words"),
        help="how a label is cut into entries (default: chars)",
    )
    parser.add_argument(
        "--min-count",
        type=positive_int,
        default=1,
        metavar="N",
        help="add only the entries that occur at least N times (default: 1)",
    )
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.commands.plain_text import open_plain_text
    from ppdata.text.dictionary import read_dictionary

    corpus = open_plain_text(arguments)
    sources: Sequence[Source]
    labels: Iterable[_Label]
    if corpus:
        sources = [corpus]
        labels = map(corpus.label, range(len(corpus)))
    elif arguments.config:
        datasets = open_config(arguments)
        sources = [source for dataset in datasets for source in dataset.sources]
        labels = _labels_as_encoded(datasets)
    else:
        sources = open_sources(arguments)
        labels = _read_labels(sources)
    settings = _settings_of(arguments)
    path = settings.dictionary_path
    if path is None and arguments.out is None:
        raise ConfigError("Give --out FILE to build a dictionary, or --dict FILE to see what a dictionary lacks.")
    check_targets([arguments.out], arguments.force, inputs=[source.name for source in sources])
    old_entries = read_dictionary(path) if path else []
    coverage = _measure_coverage(labels, old_entries, settings)
    if coverage.label_count == 0:
        raise DataError(f"{sources[0].name} has no label that can be read. If it is a plain text, add --corpus.")
    if path:
        covered = f"{coverage.covered_label_count} of {coverage.label_count}"
        print(f"{path} has {len(old_entries)} entries, and covers {covered} {'lines' if corpus else 'labels'}.")
        _print_missing_entries(coverage.missing_entries)
        if " " in coverage.missing_entries:
            print("If your config has `use_space_char: true`, as PP-OCR's do, it has the space. Add --use-space-char.")
    if not corpus:
        print(
            f"The longest label has {coverage.longest_label} entries. Global.max_text_length must be at least that. "
            "NRTR and SAR heads need 2 more."
        )
    if arguments.out:
        new_entries = [entry for entry, count in coverage.missing_entries.items() if count >= arguments.min_count]
        _write_dictionary(arguments.out, old_entries, sorted(new_entries), settings)


def _settings_of(arguments: Namespace) -> _Settings:
    """An option on the command line wins over the config."""
    config = config_of(arguments) if arguments.config else {}
    global_config = config.get("Global") or {}
    return _Settings(
        dictionary_path=arguments.dict or _existing_path(global_config.get("character_dict_path")),
        use_space_char=arguments.use_space_char or bool(global_config.get("use_space_char")),
        label_split=arguments.label_split or global_config.get("label_split", "chars"),
        token_encoder=_find_token_encoder(config, arguments.mode) if config else None,
    )


def _existing_path(text: str | None) -> Path | None:
    """A config may name the very dictionary that is now being built."""
    if not text:
        return None
    path = user_path(text)
    return path if path.exists() else None


def _find_token_encoder(config: dict[str, Any], mode: str) -> "type[TokenEncoder] | None":
    from ppdata.datasets.dictionary_building import encoders_in
    from ppdata.datasets.section import mode_named
    from ppdata.imaug.common.tokens import TokenEncoder

    for encoder, _ in encoders_in(config[mode_named(mode)]["dataset"]):
        if issubclass(encoder, TokenEncoder):
            return encoder
    return None


def _labels_as_encoded(datasets: Sequence["Dataset"]) -> Iterator[_Label]:
    """Under `label_order: logical`, the encoder gets the text as it is drawn. There, a lone ")" may become "("."""
    from ppdata.text.direction import to_visual

    for dataset in datasets:
        for label in _read_labels(dataset.sources):
            is_reordered = dataset.label_order == "logical" and isinstance(label, str)
            yield to_visual(str(label), keeps_graphemes=True) if is_reordered else label


def _read_labels(sources: Sequence["Source"]) -> Iterator[_Label]:
    """A page gives the text of each polygon that has one. A bad label gives a warning."""
    from tqdm import tqdm

    from ppdata.imaug.det.pages import is_page_label

    for source in sources:
        for index in tqdm(range(len(source)), desc=source.name, leave=False, disable=None):
            try:
                label = source.label(index)
                labels = _texts_of_page(label) if is_page_label(label) else [label]
            except (BadSample, ValueError, KeyError, TypeError) as problem:
                DEFAULT_LOGGER.warning(f"{source.locate(index)}: {problem}")
                continue
            yield from (label for label in labels if label != NO_TEXT)


def _texts_of_page(label: str) -> list[str]:
    texts = [str(polygon["transcription"]) for polygon in json.loads(label)]
    return [text for text in texts if text not in _TEXTS_OF_IGNORED_POLYGONS]


def _measure_coverage(labels: Iterable[_Label], entries: list[str], settings: _Settings) -> _Coverage:
    from ppdata.text.dictionary import Charset

    if settings.use_space_char:
        entries = [*entries, " "]
    # A charset cannot split a label into words, so we do that for it.
    charset = Charset(entries, split="chars" if settings.label_split == "words" else settings.label_split)
    coverage = _Coverage()
    for label in labels:
        pieces: Sequence[str] = label
        if settings.token_encoder:
            pieces = settings.token_encoder.entries_in(label, {})
        elif settings.label_split == "words" and isinstance(label, str):
            pieces = label.split()
        known, unknown = charset.look_up(pieces, whole_unknowns=settings.label_split == "graphemes")
        coverage.missing_entries.update(piece for _, piece in unknown)
        coverage.label_count += 1
        if not unknown:
            coverage.covered_label_count += 1
        coverage.longest_label = max(coverage.longest_label, len(known) + len(unknown))
    return coverage


def _print_missing_entries(counts: Counter[str]) -> None:
    for entry, count in counts.most_common(_MAX_SHOWN_ENTRIES):
        names = [unicodedata.name(character, "?") for character in entry[:_MAX_NAMED_CHARACTERS]]
        print(f"  lacks {entry!r} {' + '.join(names)}: {count}")
    if len(counts) > _MAX_SHOWN_ENTRIES:
        print(f"  and {len(counts) - _MAX_SHOWN_ENTRIES} more")


def _write_dictionary(target: Path, old_entries: list[str], new_entries: list[str], settings: _Settings) -> None:
    from ppdata.text.dictionary import write_dictionary

    encoder = settings.token_encoder
    as_json = encoder is not None and encoder.saves_json
    if not as_json:  # each entry is one line of the file
        new_entries = [entry for entry in new_entries if "\n" not in entry and "\r" not in entry]

    if not old_entries:
        entries = list(new_entries)
        use_space_char = settings.use_space_char
        if encoder is None and " " in entries:  # a line with only a space is easily lost in an editor
            entries.remove(" ")
            use_space_char = True
        advice = [f"Set Global.use_space_char: {str(use_space_char).lower()}."]
    elif not new_entries:
        entries = old_entries
        advice = []
    else:
        entries = list(old_entries)
        advice = []
        if settings.use_space_char:
            # That setting puts the space after the last entry, so new entries would change the space's index.
            entries.append(" ")
            advice.append(
                f"The space is now line {len(entries)}, so it keeps its index. Set Global.use_space_char: false."
            )
        advice.append(_explain_larger_model(len(entries), len(new_entries)))
        entries += new_entries

    write_dictionary(target, entries, as_json)
    print(f"Wrote {target}: {len(entries)} entries.")
    for line in advice:
        print(line)


def _explain_larger_model(old_entry_count: int, new_entry_count: int) -> str:
    old_outputs = old_entry_count + 1  # CTC has one more output, for the blank
    new_outputs = old_outputs + new_entry_count
    return (
        f"All old entries keep their indices. A CTC model's last layer grows from {old_outputs} to {new_outputs} "
        "outputs, so PaddleOCR would train that layer from the start. To keep its pretrained weights, run: "
        "ppdata remap OLD.pdparams NEW.pdparams --dict OLD_DICTIONARY -c NEW_CONFIG"
    )
