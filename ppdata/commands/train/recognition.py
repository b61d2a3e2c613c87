"""Reading a line of text, with a compact CRNN and the CTC loss."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import paddle
from paddle import Tensor, nn
from pydantic import PositiveInt

from ppdata.base.errors import ConfigError, DataError
from ppdata.base.log import DEFAULT_LOGGER
from ppdata.base.options import options
from ppdata.batching.padding import stack_padded
from ppdata.commands.models.line_input import LineInput
from ppdata.commands.models.tables import RowPlan, entries_of, find_tables
from ppdata.commands.models.weights import Weights, saved_entries
from ppdata.commands.train.checkpoint import names_that_do_not_fit
from ppdata.commands.train.layers import LineFeatures
from ppdata.commands.train.scores import TextPair, score_texts
from ppdata.commands.train.task import MAX_PREDICTIONS_SHOWN, Evaluation, NamedBatch, Task, find_operator
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.common.decode import DecodeImage
from ppdata.imaug.rec.labels import CTCLabelEncode
from ppdata.imaug.rec.resize import RecResizeImg, SVTRRecResizeImg

# Training squeezes long words, so reading does too. A line that is much longer gets a wider input instead.
MAX_SQUEEZE = 2.0


class CRNN(nn.Layer):
    """Takes images of any height and width, and gives logits of the shape [batch, width / 4, classes]."""

    def __init__(self, classes: int, channels: int, hidden_size: int) -> None:
        super().__init__()
        self.columns = LineFeatures(channels, 2 * hidden_size)
        self.context = nn.LSTM(2 * hidden_size, hidden_size, direction="bidirect")
        self.head = nn.Linear(2 * hidden_size, classes)

    def forward(self, images: Tensor) -> Tensor:
        columns = self.columns(images)
        context, _ = self.context(columns)
        # Early in training, a CTC model predicts only blanks. That ends sooner if the head also sees the plain columns.
        return self.head(columns + context)


def crnn_with(weights: Weights) -> CRNN | None:
    """The model that has these weights. Their shapes tell its sizes. The result is None if they are no CRNN's."""
    try:
        channels = len(weights["columns.convolutions.0.0.weight"])
        feature_count, class_count = weights["head.weight"].shape
    except (KeyError, ValueError, TypeError):
        return None
    model = CRNN(class_count, channels, hidden_size=feature_count // 2)
    if names_that_do_not_fit(model, weights):
        return None
    model.set_state_dict(weights)
    return model


@options
class CompactCRNN(Task):
    """Trains a recognizer for the labels of `CTCLabelEncode`.

    Settings:
        channels: the width of the first convolution. The other convolutions grow with it.
        hidden_size: the size of the LSTM's state, in each of its two directions.
    """

    model_type = "rec"
    section_names: ClassVar = {"Loss": "CTCLoss", "PostProcess": "CTCLabelDecode", "Metric": "RecMetric"}
    # The labels are needed too. They have one of two names, so `_padded_labels` checks for them.
    train_keys = ("image", "length")
    eval_keys = train_keys
    indicators = ("acc", "norm_edit_dis")

    channels: PositiveInt = 16
    hidden_size: PositiveInt = 64

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> nn.Layer:
        self._encoder = find_operator(dataset, CTCLabelEncode)
        self._too_long_count = 0
        self._count_for_next_warning = 1
        return CRNN(len(self._encoder.character), self.channels, self.hidden_size)

    def class_names(self) -> Sequence[str]:
        return self._encoder.character

    def adapt_pretrained(self, path: Path, weights: Weights) -> Weights:
        """If the checkpoint has another dictionary, each known character keeps its weights, as with `ppdata remap`."""
        listed_entries = saved_entries(path)
        tables = find_tables(weights)
        if listed_entries is None or not tables:
            return weights
        plan = RowPlan(entries_of(weights, tables, listed_entries), self._encoder.charset.entries)
        if plan.old_entries != plan.new_entries:
            DEFAULT_LOGGER.info(
                f"{path} has another dictionary. {len(plan.kept)} entries keep their weights, "
                f"and {len(plan.added())} are new."
            )
        return plan.apply(weights, tables)

    def line_input(self, dataset: BaseDataSet) -> dict[str, Any] | None:
        operators = dataset.datasets[0].ops
        decoders = [operator for operator in operators if isinstance(operator, DecodeImage)]
        # Their subclasses normalize in other ways.
        resizers: list[Any] = [operator for operator in operators if type(operator) in (RecResizeImg, SVTRRecResizeImg)]
        if not resizers:
            return None
        resizer = resizers[-1]
        widens = getattr(resizer, "eval_mode", False)
        line_input = LineInput(
            img_mode=decoders[0].img_mode if decoders else "BGR",
            image_shape=resizer.image_shape,
            padding=resizer.padding or widens,
            max_squeeze=1.0 if widens else MAX_SQUEEZE,
        )
        return asdict(line_input)  # type: ignore[call-overload]

    def loss(self, model: nn.Layer, batch: NamedBatch) -> Tensor:
        logits = model(batch["image"])
        batch_size, column_count, _ = logits.shape
        labels = _padded_labels(batch)
        lengths = batch["length"].numpy()
        fits = _columns_needed(labels, lengths) <= column_count
        if not fits.all():
            self._report_too_long(labels[~fits], column_count, batch_size)
        # A label that does not fit has no finite loss. So it is cut to one character, and its loss is multiplied by 0.
        usable_lengths = np.where(fits, lengths, 1)
        losses = nn.functional.ctc_loss(
            logits.transpose([1, 0, 2]),
            paddle.to_tensor(labels, "int32"),
            paddle.full([batch_size], column_count, "int64"),
            paddle.to_tensor(usable_lengths, "int64"),
            reduction="none",
        )
        return (losses * paddle.to_tensor(fits, "float32")).mean()

    def _report_too_long(self, labels: np.ndarray, column_count: int, batch_size: int) -> None:
        self._too_long_count += len(labels)
        example = self._encoder.decode(labels[0])
        message = (
            f"{self._too_long_count} labels so far, such as {example!r}, need more than the model's {column_count} "
            "columns, so it learns nothing from them. Make image_shape wider: a column is 4 pixels."
        )
        is_whole_batch = len(labels) == batch_size
        if is_whole_batch and batch_size > 1:
            raise DataError(message)
        # The warning comes when the count reaches 1, 2, 4, 8 and so on.
        if self._too_long_count >= self._count_for_next_warning:
            DEFAULT_LOGGER.warning(message)
        while self._count_for_next_warning <= self._too_long_count:
            self._count_for_next_warning *= 2

    def evaluate(self, model: nn.Layer, batches: Iterable[NamedBatch]) -> Evaluation:
        pairs: list[TextPair] = []
        for batch in batches:
            likeliest_indices = model(batch["image"]).argmax(-1).numpy()
            guesses = self._encoder.decode(likeliest_indices, merge_repeats=True)
            truths = self._encoder.decode(_padded_labels(batch))
            pairs += zip(truths, guesses, strict=True)
        predictions = [f"{truth!r:24} read as {guess!r}" for truth, guess in pairs[:MAX_PREDICTIONS_SHOWN]]
        return Evaluation(score_texts(pairs), predictions)


def _columns_needed(labels: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """CTC needs a column for each character, and one for a blank between equal neighbors. So "hello" needs 6."""
    is_like_previous = labels[:, 1:] == labels[:, :-1]
    is_character = labels[:, 1:] > 0  # The padding is 0.
    return lengths + np.count_nonzero(is_like_previous & is_character, axis=1)


def _padded_labels(batch: NamedBatch) -> np.ndarray:
    """Return one row of indices for each sample."""
    if "label" in batch:
        return batch["label"].numpy()
    if "joined_label" not in batch:
        raise ConfigError("CompactCRNN needs `label` among KeepKeys' keep_keys.")
    # `joined_label` has the batch's labels one after another, with no padding.
    ends = batch["length"].numpy().cumsum()
    labels = np.split(batch["joined_label"].numpy(), ends[:-1])
    return stack_padded(labels, np.empty)
