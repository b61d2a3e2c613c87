"""Finding text on a page, with a compact detector that uses differentiable binarization (DB; Liao et al., 2020)."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.nn import functional
from pydantic import NonNegativeFloat, PositiveInt

from ppdata.base.options import options, parse
from ppdata.commands.train.boxes import BoxFinder, MatchCounts, match_boxes
from ppdata.commands.train.layers import conv_block
from ppdata.commands.train.task import MAX_PREDICTIONS_SHOWN, Evaluation, NamedBatch, Task
from ppdata.datasets.interface import BaseDataSet

# How sharply the binary map goes from 0 to 1 where the probability passes the threshold.
_STEEPNESS = 50
# This is added to a divisor, so that it is never 0.
_EPSILON = 1e-6
# At least one pixel in this many counts as hard background, so that the model also learns from pages without text.
_PIXELS_FOR_ONE_HARD_PIXEL = 1000
# The first layer has half of the channels, and needs at least one.
_MIN_CHANNELS = 2


class Detector(nn.Layer):
    """Gives logits of the shape [batch, 2, height, width]. The first map is for text, and the second for the threshold.

    Each part is named for the size of its output. For example, `quarter` gives a quarter of the height and the width.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.quarter = nn.Sequential(
            conv_block(3, channels // 2, stride=2), conv_block(channels // 2, channels, stride=2)
        )
        self.eighth = conv_block(channels, wide, stride=2)
        self.sixteenth = nn.Sequential(conv_block(wide, wide, stride=2), conv_block(wide, wide))
        self.merge_eighth = conv_block(wide, channels)
        self.merge_quarter = conv_block(channels, channels)
        self.head = nn.Conv2D(channels, 2, 1)

    def forward(self, images: Tensor) -> Tensor:
        quarter = self.quarter(images)
        eighth = self.eighth(quarter)
        sixteenth = self.sixteenth(eighth)
        eighth = self.merge_eighth(eighth + functional.interpolate(sixteenth, eighth.shape[2:]))
        quarter = self.merge_quarter(quarter + functional.interpolate(eighth, quarter.shape[2:]))
        return functional.interpolate(self.head(quarter), images.shape[2:], mode="bilinear")


@options
class _LossSettings:
    """The `Loss` section.

    Settings:
        name: it is checked when the task is created.
        alpha: the weight of the text map's loss.
        beta: the weight of the threshold map's loss.
        ohem_ratio: for each pixel of text, how many of the hardest background pixels count in the text map's loss.
    """

    name: str = ""
    alpha: NonNegativeFloat = 5
    beta: NonNegativeFloat = 10
    ohem_ratio: NonNegativeFloat = 3


@options
class CompactDB(Task):
    """Trains a text detector on the maps of `MakeShrinkMap` and `MakeBorderMap`.

    Settings:
        channels: the width of the layers at a quarter of the image's size. The other layers grow with it.
    """

    model_type = "det"
    section_names: ClassVar = {"Loss": "DBLoss", "PostProcess": "DBPostProcess", "Metric": "DetMetric"}
    train_keys = ("image", "threshold_map", "threshold_mask", "shrink_map", "shrink_mask")
    eval_keys = ("image", "shape", "polys", "ignore_tags")
    indicators = ("hmean", "precision", "recall")

    channels: PositiveInt = 16

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> nn.Layer:
        self._loss_settings = parse(_LossSettings, config.get("Loss"), "Loss")
        self._box_finder = parse(BoxFinder, config.get("PostProcess"), "PostProcess")
        return Detector(max(_MIN_CHANNELS, self.channels))

    def loss(self, model: nn.Layer, batch: NamedBatch) -> Tensor:
        text_logits, threshold_logits = paddle.unbind(model(batch["image"]), 1)
        threshold = functional.sigmoid(threshold_logits)
        is_text = batch["shrink_map"]
        mask = batch["shrink_mask"]  # It is 0 on texts that are ignored.

        pixel_losses = functional.binary_cross_entropy_with_logits(text_logits, is_text, reduction="none")
        is_chosen = self._choose_text_and_hardest_background(pixel_losses.numpy(), is_text.numpy(), mask.numpy())
        text_loss = _weighted_mean(pixel_losses, paddle.to_tensor(is_chosen))

        threshold_errors = (threshold - batch["threshold_map"]).abs()
        threshold_loss = _weighted_mean(threshold_errors, batch["threshold_mask"])

        probability = functional.sigmoid(text_logits)
        binary_map = functional.sigmoid(_STEEPNESS * (probability - threshold)) * mask
        overlap = (binary_map * is_text).sum()
        both_areas = binary_map.sum() + (is_text * mask).sum()
        dice_loss = 1 - 2 * overlap / (both_areas + _EPSILON)

        return self._loss_settings.alpha * text_loss + self._loss_settings.beta * threshold_loss + dice_loss

    def _choose_text_and_hardest_background(
        self, pixel_losses: np.ndarray, is_text: np.ndarray, mask: np.ndarray
    ) -> np.ndarray:
        """Return 1 for the pixels that count, and 0 for the others. Most of a page is easy background."""
        text = is_text * mask
        background_losses = pixel_losses * (mask - text)
        hard_count = int(text.sum() * self._loss_settings.ohem_ratio)
        hard_count = max(hard_count, text.size // _PIXELS_FOR_ONE_HARD_PIXEL + 1)
        hard_count = min(hard_count, text.size)
        lowest_hard_loss = np.partition(background_losses, -hard_count, axis=None)[-hard_count]
        is_hard = (background_losses >= lowest_hard_loss) & (background_losses > 0)
        return text + is_hard.astype(text.dtype)

    def evaluate(self, model: nn.Layer, batches: Iterable[NamedBatch]) -> Evaluation:
        pages: list[MatchCounts] = []
        for batch in batches:
            pages += self._match_each_page(model, batch)
        matches = sum(page.matches for page in pages)
        boxes = sum(page.boxes for page in pages)
        texts = sum(page.texts for page in pages)
        scores = {
            "precision": matches / max(boxes, 1),
            "recall": matches / max(texts, 1),
            "hmean": 2 * matches / max(boxes + texts, 1),
        }
        shown = pages[:MAX_PREDICTIONS_SHOWN]
        predictions = [f"{page.matches} right of {page.boxes} boxes, for {page.texts} texts" for page in shown]
        return Evaluation(scores, predictions)

    def _match_each_page(self, model: nn.Layer, batch: NamedBatch) -> list[MatchCounts]:
        text_logits = model(batch["image"])[:, 0]
        probabilities = functional.sigmoid(text_logits).numpy()
        shapes = batch["shape"].numpy()
        polygons = batch["polys"].numpy()
        ignore_tags = batch["ignore_tags"].numpy()
        pages = []
        for row, probability in enumerate(probabilities):
            source_height, source_width = shapes[row, :2]
            boxes = self._box_finder.find(probability, source_height, source_width)
            pages.append(match_boxes(boxes, polygons[row], ignore_tags[row]))
        return pages


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + _EPSILON)
