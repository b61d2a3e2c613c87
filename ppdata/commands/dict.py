"""Build a dictionary from labels, show a dictionary's coverage, or extend one with its indices kept.

With -c, the dictionary and the settings below come from the config unless they are given.

examples:
  ppdata dict labels.txt --out dict.txt
  ppdata dict labels.txt --dict en_dict.txt --use-space-char
  ppdata dict labels.txt --dict en_dict.txt --use-space-char --out larger.txt
"""

import json
import unicodedata
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ppdata.base.errors import BadSample, ConfigError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.commands.arguments import add_force, add_source, check_targets, config_of, positive, sources_of, user_path

if TYPE_CHECKING:
    from ppdata.sources.base import Source

_SHOWN = 50


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--dict", type=user_path, metavar="FILE", help="a dictionary to measure or to extend")
    parser.add_argument("--out", type=user_path, metavar="FILE", help="where to write the new or extended dictionary")
    parser.add_argument(
        "--use-space-char", action="store_true", help="as the config's key: a space follows the entries"
    )
    parser.add_argument("--label-split", choices=("chars", "graphemes", "longest", "words"), help="by default chars")
    parser.add_argument("--min-count", type=positive, default=1, metavar="N", help="leave out what is rarer")
    add_force(parser)


def run(arguments: Namespace) -> None:
    from ppdata.text.dictionary import Charset, read_dictionary, write_dictionary

    sources = sources_of(arguments)
    settings, encoder = _from_config(arguments)
    path = arguments.dict or settings.get("character_dict_path")
    if not (path or arguments.out):
        raise ConfigError("Give --out FILE to build a dictionary, or --dict FILE to see one's coverage.")
    check_targets(arguments, [arguments.out], [source.name for source in sources])
    has_space = arguments.use_space_char or bool(settings.get("use_space_char"))
    split: Any = arguments.label_split or settings.get("label_split", "chars")
    old = read_dictionary(path) if path else []
    charset = Charset(old + [" "] * has_space, split="chars" if split == "words" else split)
    missing: Counter[str] = Counter()
    total = touched = longest = 0
    for label in _labels(sources):
        pieces = encoder.entries_in(label, {}) if encoder else label.split() if split == "words" else label
        indices, unknown = charset.look_up(pieces, whole_unknowns=split == "graphemes")
        missing.update(piece for _, piece in unknown)
        total, touched, longest = total + 1, touched + bool(unknown), max(longest, len(indices) + len(unknown))
    if path:
        print(f"{path} has {len(old)} entries, and covers {total - touched} of {total} labels.")
        for piece, count in missing.most_common(_SHOWN):
            print(f"  lacks {piece!r} {' + '.join(unicodedata.name(each, '?') for each in piece[:3])}: {count}")
        print(f"  and {len(missing) - _SHOWN} more\n" * (len(missing) > _SHOWN), end="")
    print(f"The longest label has {longest}. Global.max_text_length must be as much, or for NRTR and SAR heads 2 more.")
    if arguments.out:
        as_json = getattr(encoder, "saves_json", False)
        new = sorted(piece for piece, count in missing.items() if count >= arguments.min_count)
        new = [piece for piece in new if as_json or not {"\n", "\r"} & set(piece)]
        # The space that use_space_char appends would move. Written out in its old place, it keeps its index.
        entries = old + [" "] * bool(has_space and old and new) + new
        if not old and not encoder and " " in new:  # a line of one space is easily lost in an editor
            entries.remove(" ")
            has_space = True
        write_dictionary(arguments.out, entries, as_json)
        print(f"Wrote {arguments.out}: {len(entries)} entries.", *_advice(len(old), len(new), has_space), sep="\n")


def _advice(old: int, new: int, has_space: bool) -> Iterator[str]:
    if not old:
        yield f"Set Global.use_space_char: {str(has_space).lower()}."
    elif new:
        if has_space:
            yield f"The space is now line {old + 1}, where it keeps its index. Set Global.use_space_char: false."
        yield (
            f"All earlier indices stand. A CTC model's last layer grows from {old + 1 + has_space} to "
            f"{old + 1 + has_space + new} outputs, so Global.pretrained_model skips it and it is trained anew, unless "
            "you copy its old columns into the first places. Special tokens that follow the entries, as SAR's do, move."
        )


def _from_config(arguments: Namespace) -> tuple[dict[str, Any], Any]:
    """Its `Global`, with a dictionary only if that exists; and its encoder, if that splits labels its own way."""
    from ppdata.datasets.dictionary_building import encoders_in
    from ppdata.datasets.section import mode_named
    from ppdata.imaug.common.tokens import TokenEncoder

    if not arguments.config:
        return {}, None
    config = config_of(arguments)
    settings = dict(config.get("Global") or {})
    path = settings.pop("character_dict_path", None)
    if path and (path := user_path(path)).exists():
        settings["character_dict_path"] = path
    kinds = (kind for kind, _ in encoders_in(config[mode_named(arguments.mode)]["dataset"]))
    return settings, next((kind for kind in kinds if issubclass(kind, TokenEncoder)), None)


def _labels(sources: Sequence["Source"]) -> Iterator[Any]:
    from tqdm import tqdm

    from ppdata.imaug.det.pages import is_page_label

    for source in sources:
        for index in tqdm(range(len(source)), source.name, leave=False, disable=None):
            try:
                label = source.label(index)
                texts = [str(entry["transcription"]) for entry in json.loads(label)] if is_page_label(label) else None
            except (BadSample, ValueError, KeyError, TypeError) as problem:
                DEFAULT_LOGGER.warning(f"{source.locate(index)}: {problem}")
                continue
            yield from [label] if texts is None else (text for text in texts if text not in ("###", "*"))
