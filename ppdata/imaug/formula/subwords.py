"""Encoding LaTeX with a tokenizer from Hugging Face's `tokenizers` library."""

import json
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.json_files import read_json
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import Operator

_LATEX_OCR_START = 1
_LATEX_OCR_END = 2


@options
class _SubwordEncoder(Operator):
    """Encodes a label with a tokenizer.

    Settings:
        rec_char_dict_path: the tokenizer's JSON file.
        max_seq_len: the longest label, in tokens, with its start and end tokens.
    """

    needs = ("label",)
    makes = ("attention_mask",)

    rec_char_dict_path: ConfigPath
    max_seq_len: PositiveInt

    def decode(self, indices: ArrayLike) -> str | list[Any]:
        """The text of a row of token ids, or a list of texts for a batch."""
        rows = np.asarray(indices)
        if rows.ndim > 1:
            return [self.decode(row) for row in rows]
        return self._tokenizer.decode(rows.tolist())

    def _load_tokenizer(self, path: Path, settings_path: Path | None = None) -> None:
        library = _import_tokenizers()
        try:
            tokenizer = library.Tokenizer.from_str(_tokenizer_json(path, settings_path))
        except DataError:
            raise
        except Exception as error:  # The library raises a plain Exception.
            raise DataError(
                f"{path} is not a tokenizer: {error}. Check rec_char_dict_path, which is {self.rec_char_dict_path}."
            ) from None
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def _write_ids(self, sample: Sample, ids: list[int]) -> None:
        sample["label"] = np.array(ids, np.int64)
        sample["attention_mask"] = np.ones(len(ids), np.int64)

    def _length_fix(self) -> str:
        return f"Raise max_seq_len, which is {self.max_seq_len}."


@register_operator.add_built_in
@options
class UniMERNetLabelEncode(_SubwordEncoder):
    """Encode a formula's LaTeX as token ids, for UniMERNet and PP-FormulaNet.

    It needs the `tokenizers` library. The ids are not padded here, so their number differs between samples.

    Reads: label (str).
    Writes: label (int64, an id for each token), attention_mask (int64, a 1 for each token).

    Settings:
        rec_char_dict_path: the folder that holds `tokenizer.json` and `tokenizer_config.json`.
        max_seq_len: the longest label, in tokens, with its start and end tokens. A longer label is cut short and
            reported. It keeps its end token.
    """

    def __post_init__(self) -> None:
        folder = self.rec_char_dict_path
        self._load_tokenizer(folder / "tokenizer.json", folder / "tokenizer_config.json")

    def apply(self, sample: Sample, context: Context) -> Sample:
        label = sample["label"]
        ids = list(self._tokenizer.encode(label).ids)
        if len(ids) > self.max_seq_len:
            context.notes += (Note("labels cut short", f"cut short: {label!r:.200}", self._length_fix()),)
            end_token = ids[-1]
            ids = [*ids[: self.max_seq_len - 1], end_token]
        self._write_ids(sample, ids)
        return sample


@options
class LatexOCRTokens(_SubwordEncoder):
    """Encode a formula's LaTeX as token ids, between the start token 1 and the end token 2.

    A config does not name this operator. `LaTeXOCRDataSet` adds it. A label that is too long makes a bad sample.

    Reads: label (str).
    Writes: label (int64, an id for each token), attention_mask (int64, a 1 for each token).
    """

    def __post_init__(self) -> None:
        self._load_tokenizer(self.rec_char_dict_path)

    def apply(self, sample: Sample, context: Context) -> Sample:
        label = sample["label"]
        ids = [_LATEX_OCR_START, *self._tokenizer.encode(label).ids, _LATEX_OCR_END]
        if len(ids) > self.max_seq_len:
            raise BadSample("label too long", f"{label!r:.200} has {len(ids)} tokens", self._length_fix())
        self._write_ids(sample, ids)
        return sample


def _import_tokenizers() -> ModuleType:
    try:
        import tokenizers
    except ModuleNotFoundError:
        raise ConfigError("Formula labels need the tokenizers library. Run: pip install tokenizers") from None
    return tokenizers


def _tokenizer_json(path: Path, settings_path: Path | None) -> str:
    """The tokenizer's description, without padding or truncation, and with the tokens that its settings add.

    We change the JSON because its format is the same before and after version 1 of the library. The methods are not.
    """
    description = read_json(path)
    description["padding"] = None
    description["truncation"] = None
    added_tokens = {token["id"]: token for token in description.get("added_tokens", ())}
    if settings_path is not None:
        settings = read_json(settings_path)
        for token_id, token in settings.get("added_tokens_decoder", {}).items():
            added_tokens[int(token_id)] = {"id": int(token_id), **token}
    description["added_tokens"] = list(added_tokens.values())
    return json.dumps(description)
