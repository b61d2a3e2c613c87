"""Texts from a file. Like the other sources of texts, it gives records that have a label and no image."""

import math
from pathlib import Path
from random import Random

from ppdata.base.context import Context
from ppdata.base.random_keys import derive_key
from ppdata.base.samples import Record
from ppdata.base.text_files import utf8_chunks
from ppdata.sources.base import Source
from ppdata.sources.lines import Lines
from ppdata.text.graphemes import graphemes

_GOLDEN_RATIO = 0.618  # Steps of this share of a circle spread most evenly around it.


class Corpus(Lines):
    """Each line of a text file is a sample. Of a line that is longer than `max_length`, a read takes a random part."""

    def __init__(self, path: Path, encoding: str, max_length: int) -> None:
        super().__init__(str(path), utf8_chunks(path, encoding))
        self._max_length = max_length

    def read(self, index: int, context: Context) -> Record:
        # Saved loader states count on the excerpt being the first thing that takes random numbers.
        return {"label": excerpt(self.label(index), self._max_length, context.rng), "img_path": self.locate(index)}

    def label(self, index: int) -> str:
        return " ".join(self.line(index).split())


class Resized(Source):
    """A source with another length. Each epoch goes on where the one before it stopped, so all texts come in turn.

    With 5 texts and the count 2, three epochs take the texts 0 and 3, 1 and 4, and 2 and 0.
    """

    def __init__(self, texts: Source, count: int) -> None:
        self.name = texts.name
        self._texts = texts
        self._count = count
        # Large steps give each epoch texts from all parts of a sorted file. They reach every text if the step and
        # the length have no common factor.
        self._step = round(_GOLDEN_RATIO * len(texts))
        while math.gcd(self._step, len(texts)) != 1:
            self._step += 1

    def __len__(self) -> int:
        return self._count

    def read(self, index: int, context: Context) -> Record:
        return self._texts.read(self._index_of_text(index, context.epoch), context)

    def label(self, index: int) -> str:
        return str(self._texts.label(self._index_of_text(index, epoch=0)))

    def locate(self, index: int) -> str:
        return f"{self.name} (sample {index + 1})"  # The line depends on the epoch.

    def fingerprint(self, state_version: int) -> int:
        return derive_key(self._texts.fingerprint(state_version), self._count)

    def _index_of_text(self, index: int, epoch: int) -> int:
        return (epoch * self._count + int(index)) * self._step % len(self._texts)


def excerpt(text: str, max_length: int, rng: Random) -> str:
    """As many whole words as fit, starting at a random word.

    If that word is itself too long, as in a script without spaces, the excerpt is a run of its graphemes.
    """
    if len(text) <= max_length:
        return text
    pieces = text.split()
    separator = " "
    start = rng.randrange(len(pieces))
    if len(pieces[start]) > max_length:
        pieces = graphemes(pieces[start])
        separator = ""
        start = rng.randrange(len(pieces))
    result = pieces[start]
    for piece in pieces[start + 1 :]:
        if len(result) + len(separator) + len(piece) > max_length:
            break
        result += separator + piece
    return result
