"""The base class of the encoders that use a dictionary. It handles unknown characters, and decodes labels again."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, DataError
from ppdata.base.options import options
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import Operator
from ppdata.text.dictionary import Charset, UnknownPiece
from ppdata.text.vocabulary import Layout, Vocabulary

# The reason under which `loader.stats` counts labels that have unknown characters.
UNKNOWN_CHARACTERS = "characters outside the dictionary"
_UNKNOWN_FIX = "Add them to the file at Global.character_dict_path; for spaces, also set Global.use_space_char."


@options
class Encoder(Operator):
    """Turns a label into token ids, with a dictionary.

    A subclass lists its special tokens in `layout`, and calls `_use` with its dictionary when it is built.
    After that, `character` is the list of all tokens, as in PaddleOCR.

    Settings:
        character_dict_path: the dictionary's file, with one entry on each line. Without it, the encoders for text lines
            use the digits and the letters a to z. The other encoders need it.
        encoding: the text encoding of the dictionary's file.
        unknown_chars: what happens if a label has a character that is not in the dictionary. `strip` removes the
            character, or uses the unknown token if the encoder writes one. `skip` makes a bad sample. `error` stops
            the run.
        build_dict: whether to build the dictionary from the training labels, if its file does not exist yet.
        min_count: with build_dict, how often an entry must occur in the labels to get into the dictionary.
    """

    needs: ClassVar[Sequence[str]] = ("label",)
    layout: ClassVar[Layout]
    separator: ClassVar[str] = ""  # `decode` puts this between the entries

    character_dict_path: ConfigPath | None = None
    encoding: Encoding = DEFAULT_ENCODING
    unknown_chars: Literal["strip", "skip", "error"] = "strip"
    build_dict: bool = False
    min_count: PositiveInt = 1

    @classmethod
    def entries_in(cls, label: Any, settings: dict[str, Any]) -> Sequence[str]:
        """Cut a label into the entries that a dictionary needs for it.

        This is a class method because `build_dict` calls it before the encoder can be built.
        """
        raise NotImplementedError

    def decode(self, indices: ArrayLike, merge_repeats: bool = False) -> Any:
        """Return the text of a row, or a list of texts for a batch. Set `merge_repeats` for a CTC model's output."""
        return decode_rows(self.vocabulary, indices, self.separator, merge_repeats)

    def _set_dictionary(self, charset: Charset, max_length: int = 0, ignore_index: int = 0) -> None:
        """Make `charset` this encoder's dictionary, and add the special tokens to it."""
        self.charset = charset
        self.vocabulary = Vocabulary(charset.entries, self.layout, max_length, ignore_index)
        self.character = self.vocabulary.tokens

    def _look_up(self, label: str | Sequence[str], context: Context | None) -> list[int]:
        """Return the label's indices in the dictionary, or raise an error if the label cannot be encoded.

        Unknown characters are noted in `context`. To test a label without such a note, pass None.
        """
        if not label:
            raise BadSample("empty label", fix="Give the image a label, or remove the sample.")
        indices, unknown = self.charset.look_up(label)
        if unknown:
            return self._handle_unknown(label, indices, unknown, context)
        self._check_length(label, len(indices), len(indices))
        return indices

    def _handle_unknown(
        self, label: str | Sequence[str], indices: list[int], unknown: list[UnknownPiece], context: Context | None
    ) -> list[int]:
        """Do what `unknown_chars` says, and return the indices to encode."""
        unknown_id = self.vocabulary.unknown
        length = len(indices) + len(unknown)
        encoded_length = len(indices) if unknown_id is None else length
        self._check_length(label, length, encoded_length)

        texts = [piece.text for piece in unknown]
        quoted = f"{self.separator.join(texts)!r:.200}"
        if self.unknown_chars != "strip" or encoded_length == 0:
            problem = BadSample(UNKNOWN_CHARACTERS, f"{quoted} in {label!r:.200}", _UNKNOWN_FIX)
            if self.unknown_chars == "error":
                raise DataError(str(problem))
            raise problem

        if unknown_id is None:
            action = f"stripped {quoted}"
        else:
            action = f"encoded {quoted} as {self.layout.unknown}"
            # The vocabulary later adds its offset to every index, so we subtract it here.
            unknown_index = unknown_id - self.vocabulary.offset
            for piece in reversed(unknown):
                indices.insert(piece.position, unknown_index)
        if context is not None:
            context.notes += (
                Note(UNKNOWN_CHARACTERS, f"{action}, not in the dictionary", _UNKNOWN_FIX, len(texts), texts),
            )
        return indices

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        """A subclass raises `BadSample` here if a label is too long.

        `length` counts all pieces of the label. `encoded_length` leaves out the unknown pieces that are removed.
        """


def decode_rows(vocabulary: Vocabulary, rows: ArrayLike, separator: str = "", merge_repeats: bool = False) -> Any:
    """Turn one row of token ids into a text, or a batch of rows into a list of texts."""
    items = rows if isinstance(rows, list) else np.asarray(rows).tolist()
    is_batch = len(items) > 0 and np.ndim(items[0]) > 0
    if is_batch:
        return [decode_rows(vocabulary, row, separator, merge_repeats) for row in items]
    token_ids = [token_id for token_id, _ in groupby(items)] if merge_repeats else items
    return separator.join(vocabulary.pieces(token_ids))


def too_long_error(label: object, needed: int, limit: int) -> BadSample:
    """The error for a label that needs a `max_text_length` of `needed`, where the config has `limit`."""
    fix = f"Raise Global.max_text_length, which is {limit}."
    return BadSample("label too long", f"{label!r:.200} needs {needed} places", fix)
