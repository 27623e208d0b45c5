"""HybridGazeNet, which computes gaze from the iris and the eyeball, and plainer networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazeline.geometry.eyeball import LANDMARK_COUNT, MEAN_RADIUS_MM
from gazeline.geometry.patch import PATCHES, PX_PER_MM
from gazeline.models.network import ANGLE_UNIT_DEG, GazeNetwork, Output
from gazeline.models.reconstruction import reconstruct_deg, soft_argmax_px
from gazeline.models.resnet import ResNet18
from gazeline.storage.designs import DESIGNS


class HybridGazeNet(GazeNetwork):
    """`name` is one of `DESIGNS`, and decides which heads there are."""

    def __init__(self, name: str, width: int, decoder_width: int, views: int = 1) -> None:
        design = DESIGNS[name]
        architecture = {"name": name, "width": width, "decoder_width": decoder_width}
        patch = PATCHES[design.patch]
        super().__init__(architecture, patch=patch, views=views, uses_synthetic=design.synthetic)
        self.angular_loss = design.angular_loss
        self.backbone = ResNet18(width, patch.channels)
        features = self.backbone.channels[-1]
        self.gaze_head = None if design.geometry else nn.Linear(features, 2)
        self.radius_head = nn.Linear(features, 1) if design.radius else None
        self.uncertainty_head = nn.Linear(features, 2) if design.uncertainty else None
        self.decoder = (
            FpnDecoder(self.backbone.channels, decoder_width) if design.landmarks else None
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, patches: Tensor) -> Output:
        levels = self.backbone(2 * patches - 1)
        heatmaps = None if self.decoder is None else self.decoder(levels)
        with torch.autocast(patches.device.type, enabled=False):
            return self._read(levels[-1].float().mean((2, 3)), heatmaps)

    def _read(self, pooled: Tensor, heatmaps: Tensor | None) -> Output:
        landmarks_px = None if heatmaps is None else soft_argmax_px(heatmaps)
        radius_px = None
        if self.radius_head is not None:
            radius_px = MEAN_RADIUS_MM * PX_PER_MM * (0.1 * self.radius_head(pooled)[:, 0]).exp()
        if self.gaze_head is not None:
            axis_deg = ANGLE_UNIT_DEG * self.gaze_head(pooled)
        else:
            assert landmarks_px is not None
            assert radius_px is not None
            axis_deg = reconstruct_deg(landmarks_px, radius_px)
        alpha = torch.zeros_like(axis_deg)
        if self.uncertainty_head is not None:
            # The floor at 0 keeps easy synthetic eyes from outweighing real ones through e^-alpha.
            alpha = functional.softplus(self.uncertainty_head(pooled))
        return Output(axis_deg, alpha, heatmaps, landmarks_px, radius_px)


class FpnDecoder(nn.Module):
    """Heatmaps from the backbone's levels, coarsest first: the unseen centre needs context."""

    def __init__(self, channels: list[int], width: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(count, width, 1) for count in channels)
        self.merge = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=1, bias=False),
                nn.BatchNorm2d(width),
                nn.ReLU(inplace=True),
            )
            for _ in channels[:-1]
        )
        self.head = nn.Conv2d(width, LANDMARK_COUNT, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        merged: Tensor = self.lateral[-1](levels[-1])
        for level in reversed(range(len(self.merge))):
            enlarged = functional.interpolate(merged, scale_factor=2)
            merged = self.merge[level](enlarged + self.lateral[level](levels[level]))
        with torch.autocast(merged.device.type, enabled=False):
            logits: Tensor = self.head(merged.float()).contiguous()
        return logits.flatten(2).softmax(-1).view_as(logits)
