"""LaTeX through a Hugging Face tokenizer."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.errors import BadSample, ConfigError, DataError
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample
from ppdata.base.text_files import read_text
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.base import Operator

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

    def _load(self, path: Path, settings_path: Path | None = None) -> None:
        # Through its JSON, which unlike the library's methods is the same before and after version 1.
        library = _tokenizers()
        try:
            description = json.loads(read_text(path)) | {"padding": None, "truncation": None}
            more = json.loads(read_text(settings_path)).get("added_tokens_decoder", {}) if settings_path else {}
            added = {token["id"]: token for token in description.get("added_tokens", ())}
            added |= {int(number): {"id": int(number), **token} for number, token in more.items()}
            tokenizer = library.Tokenizer.from_str(json.dumps(description | {"added_tokens": list(added.values())}))
        except DataError:
            raise
        except Exception as error:  # the library raises nothing narrower
            raise DataError(f"{path} is no tokenizer: {error}") from None
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def decode(self, indices: Any) -> Any:
        rows = np.asarray(indices)
        return [self.decode(row) for row in rows] if rows.ndim > 1 else self._tokenizer.decode(rows.tolist())

    def _store(self, data: Sample, ids: list[int]) -> Sample:
        data["label"], data["attention_mask"] = np.array(ids, np.int64), np.ones(len(ids), np.int64)
        return data

    def _fix(self) -> str:
        return f"Raise max_seq_len, which is {self.max_seq_len}."


@register_operator.add_built_in
@options
class UniMERNetLabelEncode(_SubwordEncoder):
    """Token ids, cut to `max_seq_len`, by the tokenizer in the folder `rec_char_dict_path`."""

    def __post_init__(self) -> None:
        self._load(self.rec_char_dict_path / "tokenizer.json", self.rec_char_dict_path / "tokenizer_config.json")

    def apply(self, data: Sample, context: Context) -> Sample:
        ids = list(self._tokenizer.encode(data["label"]).ids)
        if len(ids) > self.max_seq_len:
            context.notes += (Note("labels cut short", f"cut short: {data['label']!r:.200}", self._fix()),)
            del ids[self.max_seq_len - 1 : -1]  # the end token stays
        return self._store(data, ids)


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
