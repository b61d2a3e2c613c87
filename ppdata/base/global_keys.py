"""Finding misspelled keys in `Global`.

`Global` may hold any key, because trainers, models and users keep their settings there too.
So a key is refused only if it is very similar to a key that ppdata reads, and that key is not set.
"""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from rapidfuzz.distance import OSA

from ppdata.base.errors import UnknownKey
from ppdata.base.registry import import_plugins, register_operator
from ppdata.base.surroundings import Surroundings

KNOWN_KEYS = (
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
    "label_order",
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
    "save_batch_step",
    "use_gpu",
)

# A longer key can have more typing errors and still be recognized.
_MIN_LETTERS_FOR_ONE_ERROR = 8
_MIN_LETTERS_FOR_TWO_ERRORS = 12
_MIN_ABBREVIATION_LETTERS = 3
_FIRST_WORD_LETTERS = 3


def check_global_keys(global_config: Mapping[str, Any], surroundings: Surroundings) -> None:
    """Refuse a key such as `character_dict_pth`, unless `character_dict_path` is set too.

    A key with an empty value counts as not set. PaddleOCR's configs have many, such as `checkpoints:`.
    """
    unset_keys = [known for known in KNOWN_KEYS if global_config.get(known) is None]
    for key in global_config:
        if not isinstance(key, str) or key in KNOWN_KEYS:
            continue
        meant = _find_meant_key(key, unset_keys)
        if meant is None:
            continue
        import_plugins(global_config)  # An operator in a plugin may take this very key.
        if not _is_taken_by_registered_operator(key):
            error = UnknownKey(
                f"Global.{key}: unknown key. Did you mean {meant!r}? If the key is your own, give it another name."
            )
            surroundings.refuse_or_warn(error, f"Global.{meant} stays unset.")


def _find_meant_key(key: str, known_keys: list[str]) -> str | None:
    for known in known_keys:
        if _is_near_miss(key, known):
            return known
    return None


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


def _is_near_miss(key: str, known: str) -> bool:
    # People name their keys after ppdata's, such as `seed2` and `max_text_length_eval`.
    has_digit = any(character.isdigit() for character in key)
    contains_known_key = f"_{known}_" in f"_{key}_"
    if has_digit or contains_known_key:
        return False
    # People write `character_dict` or `character_dict_file` for `character_dict_path`.
    if known.endswith("_path") and key.removesuffix("_file") == known.removesuffix("_path"):
        return True
    return _is_abbreviation(key, known) or _is_mistyped(_letters_of(key), _letters_of(known))


def _letters_of(key: str) -> str:
    return re.sub(r"[-_\s]", "", key.lower())


def _is_abbreviation(key: str, known: str) -> bool:
    """For example, `char_dict_path` is an abbreviation of `character_dict_path`."""
    words = key.split("_")
    known_words = known.split("_")
    if len(words) == 1 or len(words) != len(known_words):
        return False
    return all(
        len(word) >= _MIN_ABBREVIATION_LETTERS and known_word.startswith(word)
        for word, known_word in zip(words, known_words, strict=True)
    )


def _is_mistyped(letters: str, known: str) -> bool:
    if abs(len(letters) - len(known)) > 2:
        return False
    # An error is a missing letter, an extra letter, a wrong letter, or two neighbors that are swapped.
    errors = OSA.distance(letters, known)
    if errors == 0:
        return True
    if len(known) < _MIN_LETTERS_FOR_ONE_ERROR:
        # One wrong or extra letter can turn a short key into another real key, such as `use_npu` or `speed`.
        # So only a missing, a swapped or a doubled letter counts.
        is_missing = len(letters) < len(known)
        is_swapped = sorted(letters) == sorted(known)
        is_doubled = any(letters == known[: index + 1] + known[index:] for index in range(len(known)))
        return errors == 1 and (is_missing or is_swapped or is_doubled)
    # A key with another first word has another meaning, such as `min_text_length` or `det_char_dict_path`.
    begins_alike = letters[:_FIRST_WORD_LETTERS] == known[:_FIRST_WORD_LETTERS]
    if len(known) >= _MIN_LETTERS_FOR_TWO_ERRORS and begins_alike:
        return errors <= 2
    return errors == 1
