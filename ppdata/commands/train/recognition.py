"""Reading a line of text: a compact CRNN with CTC loss."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import paddle
from paddle import nn
from pydantic import PositiveInt
from rapidfuzz.distance import Levenshtein

from ppdata.base.errors import ConfigError, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import options
from ppdata.batching.padding import stack_padded
from ppdata.commands.train.layers import LineFeatures
from ppdata.commands.train.task import SHOWN, Batch, Task, operator_of
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.rec.labels import CTCLabelEncode


class CRNN(nn.Layer):
    """Takes any height and width, and gives [batch, width / 4, classes]."""

    def __init__(self, classes: int, channels: int, hidden_size: int) -> None:
        super().__init__()
        self.columns = LineFeatures(channels, 2 * hidden_size)
        self.context = nn.LSTM(2 * hidden_size, hidden_size, direction="bidirect")
        self.head = nn.Linear(2 * hidden_size, classes)

    def forward(self, images: Any) -> Any:
        columns = self.columns(images)
        # The path around the LSTM shortens the stretch in which CTC predicts only blanks.
        return self.head(columns + self.context(columns)[0])


@options
class CompactCRNN(Task):
    model_type = "rec"
    sections: ClassVar = {"Loss": "CTCLoss", "PostProcess": "CTCLabelDecode", "Metric": "RecMetric"}
    train_keys = eval_keys = ("image", "length")
    indicators = ("acc", "norm_edit_dis")

    channels: PositiveInt = 16
    hidden_size: PositiveInt = 64

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> Any:
        self._encoder = operator_of(dataset, CTCLabelEncode)
        self._unaligned = 0
        return CRNN(len(self._encoder.character), self.channels, self.hidden_size)

    def meaning(self) -> Any:
        return self._encoder.character

    def loss(self, model: Any, batch: Batch) -> Any:
        logits = model(batch["image"])
        size, columns, _ = logits.shape
        labels, lengths = _label_rows(batch), batch["length"].numpy()
        # CTC needs a column for each character, and one more between equal neighbors.
        fits = lengths + ((labels[:, 1:] == labels[:, :-1]) & (labels[:, 1:] > 0)).sum(axis=1) <= columns
        if not fits.all():
            self._report_unaligned(labels[~fits], columns, fits.any())
        losses = nn.functional.ctc_loss(
            logits.transpose([1, 0, 2]),
            paddle.to_tensor(labels, "int32"),
            paddle.full([size], columns, "int64"),
            paddle.to_tensor(np.where(fits, lengths, 1), "int64"),
            reduction="none",
        )
        return (losses * paddle.to_tensor(fits, "float32")).mean()

    def _report_unaligned(self, labels: np.ndarray, columns: int, others_fit: bool) -> None:
        before, self._unaligned = self._unaligned, self._unaligned + len(labels)
        message = (
            f"{self._unaligned} labels so far, such as {self._encoder.decode(labels[0])!r}, need more than the "
            f"model's {columns} columns, and so teach it nothing. Widen image_shape: a column is 4 pixels."
        )
        if not others_fit and len(labels) > 1:
            raise DataError(message)
        if self._unaligned.bit_length() > before.bit_length():
            DEFAULT_LOGGER.warning(message)

    def evaluate(self, model: Any, batches: Iterable[Batch]) -> tuple[dict[str, float], list[str]]:
        pairs: list[tuple[str, str]] = []
        for batch in batches:
            guesses = self._encoder.decode(model(batch["image"]).argmax(-1).numpy(), merge_repeats=True)
            pairs += zip(self._encoder.decode(_label_rows(batch)), guesses, strict=True)
        return score_texts(pairs)


def _label_rows(batch: Batch) -> np.ndarray:
    if "label" in batch:
        return batch["label"].numpy()
    if "joined_label" not in batch:
        raise ConfigError("CompactCRNN needs `label` among KeepKeys' keep_keys.")
    lengths = batch["length"].numpy()
    return stack_padded(np.split(batch["joined_label"].numpy(), lengths.cumsum()[:-1]), np.empty)


def score_texts(pairs: Sequence[tuple[Any, Any]]) -> tuple[dict[str, float], list[str]]:
    """From (truth, guess): the share that is exactly right, and, as in PaddleOCR, 1 less the mean edit distance."""
    scores = {
        "acc": float(np.mean([truth == guess for truth, guess in pairs])),
        "norm_edit_dis": float(np.mean([Levenshtein.normalized_similarity(*pair) for pair in pairs])),
    }
    return scores, [f"{truth!r:24} read as {guess!r}" for truth, guess in pairs[:SHOWN]]
