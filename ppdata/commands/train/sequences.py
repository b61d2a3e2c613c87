"""Reading an image as a sequence of tokens, for formulas and code, with a small CNN and a Transformer decoder."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import paddle
from paddle import Tensor, nn
from pydantic import PositiveInt

from ppdata.base.options import options
from ppdata.commands.train.layers import conv_block, with_three_channels
from ppdata.commands.train.scores import TextPair, bleu, score_texts
from ppdata.commands.train.task import MAX_PREDICTIONS_SHOWN, Evaluation, NamedBatch, Task, find_operator
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.common.tokens import TokenEncoder

# The convolutions give one vector for each square of this many pixels on a side.
_STRIDE = 8
# A target with this index adds nothing to the loss.
_IGNORED_TARGET = -100
# An attention mask has this value for what must not be seen, and 0 for the rest.
_HIDDEN = -1e4
# In a position's encoding, the slowest wave is about this many times slower than the fastest.
_WAVELENGTH_RATIO = 100


def _encode_positions(count: int, size: int) -> Tensor:
    """Give each of `count` positions a vector of `size` sines and cosines."""
    wave_count = size // 2
    slowness = _WAVELENGTH_RATIO ** (np.arange(wave_count) / wave_count)
    angles = np.arange(count)[:, None] / slowness
    return paddle.to_tensor(np.hstack([np.sin(angles), np.cos(angles)]), "float32")


class _EncodedImages(NamedTuple):
    features: Tensor  # [batch, places in the image, size]
    attention_mask: Tensor  # It hides the padding. It is None if the batch does not say where the padding is.


class ImageToSequence(nn.Layer):
    """Takes images and the tokens so far. For each of those tokens, it gives the logits of the next token."""

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        size = 4 * channels
        self.size = size
        self.features = nn.Sequential(
            conv_block(3, channels, stride=2),
            conv_block(channels, 2 * channels, stride=2),
            conv_block(2 * channels, size, stride=2),
            conv_block(size, size),
        )
        self.embedding = nn.Embedding(classes, size, weight_attr=nn.initializer.Normal(std=0.5))
        layer = nn.TransformerDecoderLayer(size, nhead=4, dim_feedforward=2 * size, dropout=0, normalize_before=True)
        self.decoder = nn.TransformerDecoder(layer, num_layers=2)
        self.head = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, classes))

    def encode(self, images: Tensor, is_real_pixel: np.ndarray | None) -> _EncodedImages:
        """`is_real_pixel` has the shape [batch, height, width], and is False on the padding."""
        features = self.features(with_three_channels(images)).transpose([0, 2, 3, 1])
        batch_size, row_count, column_count, _ = features.shape
        # One half of each vector gets its row's encoding, and the other half gets its column's.
        rows = _encode_positions(row_count, self.size // 2)[:, None].tile([1, column_count, 1])
        columns = _encode_positions(column_count, self.size // 2)[None].tile([row_count, 1, 1])
        features += paddle.concat([rows, columns], axis=2)
        features = features.flatten(1, 2)
        if is_real_pixel is None:
            return _EncodedImages(features, None)
        is_real_place = is_real_pixel[:, ::_STRIDE, ::_STRIDE]
        mask = np.where(is_real_place, 0, _HIDDEN).reshape(batch_size, 1, 1, -1)
        return _EncodedImages(features, paddle.to_tensor(mask, "float32"))

    def predict(self, tokens: Tensor, images: _EncodedImages) -> Tensor:
        count = tokens.shape[1]
        later_tokens_mask = paddle.triu(paddle.full([count, count], _HIDDEN), 1)
        vectors = self.embedding(tokens) + _encode_positions(count, self.size)
        return self.head(self.decoder(vectors, images.features, later_tokens_mask, images.attention_mask))

    def forward(self, images: Tensor, is_real_pixel: np.ndarray | None, tokens: Tensor) -> Tensor:
        return self.predict(tokens, self.encode(images, is_real_pixel))


@options
class _SequenceTask(Task):
    """Trains `ImageToSequence` on the batches of any collator for sequences.

    The model has one more token than the dictionary. That boundary token both starts and ends a sequence.

    Settings:
        channels: the width of the first convolution. The decoder's vectors have 4 times as many values.
    """

    section_names: ClassVar = {"Loss": "AttentionLoss"}
    train_keys = ("image", "label")
    eval_keys = train_keys

    channels: PositiveInt = 16

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> nn.Layer:
        self._encoder = find_operator(dataset, TokenEncoder)
        self._boundary = len(self._encoder.character)
        return ImageToSequence(self._boundary + 1, self.channels)

    def class_names(self) -> Sequence[str]:
        return self._encoder.character

    def loss(self, model: nn.Layer, batch: NamedBatch) -> Tensor:
        """For the label a, b, the model gets the inputs boundary, a, b. Its targets are a, b, boundary."""
        labels = _unpadded_labels(batch)
        shape = (len(labels), max(map(len, labels)) + 1)
        inputs = np.full(shape, self._boundary)
        targets = np.full(shape, _IGNORED_TARGET)
        for row, label in enumerate(labels):
            length = len(label) + 1
            inputs[row, :length] = [self._boundary, *label]
            targets[row, :length] = [*label, self._boundary]
        logits = model(batch["image"], _real_pixels(batch), paddle.to_tensor(inputs))
        return nn.functional.cross_entropy(logits, paddle.to_tensor(targets), ignore_index=_IGNORED_TARGET)

    def evaluate(self, model: nn.Layer, batches: Iterable[NamedBatch]) -> Evaluation:
        as_tokens = self._encoder.vocabulary.pieces
        pairs: list[TextPair] = []
        for batch in batches:
            truths = _unpadded_labels(batch)
            guesses = self._read(model, batch, max_length=2 * max(map(len, truths)))
            for truth, guess in zip(truths, guesses, strict=True):
                pairs.append((as_tokens(truth), as_tokens(guess)))
        # The samples may be sorted by size, so the examples are taken from the whole list.
        step = len(pairs) // MAX_PREDICTIONS_SHOWN + 1
        join = self._encoder.separator.join
        predictions = [f"{join(truth)!r} read as {join(guess)!r}" for truth, guess in pairs[::step]]
        return Evaluation(self._score(pairs), predictions)

    def _score(self, pairs: Sequence[TextPair]) -> dict[str, float]:
        raise NotImplementedError

    def _read(self, model: nn.Layer, batch: NamedBatch, max_length: int) -> list[list[int]]:
        """Append the likeliest token to each sequence, until all sequences have ended."""
        images = model.encode(batch["image"], _real_pixels(batch))
        batch_size = len(batch["image"])
        tokens = np.full((batch_size, 1), self._boundary)
        has_ended = np.zeros(batch_size, bool)
        for _ in range(max_length):
            logits = model.predict(paddle.to_tensor(tokens), images)
            next_tokens = logits[:, -1].argmax(-1).numpy()
            tokens = np.column_stack([tokens, next_tokens])
            has_ended |= next_tokens == self._boundary
            if has_ended.all():
                break
        return [self._before_boundary(sequence) for sequence in tokens[:, 1:].tolist()]

    def _before_boundary(self, sequence: list[int]) -> list[int]:
        if self._boundary not in sequence:
            return sequence
        return sequence[: sequence.index(self._boundary)]


class CompactFormula(_SequenceTask):
    """Trains a model that reads formulas. `exp_rate` is the share of expressions that are exactly right."""

    model_type = "formula"
    indicators = ("exp_rate", "norm_edit_dis")

    def _score(self, pairs: Sequence[TextPair]) -> dict[str, float]:
        scores = score_texts(pairs)
        return {"exp_rate": scores["acc"], "norm_edit_dis": scores["norm_edit_dis"]}


class CompactCoder(_SequenceTask):
    """Trains a model that writes the code for an image."""

    model_type = "code"
    indicators = ("bleu", "acc", "norm_edit_dis")

    def _score(self, pairs: Sequence[TextPair]) -> dict[str, float]:
        return {"bleu": bleu(pairs), **score_texts(pairs)}


def _unpadded_labels(batch: NamedBatch) -> list[list[int]]:
    if isinstance(batch["label"], list):  # This collator does not pad.
        return batch["label"]
    lengths = batch["length"].numpy() if "length" in batch else batch["label_mask"].numpy().sum(axis=1)
    return [label[:length] for label, length in zip(batch["label"].tolist(), lengths.tolist(), strict=True)]


def _real_pixels(batch: NamedBatch) -> np.ndarray | None:
    """Return False for each pixel that is padding. The result is None if the batch has no mask."""
    if "padding_mask" in batch:
        return ~batch["padding_mask"].numpy()
    if "image_mask" in batch:
        return batch["image_mask"].numpy()[:, 0] > 0
    return None
