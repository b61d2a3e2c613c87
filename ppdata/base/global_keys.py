"""Finding misspelled keys in `Global`.

`Global` is open, because trainers, models and users keep their own keys there.
So a key is refused only if it is very near to one of ours that is not set.
"""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from rapidfuzz.distance import OSA

from ppdata.base.errors import UnknownKey
from ppdata.base.registry import import_plugins, register_operator
from ppdata.base.surroundings import Surroundings

OUR_KEYS = (
    # The loader reads these.
    "seed",
    "max_bad_ratio",
    "plugins",
    "native_operators",
    "fork_operators",
    # Operators read these, and configs usually set them in `Global`.
    "character_dict_path",
    "use_space_char",
    "max_text_length",
    "unknown_chars",
    "label_split",
    "build_dict",
    "min_count",
    "encoding",
    "cache_mb",
    "label_list",
    "rec_char_dict_path",
    "max_seq_len",
    # The trainer reads these.
    "epoch_num",
    "save_model_dir",
    "checkpoints",
    "pretrained_model",
    "eval_epoch_step",
    "use_gpu",
)

# The more letters a key has, the more typing errors it can have and still be recognized.
_LETTERS_FOR_ONE_ERROR = 8
_LETTERS_FOR_TWO_ERRORS = 12
_SHORTEST_ABBREVIATION = 3


def check_global_keys(global_config: Mapping[str, Any], surroundings: Surroundings) -> None:
    """Refuse a key such as `character_dict_pth`, unless `character_dict_path` is set too.

    A key with an empty value counts as not set. PaddleOCR's configs have many, such as `checkpoints:`.
    """
    unset_keys = [ours for ours in OUR_KEYS if global_config.get(ours) is None]
    for key in global_config:
        if not isinstance(key, str) or key in OUR_KEYS:
            continue
        meant = next((ours for ours in unset_keys if _is_near_miss(key, ours)), None)
        if meant is None:
            continue
        import_plugins(global_config)  # An operator in a plugin may take this very key.
        if not _is_taken_by_registered_operator(key):
            error = UnknownKey(
                f"Global.{key}: unknown key. Did you mean {meant!r}? If the key is your own, give it another name."
            )
            surroundings.refuse_or_warn(error, f"Global.{meant} stays unset.")


def _is_taken_by_registered_operator(key: str) -> bool:
    for operator in register_operator.registered.values():
        # A subclass may pass its keywords on to a parent class.
        for cls in getattr(operator, "__mro__", [operator]):
            try:
                if key in inspect.signature(cls).parameters:
                    return True
            except ValueError:  # Some of Python's own classes have no signature.
                continue
    return False


def _is_near_miss(key: str, ours: str) -> bool:
    # People name their own keys after ours, such as `seed2` and `max_text_length_eval`.
    has_digit = any(character.isdigit() for character in key)
    contains_ours = f"_{ours}_" in f"_{key}_"
    if has_digit or contains_ours:
        return False
    # Other ways to say that it is a path: `character_dict`, `character_dict_file`.
    if ours.endswith("_path") and key.removesuffix("_file") == ours.removesuffix("_path"):
        return True
    return _is_abbreviation(key, ours) or _is_mistyped(_letters_of(key), _letters_of(ours))


def _letters_of(key: str) -> str:
    return re.sub(r"[-_\s]", "", key.lower())


def _is_abbreviation(key: str, ours: str) -> bool:
    """For example, `char_dict_path` is an abbreviation of `character_dict_path`."""
    words, our_words = key.split("_"), ours.split("_")
    if len(words) == 1 or len(words) != len(our_words):
        return False
    return all(
        len(word) >= _SHORTEST_ABBREVIATION and our_word.startswith(word)
        for word, our_word in zip(words, our_words, strict=True)
    )


def _is_mistyped(letters: str, ours: str) -> bool:
    if abs(len(letters) - len(ours)) > 2:
        return False
    # An error is a missing letter, an extra letter, a wrong letter, or two neighbors that are swapped.
    errors = OSA.distance(letters, ours)
    if errors == 0:
        return True
    if len(ours) < _LETTERS_FOR_ONE_ERROR:
        # One other letter turns a short key into another real word: `use_npu`, `speed`, `seeds`.
        # So only a missing, a swapped or a doubled letter counts.
        is_missing = len(letters) < len(ours)
        is_swapped = sorted(letters) == sorted(ours)
        is_doubled = any(letters == ours[: index + 1] + ours[index:] for index in range(len(ours)))
        return errors == 1 and (is_missing or is_swapped or is_doubled)
    # Another first word makes another key: `min_text_length`, `det_char_dict_path`.
    if len(ours) >= _LETTERS_FOR_TWO_ERRORS and letters[:3] == ours[:3]:
        return errors <= 2
    return errors == 1
