"""A joint embedding of recipes and their photos."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional
from pydantic import PositiveInt

from ppdata.base.options import options
from ppdata.commands.train.layers import conv_block
from ppdata.commands.train.task import SHOWN, Batch, Task, operator_of
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.common.tokens import RecipeEncode

_TEMPERATURE = 0.1
_CANDIDATES = 1000  # ranked against each other at a time, as is usual on Recipe1M


class JointEmbedding(nn.Layer):
    def __init__(self, names: int, step_size: int, channels: int) -> None:
        super().__init__()
        size = 4 * channels
        self.photo = nn.Sequential(
            conv_block(3, channels, 4, 5),
            conv_block(channels, 2 * channels, 2),
            conv_block(2 * channels, size, 2),
            nn.AdaptiveAvgPool2D(1),
            nn.Flatten(),
            nn.Linear(size, size),
        )
        self.ingredients = nn.Linear(names, size)
        self.instructions = nn.Linear(step_size, size, weight_attr=nn.initializer.Constant(0))

    def forward(self, batch: Batch) -> tuple[Any, Any]:
        steps = batch["instructions"].sum(axis=1) / batch["instruction_count"].astype("float32").clip(min=1)[:, None]
        recipes = self.ingredients(batch["multi_hot"]) + self.instructions(functional.normalize(steps))
        return functional.normalize(self.photo(batch["small_image"])), functional.normalize(recipes)


@options
class CompactRecipe(Task):
    model_type = "retrieval"
    sections: ClassVar = {"Loss": "ContrastiveLoss"}
    train_keys = eval_keys = ("small_image", "instructions", "instruction_count", "multi_hot", "id")
    indicators = ("recall_1", "recall_5", "recall_10")

    channels: PositiveInt = 16
    instruction_size: PositiveInt = 1024

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> Any:
        self._names = operator_of(dataset, RecipeEncode).character
        return JointEmbedding(len(self._names), self.instruction_size, self.channels)

    def meaning(self) -> Any:
        return self._names

    def loss(self, model: Any, batch: Batch) -> Any:
        photos, recipes = model(batch)
        logits, own = photos @ recipes.T / _TEMPERATURE, paddle.arange(len(photos))
        return (functional.cross_entropy(logits, own) + functional.cross_entropy(logits.T, own)) / 2

    def evaluate(self, model: Any, batches: Iterable[Batch]) -> tuple[dict[str, float], list[str]]:
        embedded, ids = [], []
        for batch in batches:
            embedded.append([side.numpy() for side in model(batch)])
            ids += batch["id"]
        ranks = rank_recipes(*np.concatenate(embedded, axis=1))
        scores = {f"recall_{top}": float(np.mean(ranks <= top)) for top in (1, 5, 10)}
        shown = [f"{key}: its photo ranks it {rank}" for key, rank in zip(ids[:SHOWN], ranks, strict=False)]
        return {"median_rank": float(np.median(ranks)), **scores}, shown


def rank_recipes(photos: np.ndarray, recipes: np.ndarray) -> np.ndarray:
    """The place of each photo's own recipe, from 1. Ties count against it."""
    ranks = []
    for group in np.array_split(np.arange(len(photos)), max(1, len(photos) // _CANDIDATES)):
        similarity = photos[group] @ recipes[group].T
        ranks.append((similarity >= similarity.diagonal()[:, None]).sum(axis=1))
    return np.concatenate(ranks)
