"""Classifying the orientation of a line of text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from paddle import Tensor, nn
from pydantic import PositiveInt

from ppdata.base.options import options
from ppdata.commands.train.layers import LineFeatures
from ppdata.commands.train.task import MAX_PREDICTIONS_SHOWN, Evaluation, NamedBatch, Task, find_operator
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.cls.orientation import ClsLabelEncode


class Classifier(nn.Layer):
    """Takes images of lines, and gives logits of the shape [batch, classes]."""

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.columns = LineFeatures(channels, 4 * channels)
        self.letters = nn.Sequential(nn.Conv1D(4 * channels, 8 * channels, 3, padding=1), nn.ReLU())
        self.head = nn.Linear(8 * channels, classes)

    def forward(self, images: Tensor) -> Tensor:
        columns = self.columns(images).transpose([0, 2, 1])  # [batch, features, columns]
        letters = self.letters(columns)
        # A single letter can show the orientation. So this takes the maximum along the line, and not the mean.
        return self.head(letters.max(axis=2))


@options
class CompactCls(Task):
    """Trains a classifier for the classes of `ClsLabelEncode`, such as 0 and 180 degrees.

    Settings:
        channels: the width of the first layer. The other layers grow with it.
    """

    model_type = "cls"
    section_names: ClassVar = {"Loss": "ClsLoss", "PostProcess": "ClsPostProcess", "Metric": "ClsMetric"}
    train_keys = ("image", "label")
    eval_keys = train_keys
    indicators = ("acc",)

    channels: PositiveInt = 16

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> nn.Layer:
        self._names = find_operator(dataset, ClsLabelEncode).class_names
        return Classifier(len(self._names), self.channels)

    def class_names(self) -> Sequence[str]:
        return self._names

    def loss(self, model: nn.Layer, batch: NamedBatch) -> Tensor:
        return nn.functional.cross_entropy(model(batch["image"]), batch["label"])

    def evaluate(self, model: nn.Layer, batches: Iterable[NamedBatch]) -> Evaluation:
        pairs: list[tuple[int, int]] = []
        for batch in batches:
            truths = batch["label"].tolist()
            guesses = model(batch["image"]).argmax(-1).tolist()
            pairs += zip(truths, guesses, strict=True)
        accuracy = float(np.mean([truth == guess for truth, guess in pairs]))
        shown = pairs[:MAX_PREDICTIONS_SHOWN]
        predictions = [f"{self._names[truth]:5} taken for {self._names[guess]}" for truth, guess in shown]
        return Evaluation({"acc": accuracy}, predictions)
