"""Telling which way up a line is."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from paddle import nn
from pydantic import PositiveInt

from ppdata.base.options import options
from ppdata.commands.train.layers import LineFeatures
from ppdata.commands.train.task import SHOWN, Batch, Task, operator_of
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.cls.orientation import ClsLabelEncode


class Classifier(nn.Layer):
    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.columns = LineFeatures(channels, 4 * channels)
        self.letters = nn.Sequential(nn.Conv1D(4 * channels, 8 * channels, 3, padding=1), nn.ReLU())
        self.head = nn.Linear(8 * channels, classes)

    def forward(self, images: Any) -> Any:
        # One telling letter decides, so the strongest evidence counts and not the mean.
        return self.head(self.letters(self.columns(images).transpose([0, 2, 1])).max(axis=2))


@options
class CompactCls(Task):
    model_type = "cls"
    sections: ClassVar = {"Loss": "ClsLoss", "PostProcess": "ClsPostProcess", "Metric": "ClsMetric"}
    train_keys = eval_keys = ("image", "label")
    indicators = ("acc",)

    channels: PositiveInt = 16

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> Any:
        self._names = operator_of(dataset, ClsLabelEncode).names
        return Classifier(len(self._names), self.channels)

    def meaning(self) -> Any:
        return self._names

    def loss(self, model: Any, batch: Batch) -> Any:
        return nn.functional.cross_entropy(model(batch["image"]), batch["label"])

    def evaluate(self, model: Any, batches: Iterable[Batch]) -> tuple[dict[str, float], list[str]]:
        pairs = np.hstack([[batch["label"].numpy(), model(batch["image"]).argmax(-1).numpy()] for batch in batches])
        shown = [f"{self._names[truth]:5} taken for {self._names[guess]}" for truth, guess in pairs.T[:SHOWN]]
        return {"acc": float(np.mean(pairs[0] == pairs[1]))}, shown
