"""The `Optimizer` section, with PaddleOCR's names and meanings."""

import math
from bisect import bisect_right
from typing import Any, Literal

import paddle
from pydantic import NonNegativeFloat, PositiveFloat

from ppdata.base.options import Proportion, options, parse


@options
class LearningRate:
    """The `Optimizer.lr` section. The rate depends only on the position, so a checkpoint needs no state for it.

    Settings:
        name: how the rate falls. Its epochs count from the end of the warm-up.
        learning_rate: the rate at the end of the warm-up. `Piecewise` does not use it.
        warmup_epoch: the number of epochs in which the rate rises from 0.
        end_lr: for `Linear`, the rate that it falls toward.
        power: for `Linear`, the exponent of the curve. With 1, the curve is a straight line.
        decay_epochs: for `Piecewise`, the epochs at which the rate changes.
        values: for `Piecewise`, the first rate, and then the rate after each change.
        step_size: for `Step`, the number of epochs between two changes.
        gamma: for `Step`, the factor of each change.
    """

    name: Literal["Const", "Cosine", "Linear", "Piecewise", "Step"] = "Const"
    learning_rate: PositiveFloat = 0.001
    warmup_epoch: NonNegativeFloat = 0
    end_lr: NonNegativeFloat = 0
    power: PositiveFloat = 1
    decay_epochs: tuple[NonNegativeFloat, ...] = ()
    values: tuple[PositiveFloat, ...] = ()
    step_size: PositiveFloat = 1
    gamma: PositiveFloat = 0.1

    def __post_init__(self) -> None:
        if self.name == "Piecewise" and len(self.values) != len(self.decay_epochs) + 1:
            raise ValueError("Piecewise needs one more entry in `values` than in `decay_epochs`.")

    def rate_after(self, epochs_done: float, epoch_count: int) -> float:
        """`epochs_done` may have a fraction. `epoch_count` is the length of the whole run."""
        if epochs_done < self.warmup_epoch:
            return self._decayed_rate(0, epoch_count) * epochs_done / self.warmup_epoch
        return self._decayed_rate(epochs_done - self.warmup_epoch, epoch_count)

    def _decayed_rate(self, epochs_of_decay: float, epoch_count: int) -> float:
        match self.name:
            case "Cosine":
                angle = math.pi * epochs_of_decay / epoch_count
                return self.learning_rate * (1 + math.cos(angle)) / 2
            case "Linear":
                remaining_share = 1 - epochs_of_decay / epoch_count
                return self.end_lr + (self.learning_rate - self.end_lr) * remaining_share**self.power
            case "Piecewise":
                return self.values[bisect_right(self.decay_epochs, epochs_of_decay)]
            case "Step":
                change_count = epochs_of_decay // self.step_size
                return self.learning_rate * self.gamma**change_count
        return self.learning_rate


@options
class _Regularizer:
    name: Literal["L1", "L2"] = "L2"
    factor: NonNegativeFloat = 0


@options
class OptimizerOptions:
    """The `Optimizer` section.

    Settings:
        name: which of Paddle's optimizers is used.
        lr: a number, or the settings of `LearningRate`.
        regularizer: its `name` (L1 or L2) and its `factor`. If it is set, `weight_decay` is not used.
        weight_decay: the factor of the weight decay.
        beta1: for Adam and AdamW, how much of the mean gradient is kept in each step.
        beta2: for Adam and AdamW, how much of the mean squared gradient is kept in each step.
        epsilon: for Adam and AdamW, a small number that is added to the divisor.
        momentum: for Momentum, how much of the velocity is kept in each step.
        clip_norm: the largest norm of each parameter's gradient. If it is set, `clip_norm_global` is not used.
        clip_norm_global: the largest norm of all gradients together.
    """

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

    def create(self, parameters: list[paddle.Tensor]) -> paddle.optimizer.Optimizer:
        # The trainer sets the learning rate before each step.
        arguments: dict[str, Any] = {"learning_rate": 0.0, "parameters": parameters}
        if self.clip_norm:
            arguments["grad_clip"] = paddle.nn.ClipGradByNorm(self.clip_norm)
        elif self.clip_norm_global:
            arguments["grad_clip"] = paddle.nn.ClipGradByGlobalNorm(self.clip_norm_global)
        if self.regularizer:
            arguments["weight_decay"] = self._decay_from_regularizer()
        elif self.weight_decay is not None:
            arguments["weight_decay"] = self.weight_decay
        if self.name == "Momentum":
            return paddle.optimizer.Momentum(momentum=self.momentum, **arguments)
        adam_class = paddle.optimizer.AdamW if self.name == "AdamW" else paddle.optimizer.Adam
        return adam_class(beta1=self.beta1, beta2=self.beta2, epsilon=self.epsilon, **arguments)

    def _decay_from_regularizer(self) -> object:
        regularizer = parse(_Regularizer, self.regularizer, "Optimizer.regularizer")
        if self.name == "AdamW":  # It takes only a number.
            return regularizer.factor
        if regularizer.name == "L1":
            return paddle.regularizer.L1Decay(regularizer.factor)
        return paddle.regularizer.L2Decay(regularizer.factor)
