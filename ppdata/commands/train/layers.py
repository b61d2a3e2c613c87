"""Parts that the reference models share."""

from typing import Any

from paddle import nn


def conv_block(inputs: int, outputs: int, stride: int | tuple[int, int] = 1, kernel: int = 3) -> Any:
    convolution = nn.Conv2D(inputs, outputs, kernel, stride, kernel // 2, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm(outputs), nn.ReLU())


def with_three_channels(images: Any) -> Any:
    return images.tile([1, 3, 1, 1]) if images.shape[1] == 1 else images


class LineFeatures(nn.Layer):
    """A vector for each 4 pixels along a line of any height: [batch, width / 4, size]."""

    _ROWS = 4

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            conv_block(3, channels, 2),
            conv_block(channels, 2 * channels, 2),
            conv_block(2 * channels, 4 * channels, (2, 1)),
        )
        self.projection = nn.Sequential(nn.Linear(4 * channels * self._ROWS, size), nn.LayerNorm(size), nn.ReLU())

    def forward(self, images: Any) -> Any:
        features = self.convolutions(with_three_channels(images))
        if features.shape[2] != self._ROWS:
            features = nn.functional.adaptive_avg_pool2d(features, (self._ROWS, features.shape[3]))
        return self.projection(features.flatten(1, 2).transpose([0, 2, 1]))
