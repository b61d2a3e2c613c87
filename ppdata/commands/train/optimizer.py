"""The `Optimizer` section, with PaddleOCR's names and meanings."""

import math
from bisect import bisect_right
from typing import Any, Literal

import paddle
from pydantic import NonNegativeFloat, PositiveFloat

from ppdata.base.options import Proportion, options, parse


@options
class LearningRate:
    """A function of the step, so a resumed run needs no state for it. Decay begins after the warm-up."""

    name: Literal["Const", "Cosine", "Linear", "Piecewise", "Step"] = "Const"
    learning_rate: PositiveFloat = 0.001
    warmup_epoch: NonNegativeFloat = 0
    end_lr: NonNegativeFloat = 0  # Linear
    power: PositiveFloat = 1
    decay_epochs: tuple[NonNegativeFloat, ...] = ()  # Piecewise
    values: tuple[PositiveFloat, ...] = ()
    step_size: PositiveFloat = 1  # Step, in epochs
    gamma: PositiveFloat = 0.1

    def __post_init__(self) -> None:
        if self.name == "Piecewise" and len(self.values) != len(self.decay_epochs) + 1:
            raise ValueError("Piecewise needs one more entry in `values` than in `decay_epochs`.")

    def at(self, epoch: float, epoch_count: int) -> float:
        if epoch < self.warmup_epoch:
            return self.at(self.warmup_epoch, epoch_count) * epoch / self.warmup_epoch
        epoch -= self.warmup_epoch
        match self.name:
            case "Cosine":
                return self.learning_rate * (1 + math.cos(math.pi * epoch / epoch_count)) / 2
            case "Linear":
                return self.end_lr + (self.learning_rate - self.end_lr) * (1 - epoch / epoch_count) ** self.power
            case "Piecewise":
                return self.values[bisect_right(self.decay_epochs, epoch)]
            case "Step":
                return self.learning_rate * self.gamma ** (epoch // self.step_size)
        return self.learning_rate


@options
class _Regularizer:
    name: Literal["L1", "L2"] = "L2"
    factor: NonNegativeFloat = 0


@options
class OptimizerOptions:
    name: Literal["Adam", "AdamW", "Momentum"] = "Adam"
    lr: Any = None
    regularizer: Any = None
    weight_decay: NonNegativeFloat | None = None
    beta1: Proportion = 0.9
    beta2: Proportion = 0.999
    epsilon: PositiveFloat = 1e-8
    momentum: Proportion = 0.9
    clip_norm: PositiveFloat | None = None
    clip_norm_global: PositiveFloat | None = None

    def schedule(self) -> LearningRate:
        section = {"learning_rate": self.lr} if isinstance(self.lr, int | float | str) else self.lr
        return parse(LearningRate, section, "Optimizer.lr")

    def create(self, parameters: list[Any]) -> Any:
        common: dict[str, Any] = {"learning_rate": 0.0, "parameters": parameters}
        if self.clip_norm:
            common["grad_clip"] = paddle.nn.ClipGradByNorm(self.clip_norm)
        elif self.clip_norm_global:
            common["grad_clip"] = paddle.nn.ClipGradByGlobalNorm(self.clip_norm_global)
        if self.regularizer:
            regularizer = parse(_Regularizer, self.regularizer, "Optimizer.regularizer")
            decay = getattr(paddle.regularizer, f"{regularizer.name}Decay")(regularizer.factor)
            common["weight_decay"] = regularizer.factor if self.name == "AdamW" else decay
        elif self.weight_decay is not None:
            common["weight_decay"] = self.weight_decay
        if self.name == "Momentum":
            return paddle.optimizer.Momentum(momentum=self.momentum, **common)
        return getattr(paddle.optimizer, self.name)(beta1=self.beta1, beta2=self.beta2, epsilon=self.epsilon, **common)
