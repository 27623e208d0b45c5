"""ResNet-18 at any width. Its parameters have torchvision's names, so timm's weights load."""

import itertools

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
    """The backbone. `width` is the first stage's channel count, which is 64 as published."""

    def __init__(self, width: int, colours: int = 1) -> None:
        super().__init__()
        self.channels = [width, 2 * width, 4 * width, 8 * width]
        self.conv1 = nn.Conv2d(colours, width, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.layer1 = _stage(width, width, stride=1)
        self.layer2 = _stage(width, 2 * width, stride=2)
        self.layer3 = _stage(2 * width, 4 * width, stride=2)
        self.layer4 = _stage(4 * width, 8 * width, stride=2)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Map (N, C, H, W) images to features at 1/4, 1/8, 1/16 and 1/32 of their size."""
        features = functional.max_pool2d(self.bn1(self.conv1(images)), 3, 2, 1).relu()
        levels = []
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            features = layer(features)
            levels.append(features)
        return levels


def _stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(BasicBlock(inputs, outputs, stride), BasicBlock(outputs, outputs, 1))
