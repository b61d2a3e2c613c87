"""Finding the recipe for a photo. The model maps both to vectors, so that a photo lies near to its recipe."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import paddle
from paddle import Tensor, nn
from paddle.nn import functional
from pydantic import PositiveInt

from ppdata.base.options import options
from ppdata.commands.train.layers import conv_block
from ppdata.commands.train.task import MAX_PREDICTIONS_SHOWN, Evaluation, NamedBatch, Task, find_operator
from ppdata.datasets.interface import BaseDataSet
from ppdata.imaug.common.tokens import RecipeEncode

# Similarities lie between -1 and 1. They are divided by this, to give logits that differ enough.
_TEMPERATURE = 0.1
# Recipes are ranked within groups of about this size, as is usual on the Recipe1M dataset.
_GROUP_SIZE = 1000


class JointEmbedding(nn.Layer):
    """Gives the vectors of a batch's photos, and those of its recipes. Each vector has the length 1."""

    def __init__(self, ingredient_count: int, instruction_size: int, channels: int) -> None:
        super().__init__()
        size = 4 * channels
        self.photo = nn.Sequential(
            conv_block(3, channels, stride=4, kernel_size=5),
            conv_block(channels, 2 * channels, stride=2),
            conv_block(2 * channels, size, stride=2),
            nn.AdaptiveAvgPool2D(1),
            nn.Flatten(),
            nn.Linear(size, size),
        )
        self.ingredients = nn.Linear(ingredient_count, size)
        self.instructions = nn.Linear(instruction_size, size, weight_attr=nn.initializer.Constant(0))

    def forward(self, batch: NamedBatch) -> tuple[Tensor, Tensor]:
        instruction_counts = batch["instruction_count"].astype("float32").clip(min=1)
        mean_instruction = batch["instructions"].sum(axis=1) / instruction_counts[:, None]
        recipes = self.ingredients(batch["multi_hot"]) + self.instructions(functional.normalize(mean_instruction))
        photos = self.photo(batch["small_image"])
        return functional.normalize(photos), functional.normalize(recipes)


@options
class CompactRecipe(Task):
    """Trains a model that finds the recipe for a photo. It takes the batches of `RecipeCollator`.

    Settings:
        channels: the width of the first convolution. The vectors have 4 times as many values.
        instruction_size: the number of values that the dataset has for one instruction.
    """

    model_type = "retrieval"
    section_names: ClassVar = {"Loss": "ContrastiveLoss"}
    train_keys = ("small_image", "instructions", "instruction_count", "multi_hot", "id")
    eval_keys = train_keys
    indicators = ("recall_1", "recall_5", "recall_10")

    channels: PositiveInt = 16
    instruction_size: PositiveInt = 1024

    def build(self, config: Mapping[str, Any], dataset: BaseDataSet) -> nn.Layer:
        self._ingredient_names = find_operator(dataset, RecipeEncode).character
        return JointEmbedding(len(self._ingredient_names), self.instruction_size, self.channels)

    def class_names(self) -> Sequence[str]:
        return self._ingredient_names

    def loss(self, model: nn.Layer, batch: NamedBatch) -> Tensor:
        """Each photo must pick its recipe from the batch, and each recipe must pick its photo."""
        photos, recipes = model(batch)
        logits = photos @ recipes.T / _TEMPERATURE
        right_answers = paddle.arange(len(photos))
        photo_loss = functional.cross_entropy(logits, right_answers)
        recipe_loss = functional.cross_entropy(logits.T, right_answers)
        return (photo_loss + recipe_loss) / 2

    def evaluate(self, model: nn.Layer, batches: Iterable[NamedBatch]) -> Evaluation:
        photo_vectors = []
        recipe_vectors = []
        recipe_ids = []
        for batch in batches:
            photos, recipes = model(batch)
            photo_vectors.append(photos.numpy())
            recipe_vectors.append(recipes.numpy())
            recipe_ids += batch["id"]
        ranks = rank_recipes(np.concatenate(photo_vectors), np.concatenate(recipe_vectors))
        scores = {"median_rank": float(np.median(ranks))}
        for places in (1, 5, 10):
            scores[f"recall_{places}"] = float(np.mean(ranks <= places))
        shown = zip(recipe_ids[:MAX_PREDICTIONS_SHOWN], ranks, strict=False)
        predictions = [f"{recipe_id}: its photo ranks it {rank}" for recipe_id, rank in shown]
        return Evaluation(scores, predictions)


def rank_recipes(photos: np.ndarray, recipes: np.ndarray) -> np.ndarray:
    """For each photo, sort the recipes by similarity, and return the place of the right recipe. The best place is 1.

    Another recipe that is exactly as similar comes before the right one.
    """
    group_count = max(1, len(photos) // _GROUP_SIZE)
    ranks = []
    for group in np.array_split(np.arange(len(photos)), group_count):
        similarities = photos[group] @ recipes[group].T
        similarity_to_right_recipe = similarities.diagonal()[:, None]
        ranks.append(np.count_nonzero(similarities >= similarity_to_right_recipe, axis=1))
    return np.concatenate(ranks)
