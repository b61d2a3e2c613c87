"""What all label encoders share: the dictionary, what it lacks, and decoding."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, DataError
from ppdata.base.options import options
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import Operator
from ppdata.text.dictionary import Charset
from ppdata.text.vocabulary import Layout, Vocabulary

UNKNOWN = "characters outside the dictionary"
_UNKNOWN_FIX = "Add them to the file at Global.character_dict_path; for spaces, also set Global.use_space_char."


@options
class Encoder(Operator):
    needs: ClassVar[Sequence[str]] = ("label",)
    layout: ClassVar[Layout]
    separator: ClassVar[str] = ""  # between decoded entries

    character_dict_path: ConfigPath | None = None
    encoding: Encoding = DEFAULT_ENCODING
    unknown_chars: Literal["strip", "skip", "error"] = "strip"
    build_dict: bool = False  # from the training labels, if there is no file yet
    min_count: PositiveInt = 1

    def _use(self, charset: Charset, max_length: int = 0, ignore_index: int = 0) -> None:
        self.charset = charset
        self.vocabulary = Vocabulary(charset.entries, self.layout, max_length, ignore_index)
        self.character = self.vocabulary.tokens

    @classmethod
    def entries_in(cls, label: Any, settings: dict[str, Any]) -> Sequence[str]:
        """What a dictionary built from this label would hold."""
        raise NotImplementedError

    def decode(self, indices: Any, merge_repeats: bool = False) -> Any:
        """The text of a row, or a list of texts for a batch. Set `merge_repeats` for a CTC model's output."""
        return decode_rows(self.vocabulary, indices, self.separator, merge_repeats)

    def _look_up(self, label: str | Sequence[str], context: Context | None) -> list[int]:
        """Places in the dictionary. Without a context, it only tries."""
        if not label:
            raise BadSample("empty label", fix="Give the image a label, or remove the sample.")
        indices, unknown = self.charset.look_up(label)
        if not unknown:
            self._check_length(label, len(indices), len(indices))
            return indices
        marker, length = self.vocabulary.unknown, len(indices) + len(unknown)
        self._check_length(label, length, len(indices) if marker is None else length)
        pieces = [piece for _, piece in unknown]
        shown = f"{self.separator.join(pieces)!r:.200}"
        if self.unknown_chars != "strip" or (marker is None and not indices):
            problem = BadSample(UNKNOWN, f"{shown} in {label!r:.200}", _UNKNOWN_FIX)
            raise DataError(str(problem)) if self.unknown_chars == "error" else problem
        if marker is not None:
            for at, _ in reversed(unknown):
                indices.insert(at, marker - self.vocabulary.offset)
        if context:
            action = f"stripped {shown}" if marker is None else f"encoded {shown} as {self.layout.unknown}"
            context.notes += (Note(UNKNOWN, f"{action}, not in the dictionary", _UNKNOWN_FIX, len(pieces), pieces),)
        return indices

    def _check_length(self, label: str | Sequence[str], length: int, encoded_length: int) -> None:
        """Raise `BadSample` for a label that is too long."""


def decode_rows(vocabulary: Vocabulary, rows: Any, separator: str = "", merge_repeats: bool = False) -> Any:
    rows = rows if isinstance(rows, list) else np.asarray(rows).tolist()
    if rows and np.ndim(rows[0]):
        return [decode_rows(vocabulary, row, separator, merge_repeats) for row in rows]
    return separator.join(vocabulary.pieces((token for token, _ in groupby(rows)) if merge_repeats else rows))


def too_long(label: object, needed: int, limit: int) -> BadSample:
    fix = f"Raise Global.max_text_length, which is {limit}."
    return BadSample("label too long", f"{label!r:.200} needs {needed} places", fix)
