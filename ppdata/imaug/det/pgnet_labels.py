"""The labels of PGNet, which finds the words of a page and also reads them."""

import numpy as np
from pydantic import PositiveInt

from ppdata.base.context import Context, Note
from ppdata.base.options import options
from ppdata.base.registry import register_operator
from ppdata.base.samples import Sample, with_any_key
from ppdata.base.text_files import DEFAULT_ENCODING, Encoding
from ppdata.examples.paths import ConfigPath
from ppdata.imaug.common.encoder import UNKNOWN_CHARACTERS, too_long_error
from ppdata.imaug.det.pages import DetLabelEncode
from ppdata.text.dictionary import DEFAULT_ENTRIES, Charset, read_dictionary


def encode_words(sample: Sample, charset: Charset, context: Context) -> list[list[int]]:
    """The indices of each word of a page. An ignored word has none. Unknown characters are stripped, and noted."""
    words = []
    unknown_texts = []
    for text, is_ignored in zip(sample["texts"], sample["ignore_tags"], strict=True):
        indices, unknown = charset.look_up("" if is_ignored or text is None else str(text))
        words.append(indices)
        unknown_texts += [piece.text for piece in unknown]
    if unknown_texts:
        detail = f"stripped {''.join(unknown_texts)!r:.200}, not in the dictionary"
        fix = "Add them to the file at Global.character_dict_path."
        context.notes += (Note(UNKNOWN_CHARACTERS, detail, fix, len(unknown_texts), unknown_texts),)
    return words


@register_operator.add_built_in
@options
class E2ELabelEncodeTrain(DetLabelEncode):
    """Read a page's polygons and their texts for PGNet's training. It does the same as `DetLabelEncode`.

    Reads: label (str).
    Writes: polys (float32, polygons x points x 2), texts (list of str), ignore_tags (bool, one for each polygon).
    """


@register_operator.add_built_in
@options
class E2ELabelEncodeTest(DetLabelEncode):
    """Read a page's polygons for PGNet's evaluation, and encode their texts in lowercase.

    The dictionary's first entry is 0, and its length pads. With the dictionary a, b, c and max_text_length 4, "Cab"
    becomes [2, 0, 1, 3]. Unknown characters are stripped. The row of an ignored polygon has only padding.

    Reads: label (str).
    Writes: polys (float32, polygons x points x 2), texts (int64, polygons x max_text_length), ignore_tags (bool, one
        for each polygon).

    Settings:
        max_text_length: the length of a row. A page with a longer text is a bad sample.
        character_dict_path: the dictionary's file. Without it, the digits and the letters a to z are used.
        encoding: the text encoding of the dictionary's file.
        use_space_char: whether a space is added after the last entry of the dictionary's file.
    """

    max_text_length: PositiveInt
    character_dict_path: ConfigPath | None = None
    encoding: Encoding = DEFAULT_ENCODING
    use_space_char: bool = False

    def __post_init__(self) -> None:
        entries = list(DEFAULT_ENTRIES)
        if self.character_dict_path is not None:
            entries = read_dictionary(self.character_dict_path, self.encoding)
            if self.use_space_char:
                entries.append(" ")
        self._charset = Charset(entries, folds_case=True)

    def apply(self, sample: Sample, context: Context) -> Sample:
        super().apply(sample, context)
        words = encode_words(sample, self._charset, context)
        rows = np.full((len(words), self.max_text_length), len(self._charset.entries), np.int64)
        for row, indices, text in zip(rows, words, sample["texts"], strict=True):
            if len(indices) > self.max_text_length:
                raise too_long_error(text, len(indices), self.max_text_length)
            row[: len(indices)] = indices
        with_any_key(sample)["texts"] = rows
        return sample
