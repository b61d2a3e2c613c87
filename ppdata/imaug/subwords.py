"""LaTeX through a Hugging Face tokenizer."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.context import Context, Note, Sample
from ppdata.errors import BadSample, ConfigError, DataError
from ppdata.imaug.base import Operator
from ppdata.options import options
from ppdata.paths import ConfigPath
from ppdata.registry import register_operator
from ppdata.textfile import read_utf8

_START, _END = 1, 2  # LaTeX-OCR's


def _tokenizers() -> Any:
    try:
        import tokenizers
    except ModuleNotFoundError:
        raise ConfigError("Formula labels need the tokenizers library. Run: pip install tokenizers") from None
    return tokenizers


@options
class _SubwordEncoder(Operator):
    needs = ("label",)
    makes = ("attention_mask",)

    rec_char_dict_path: ConfigPath
    max_seq_len: PositiveInt

    def _load(self, path: Path) -> None:
        library, text = _tokenizers(), read_utf8(path).decode()
        try:
            self._tokenizer = library.Tokenizer.from_str(text)
        except Exception as error:  # the library raises nothing narrower
            raise DataError(f"{path} is no tokenizer: {error}") from None
        self._tokenizer.no_padding()

    def decode(self, indices: Any) -> Any:
        rows = np.asarray(indices)
        return [self.decode(row) for row in rows] if rows.ndim > 1 else self._tokenizer.decode(rows.tolist())

    def _store(self, data: Sample, ids: list[int]) -> Sample:
        data["label"], data["attention_mask"] = np.array(ids, np.int64), np.ones(len(ids), np.int64)
        return data

    def _fix(self) -> str:
        return f"Raise max_seq_len, which is {self.max_seq_len}."


@register_operator.add_builtin
@options
class UniMERNetLabelEncode(_SubwordEncoder):
    """Token ids, cut to `max_seq_len`, by the tokenizer in the folder `rec_char_dict_path`."""

    def __post_init__(self) -> None:
        self._load(self.rec_char_dict_path / "tokenizer.json")
        settings = json.loads(read_utf8(self.rec_char_dict_path / "tokenizer_config.json"))
        for _, token in sorted(settings.get("added_tokens_decoder", {}).items(), key=lambda entry: int(entry[0])):
            add = self._tokenizer.add_special_tokens if token.get("special") else self._tokenizer.add_tokens
            add([_tokenizers().AddedToken(**token)])
        self._tokenizer.enable_truncation(self.max_seq_len)

    def apply(self, data: Sample, context: Context) -> Sample:
        encoded = self._tokenizer.encode(data["label"])
        if encoded.overflowing:
            context.notes += (Note("labels cut short", f"cut short: {data['label']!r:.200}", self._fix()),)
        return self._store(data, encoded.ids)


@options
class LatexOCRTokens(_SubwordEncoder):
    """What `LaTeXOCRDataSet` does to its labels."""

    def __post_init__(self) -> None:
        self._load(self.rec_char_dict_path)

    def apply(self, data: Sample, context: Context) -> Sample:
        ids = [_START, *self._tokenizer.encode(data["label"]).ids, _END]
        if len(ids) > self.max_seq_len:
            raise BadSample("label too long", f"{data['label']!r:.200} has {len(ids)} tokens", self._fix())
        return self._store(data, ids)
