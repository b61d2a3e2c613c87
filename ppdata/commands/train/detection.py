"""Finding text: a compact detector with differentiable binarization (DB; Liao et al., 2020)."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional
from pydantic import NonNegativeFloat, PositiveInt

from ppdata.base.options import options, parse
from ppdata.commands.train.boxes import BoxFinder, match
from ppdata.commands.train.layers import conv_block
from ppdata.commands.train.task import SHOWN, Batch, Task
from ppdata.datasets.interface import BaseDataSet

_STEEPNESS = 50
_TINY = 1e-6


class Detector(nn.Layer):
    """Gives the logits of the text map and of the threshold map, at the image's size."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.quarter = nn.Sequential(conv_block(3, channels // 2, 2), conv_block(channels // 2, channels, 2))
        self.eighth = conv_block(channels, wide, 2)
        self.sixteenth = nn.Sequential(conv_block(wide, wide, 2), conv_block(wide, wide))
        self.merge_eighth = conv_block(wide, channels)
        self.merge_quarter = conv_block(channels, channels)
        self.head = nn.Conv2D(channels, 2, 1)

    def forward(self, images: Any) -> Any:
        quarter = self.quarter(images)
        eighth = self.eighth(quarter)
        eighth = self.merge_eighth(eighth + functional.interpolate(self.sixteenth(eighth), eighth.shape[2:]))
        quarter = self.merge_quarter(quarter + functional.interpolate(eighth, quarter.shape[2:]))
        return functional.interpolate(self.head(quarter), images.shape[2:], mode="bilinear")


@options
class _Weights:
    """The `Loss` section."""

    name: str = ""
    alpha: NonNegativeFloat = 5  # of the text map
    beta: NonNegativeFloat = 10  # of the threshold map
    ohem_ratio: NonNegativeFloat = 3  # hardest background pixels for each pixel of text


@options
class CompactDB(Task):
    model_type = "det"
    sections: ClassVar = {"Loss": "DBLoss", "PostProcess": "DBPostProcess", "Metric": "DetMetric"}
    train_keys = ("image", "threshold_map", "threshold_mask", "shrink_map", "shrink_mask")
    eval_keys = ("image", "shape", "polys", "ignore_tags")
    indicators = ("hmean", "precision", "recall")

    channels: PositiveInt = 16

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> Any:
        self._weights = parse(_Weights, config.get("Loss"), "Loss")
        self._finder = parse(BoxFinder, config.get("PostProcess"), "PostProcess")
        return Detector(max(2, self.channels))

    def loss(self, model: Any, batch: Batch) -> Any:
        logits, threshold = paddle.unbind(model(batch["image"]), 1)
        threshold, text, mask = functional.sigmoid(threshold), batch["shrink_map"], batch["shrink_mask"]
        entropy = functional.binary_cross_entropy_with_logits(logits, text, reduction="none")
        text_loss = _mean(entropy, self._text_and_hardest_background(entropy.numpy(), text.numpy(), mask.numpy()))
        threshold_loss = _mean((threshold - batch["threshold_map"]).abs(), batch["threshold_mask"])
        binary = functional.sigmoid(_STEEPNESS * (functional.sigmoid(logits) - threshold)) * mask
        dice_loss = 1 - 2 * (binary * text).sum() / (binary.sum() + (text * mask).sum() + _TINY)
        return self._weights.alpha * text_loss + self._weights.beta * threshold_loss + dice_loss

    def _text_and_hardest_background(self, entropy: np.ndarray, text: np.ndarray, mask: np.ndarray) -> Any:
        chosen = text * mask
        background = entropy * (mask - chosen)
        # At least some, so that a batch of empty pages teaches too.
        count = min(max(int(chosen.sum() * self._weights.ohem_ratio), text.size // 1000 + 1), text.size)
        hard = (background >= np.partition(background, -count, axis=None)[-count]) & (background > 0)
        return paddle.to_tensor(chosen + hard)

    def evaluate(self, model: Any, batches: Iterable[Batch]) -> tuple[dict[str, float], list[str]]:
        counts = []
        for batch in batches:
            maps = functional.sigmoid(model(batch["image"])[:, 0]).numpy()
            labels = (batch[key].numpy() for key in self.eval_keys[1:])
            for probability, shape, polygons, ignored in zip(maps, *labels, strict=True):
                counts.append(match(self._finder.find(probability, *shape[:2]), polygons, ignored))
        matched, found, wanted = np.sum(counts, axis=0).tolist()
        scores = {"precision": matched / max(found, 1), "recall": matched / max(wanted, 1)}
        shown = ["{} right of {} boxes, for {} texts".format(*page) for page in counts[:SHOWN]]
        return scores | {"hmean": 2 * matched / max(found + wanted, 1)}, shown


def _mean(values: Any, weights: Any) -> Any:
    return (values * weights).sum() / (weights.sum() + _TINY)
