"""ResNet-18 and a lighter ResNet-10, at any width.

Their parameters have torchvision's names, so timm's weights load.
"""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_SMALL_MAP_CELLS = 6  # the last stage's maps of an eye patch are 2×3


class Conv3x3(nn.Conv2d):
    """A 3×3 convolution, which runs as a matrix product on the smallest maps in bf16 on a CPU.

    There, the backward pass of the product is twice as fast as that of torch's convolution.
    """

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """Convolve (N, C, H, W) features."""
        height, width = features.shape[2:]
        is_small = height * width <= _SMALL_MAP_CELLS * self.stride[0] ** 2
        if is_small and torch.is_autocast_enabled("cpu"):
            return self._as_matrix_product(features)
        return super().forward(features)

    def _as_matrix_product(self, features: Tensor) -> Tensor:
        """Put each cell's nine neighbours side by side (im2col), and multiply by the weights."""
        height, width = features.shape[2:]
        step = self.stride[0]
        padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        taps = [
            padded[:, top : top + height : step, left : left + width : step]
            for top, left in itertools.product(range(3), range(3))
        ]
        weight = self.weight.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(torch.cat(taps, -1), weight).permute(0, 3, 1, 2)


class BasicBlock(nn.Module):
    """Two 3×3 convolutions with a shortcut round them."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.conv1 = Conv3x3(inputs, outputs, stride)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = Conv3x3(outputs, outputs)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        """Map (N, inputs, H, W) features to (N, outputs, H / stride, W / stride)."""
        hidden = functional.relu(self.bn1(self.conv1(features)), inplace=True)
        if self.stride > 1:
            # The shortcut takes its stride here. In torch 2.13 on a CPU, the backward pass of a
            # strided 1×1 convolution corrupts memory, given under 16 channels in channels-last.
            features = functional.avg_pool2d(features, 1, self.stride)
        summed = self.bn2(self.conv2(hidden)) + self.downsample(features)
        return functional.relu(summed, inplace=True)


class ResNet18(nn.Module):
    """The paper's backbone. `width` is the first stage's channel count, published as 64."""

    blocks_per_stage = 2

    def __init__(self, width: int, colours: int = 1) -> None:
        super().__init__()
        self.channels = [width, 2 * width, 4 * width, 8 * width]
        self.conv1 = self._first_convolution(colours, width)
        self.bn1 = nn.BatchNorm2d(width)
        self.layer1 = self._stage(width, width, stride=1)
        self.layer2 = self._stage(width, 2 * width, stride=2)
        self.layer3 = self._stage(2 * width, 4 * width, stride=2)
        self.layer4 = self._stage(4 * width, 8 * width, stride=2)

    def forward(self, images: Tensor, biases: Sequence[Tensor] = ()) -> list[Tensor]:
        """Map (N, C, H, W) images to features at 1/4, 1/8, 1/16 and 1/32 of their size.

        `biases`, if given, are added to the inputs of the last three stages.
        """
        levels = [self.layer1(self._stem(images))]
        for number, layer in enumerate((self.layer2, self.layer3, self.layer4)):
            features = levels[-1]
            if biases:
                features = features + biases[number]
            levels.append(layer(features))
        return levels

    def _first_convolution(self, colours: int, width: int) -> nn.Conv2d:
        return nn.Conv2d(colours, width, 7, stride=2, padding=3, bias=False)

    def _stem(self, images: Tensor) -> Tensor:
        return functional.max_pool2d(self.bn1(self.conv1(images)), 3, 2, 1).relu()

    def _stage(self, inputs: int, outputs: int, stride: int) -> nn.Sequential:
        first = BasicBlock(inputs, outputs, stride)
        others = [BasicBlock(outputs, outputs, 1) for _ in range(self.blocks_per_stage - 1)]
        return nn.Sequential(first, *others)


class ResNet10(ResNet18):
    """A backbone with one block in each stage, and one strided convolution for a stem.

    On eye patches it learns about as well as ResNet-18, from more images in the same time.
    """

    blocks_per_stage = 1

    def _first_convolution(self, colours: int, width: int) -> nn.Conv2d:
        return nn.Conv2d(colours, width, 8, stride=4, padding=2, bias=False)

    def _stem(self, images: Tensor) -> Tensor:
        return functional.relu(self.bn1(self.conv1(images)))


BACKBONES = {"resnet18": ResNet18, "resnet10": ResNet10}
