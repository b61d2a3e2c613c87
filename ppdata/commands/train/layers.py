"""Parts that the reference models share.

In all models, checkpoints depend on the names of the layers, and on the order in which the layers are made.
"""

from paddle import Tensor, nn


def conv_block(
    in_channels: int, out_channels: int, stride: int | tuple[int, int] = 1, kernel_size: int = 3
) -> nn.Layer:
    convolution = nn.Conv2D(in_channels, out_channels, kernel_size, stride, padding=kernel_size // 2, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm(out_channels), nn.ReLU())


def with_three_channels(images: Tensor) -> Tensor:
    is_gray = images.shape[1] == 1
    return images.tile([1, 3, 1, 1]) if is_gray else images


class LineFeatures(nn.Layer):
    """Takes lines of text of any height, and gives a vector for each column of 4 pixels: [batch, width / 4, size]."""

    # The convolutions leave this many rows of a line that is 32 pixels high. Other heights are pooled to it.
    _ROWS = 4

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            conv_block(3, channels, stride=2),
            conv_block(channels, 2 * channels, stride=2),
            conv_block(2 * channels, 4 * channels, stride=(2, 1)),
        )
        self.projection = nn.Sequential(nn.Linear(4 * channels * self._ROWS, size), nn.LayerNorm(size), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        features = self.convolutions(with_three_channels(images))
        _, _, row_count, column_count = features.shape
        if row_count != self._ROWS:
            features = nn.functional.adaptive_avg_pool2d(features, (self._ROWS, column_count))
        columns = features.flatten(1, 2).transpose([0, 2, 1])  # [batch, columns, channels * rows]
        return self.projection(columns)
