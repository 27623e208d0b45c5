"""HybridGazeNet with head pose as an optional input, and with a backbone that trains faster."""

import torch
from torch import Tensor, nn

from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.network import Output

_HEAD_UNIT_DEG = 20


class PosedGazeNet(HybridGazeNet):
    def __init__(self, width: int) -> None:
        super().__init__("hgn_uncertainty", width, decoder_width=8 + width // 2)
        backbone, channels = self.backbone, self.backbone.channels
        # One strided convolution stands for the stem and its pooling, and one block for each stage.
        backbone.conv1 = nn.Conv2d(1, width, 8, stride=4, padding=2, bias=False)
        self.stages = [backbone.layer1, backbone.layer2, backbone.layer3, backbone.layer4]
        for stage in self.stages:
            del stage[1]
        self.pose = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, sum(channels[:-1])))
        self.pose_head = nn.Linear(channels[-1], 2)
        self.to(memory_format=torch.channels_last)

    def forward(self, patches: Tensor, head_deg: Tensor) -> tuple[Output, Tensor]:
        """The output, and the network's own guess at the head's pose. An unknown pose is NaN."""
        pose = torch.cat([head_deg.nan_to_num() / _HEAD_UNIT_DEG, head_deg[:, :1].isfinite()], 1)
        biases = self.pose(pose)[..., None, None].split(self.backbone.channels[:-1], 1)
        stem = self.backbone.bn1(self.backbone.conv1(2 * patches - 1)).relu()
        levels = [self.stages[0](stem)]
        for stage, bias in zip(self.stages[1:], biases, strict=True):
            levels.append(stage(levels[-1] + bias))
        pooled = levels[-1].mean((2, 3))
        return self._run_heads(pooled, self.decoder(levels)), _HEAD_UNIT_DEG * self.pose_head(
            pooled
        )

    def predict(self, patches: Tensor, head_deg: Tensor) -> tuple[Tensor, Tensor]:
        """The optical axis and its unscaled sigma, over each eye and its mirror image."""
        mirror = head_deg.new_tensor([1, -1])
        plain, mirrored = self(patches, head_deg)[0], self(patches.flip(-1), mirror * head_deg)[0]
        axis_deg = torch.stack([plain.optical_axis_deg, mirror * mirrored.optical_axis_deg])
        alpha = torch.stack([plain.alpha, mirrored.alpha])
        return axis_deg.mean(0), ((2 * alpha).exp().mean(0) + axis_deg.var(0, correction=0)).sqrt()
