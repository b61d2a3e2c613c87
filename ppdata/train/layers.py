"""Parts that the reference models share."""

from typing import Any

from paddle import nn


def conv_block(inputs: int, outputs: int, stride: int | tuple[int, int] = 1, kernel: int = 3) -> Any:
    convolution = nn.Conv2D(inputs, outputs, kernel, stride, kernel // 2, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm(outputs), nn.ReLU())


def with_three_channels(images: Any) -> Any:
    return images.tile([1, 3, 1, 1]) if images.shape[1] == 1 else images
