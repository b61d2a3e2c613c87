"""From an image to a sequence of tokens, for formulas and code: a compact encoder with a Transformer decoder."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import paddle
from paddle import nn
from pydantic import PositiveInt

from ppdata.base.options import options
from ppdata.commands.train.layers import conv_block, with_three_channels
from ppdata.commands.train.recognition import score_texts
from ppdata.commands.train.task import SHOWN, Batch, Task, operator_of
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.common.tokens import TokenEncoder

_STRIDE = 8
_IGNORED = -100
_FAR = -1e4


def _positions(count: int, size: int) -> Any:
    angles = np.arange(count)[:, None] / 100 ** (np.arange(size // 2) / (size // 2))
    return paddle.to_tensor(np.hstack([np.sin(angles), np.cos(angles)]), "float32")


class ImageToSequence(nn.Layer):
    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.size = size = 4 * channels
        self.features = nn.Sequential(
            conv_block(3, channels, 2),
            conv_block(channels, 2 * channels, 2),
            conv_block(2 * channels, size, 2),
            conv_block(size, size),
        )
        self.embedding = nn.Embedding(classes, size, weight_attr=nn.initializer.Normal(std=0.5))
        self.decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(size, 4, 2 * size, 0, normalize_before=True), 2)
        self.head = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, classes))

    def look(self, images: Any, is_real: np.ndarray | None) -> tuple[Any, Any]:
        """A vector for each place in the image, and the attention mask that hides the padding."""
        features = self.features(with_three_channels(images)).transpose([0, 2, 3, 1])
        _, rows, columns, _ = features.shape
        down, across = _positions(rows, self.size // 2)[:, None], _positions(columns, self.size // 2)[None]
        features += paddle.concat([down.tile([1, columns, 1]), across.tile([rows, 1, 1])], axis=2)
        if is_real is None:
            return features.flatten(1, 2), None
        mask = np.where(is_real[:, ::_STRIDE, ::_STRIDE], 0, _FAR).reshape(len(is_real), 1, 1, -1)
        return features.flatten(1, 2), paddle.to_tensor(mask, "float32")

    def predict(self, tokens: Any, features: Any, mask: Any) -> Any:
        """The logits of what follows each token."""
        count = tokens.shape[1]
        future = paddle.triu(paddle.full([count, count], _FAR), 1)
        return self.head(self.decoder(self.embedding(tokens) + _positions(count, self.size), features, future, mask))

    def forward(self, images: Any, is_real: np.ndarray | None, tokens: Any) -> Any:
        return self.predict(tokens, *self.look(images, is_real))


@options
class _SequenceTask(Task):
    """Takes the batches of any collator for sequences. The model has one token of its own, to start and to end."""

    sections: ClassVar = {"Loss": "AttentionLoss"}
    train_keys = eval_keys = ("image", "label")

    channels: PositiveInt = 16

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> Any:
        self._encoder = operator_of(dataset, TokenEncoder)
        self._boundary = len(self._encoder.character)
        return ImageToSequence(self._boundary + 1, self.channels)

    def meaning(self) -> Any:
        return self._encoder.character

    def loss(self, model: Any, batch: Batch) -> Any:
        rows = _token_rows(batch)
        given = np.full((len(rows), max(map(len, rows)) + 1), self._boundary)
        wanted = np.full_like(given, _IGNORED)
        for at, row in enumerate(rows):
            given[at, 1 : len(row) + 1], wanted[at, : len(row) + 1] = row, [*row, self._boundary]
        logits = model(batch["image"], _real_pixels(batch), paddle.to_tensor(given))
        return nn.functional.cross_entropy(logits, paddle.to_tensor(wanted), ignore_index=_IGNORED)

    def evaluate(self, model: Any, batches: Iterable[Batch]) -> tuple[dict[str, float], list[str]]:
        pieces, join = self._encoder.vocabulary.pieces, self._encoder.separator.join
        pairs: list[tuple[list[str], list[str]]] = []
        for batch in batches:
            truths = _token_rows(batch)
            guesses = self._read(model, batch, 2 * max(map(len, truths)))
            pairs += zip(map(pieces, truths), map(pieces, guesses), strict=True)
        scores, _ = score_texts(pairs)
        shown = [f"{join(truth)!r} read as {join(guess)!r}" for truth, guess in pairs[:: len(pairs) // SHOWN + 1]]
        return self._named(scores, pairs), shown

    def _named(self, scores: dict[str, float], pairs: Sequence[tuple[list[str], list[str]]]) -> dict[str, float]:
        raise NotImplementedError

    def _read(self, model: Any, batch: Batch, limit: int) -> list[list[int]]:
        """Take the likeliest token each time."""
        seen = model.look(batch["image"], _real_pixels(batch))
        tokens = np.full((len(batch["image"]), 1), self._boundary)
        while tokens.shape[1] <= limit and not (tokens[:, 1:] == self._boundary).any(axis=1).all():
            following = model.predict(paddle.to_tensor(tokens), *seen)[:, -1].argmax(-1).numpy()
            tokens = np.column_stack([tokens, following])
        return [row[1 : [*row, self._boundary].index(self._boundary, 1)] for row in tokens.tolist()]


class CompactFormula(_SequenceTask):
    model_type = "formula"
    indicators = ("exp_rate", "norm_edit_dis")

    def _named(self, scores: dict[str, float], pairs: Sequence[tuple[list[str], list[str]]]) -> dict[str, float]:
        return {"exp_rate": scores["acc"], "norm_edit_dis": scores["norm_edit_dis"]}


class CompactCoder(_SequenceTask):
    model_type = "code"
    indicators = ("bleu", "acc", "norm_edit_dis")

    def _named(self, scores: dict[str, float], pairs: Sequence[tuple[list[str], list[str]]]) -> dict[str, float]:
        return {"bleu": bleu(pairs), **scores}


def bleu(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> float:
    """Corpus BLEU-4 of (truth, guess) pairs."""

    def grams(tokens: Sequence[str], size: int) -> Counter[tuple[str, ...]]:
        return Counter(tuple(tokens[at : at + size]) for at in range(len(tokens) - size + 1))

    precision = 1.0
    for size in range(1, 5):
        right = sum((grams(truth, size) & grams(guess, size)).total() for truth, guess in pairs)
        precision *= right / max(1, sum(grams(guess, size).total() for _, guess in pairs))
    wanted, given = (sum(map(len, side)) for side in zip(*pairs, strict=True))
    return precision**0.25 * math.exp(min(0, 1 - wanted / max(given, 1)))


def _token_rows(batch: Batch) -> list[list[int]]:
    if isinstance(batch["label"], list):
        return batch["label"]
    lengths = batch["length"].numpy() if "length" in batch else batch["label_mask"].numpy().sum(axis=1)
    return [row[:length] for row, length in zip(batch["label"].tolist(), lengths.tolist(), strict=True)]


def _real_pixels(batch: Batch) -> np.ndarray | None:
    if "padding_mask" in batch:
        return ~batch["padding_mask"].numpy()
    return batch["image_mask"].numpy()[:, 0] > 0 if "image_mask" in batch else None
