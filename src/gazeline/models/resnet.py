"""ResNet-18 at any width, under the parameter names of torchvision and timm."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_SMALL_MAP_CELLS = 6


class Conv3x3(nn.Conv2d):
    """On the smallest maps in bf16, a CPU finds the gradient twice as fast as a matrix product."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        (height, width), step = features.shape[2:], self.stride[0]
        if height * width > _SMALL_MAP_CELLS * step**2 or not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        taps = [
            padded[:, top : top + height : step, left : left + width : step]
            for top in range(3)
            for left in range(3)
        ]
        weight = self.weight.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(torch.cat(taps, -1), weight).permute(0, 3, 1, 2)


class BasicBlock(nn.Module):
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
        hidden = functional.relu(self.bn1(self.conv1(features)), inplace=True)
        if self.stride > 1:
            # The same as a strided 1×1 convolution, whose backward pass corrupts memory in
            # torch 2.13 on a CPU, with channels last and under 16 of them.
            features = functional.avg_pool2d(features, 1, self.stride)
        summed = self.bn2(self.conv2(hidden)) + self.downsample(features)
        return functional.relu(summed, inplace=True)


class ResNet18(nn.Module):
    """`width` is the first stage's channel count; the published network has 64."""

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
        """(N, C, H, W) images to features at 1/4, 1/8, 1/16 and 1/32 of their size."""
        features = functional.max_pool2d(self.bn1(self.conv1(images)), 3, 2, 1).relu()
        levels = []
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            features = layer(features)
            levels.append(features)
        return levels


def _stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(BasicBlock(inputs, outputs, stride), BasicBlock(outputs, outputs, 1))
