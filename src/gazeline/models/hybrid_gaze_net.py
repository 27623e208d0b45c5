"""HybridGazeNet: find the iris and the eyeball, and compute the gaze from them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazeline.geometry.eyeball import LANDMARK_COUNT, MEAN_RADIUS_MM
from gazeline.geometry.patch import PX_PER_MM
from gazeline.models.reconstruction import reconstruct_deg, soft_argmax_px
from gazeline.models.resnet import ResNet18
from gazeline.storage.settings import Model

# Adam moves a weight by about the learning rate each step, and kappa has degrees to go.
_KAPPA_UNIT_DEG = 10.0


@dataclass(frozen=True)
class Output:
    """For N eyes, in the model's view."""

    heatmaps: Tensor  # (N, 10, 16, 24), each summing to 1
    landmarks_px: Tensor  # (N, 10, 2)
    radius_px: Tensor  # (N,)
    optical_axis_deg: Tensor  # (N, 2): where the eyeball points
    gaze_deg: Tensor  # (N, 2): the visual axis, which is where a person looks
    alpha: Tensor  # (N, 2): the log of the error's scale
    sigma_deg: Tensor  # (N, 2)


class HybridGazeNet(nn.Module):
    sigma_scale: Tensor

    def __init__(self, settings: Model) -> None:
        super().__init__()
        self.settings = settings
        self.backbone = ResNet18(settings.width)
        self.decoder = Decoder(self.backbone.channels, settings.decoder_width)
        self.heatmap_head = nn.Conv2d(settings.decoder_width, LANDMARK_COUNT, 1)
        self.radius_head = nn.Linear(self.backbone.channels[-1], 1)
        self.uncertainty_head = nn.Linear(self.backbone.channels[-1], 2)
        # The average person's angle between the two axes. Synthetic labels have none.
        self.kappa = nn.Parameter(torch.zeros(2))
        self.register_buffer("sigma_scale", torch.ones(2))

    def forward(self, patches: Tensor) -> Output:
        """`patches` is (N, 1, 64, 96), from 0 to 1, of left eyes or mirrored right ones."""
        levels = self.backbone(2 * patches - 1)
        decoded = self.decoder(levels)
        with torch.autocast(patches.device.type, enabled=False):
            return self._read(decoded.float(), levels[-1].float().mean((2, 3)))

    def _read(self, decoded: Tensor, pooled: Tensor) -> Output:
        logits = self.heatmap_head(decoded).contiguous()
        heatmaps = logits.flatten(2).softmax(-1).view_as(logits)
        landmarks_px = soft_argmax_px(heatmaps)
        radius_px = MEAN_RADIUS_MM * PX_PER_MM * (0.1 * self.radius_head(pooled)[:, 0]).exp()
        optical_axis_deg = reconstruct_deg(landmarks_px, radius_px)
        # The floor at 0 keeps easy synthetic eyes from outweighing real ones through e^-alpha.
        alpha = functional.softplus(self.uncertainty_head(pooled))
        return Output(
            heatmaps=heatmaps,
            landmarks_px=landmarks_px,
            radius_px=radius_px,
            optical_axis_deg=optical_axis_deg,
            gaze_deg=optical_axis_deg + _KAPPA_UNIT_DEG * self.kappa,
            alpha=alpha,
            sigma_deg=self.sigma_scale * alpha.exp(),
        )


class Decoder(nn.Module):
    """Merge the backbone's levels, coarsest first: the unseen eyeball centre needs context."""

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

    def forward(self, levels: list[Tensor]) -> Tensor:
        merged: Tensor = self.lateral[-1](levels[-1])
        for level in reversed(range(len(self.merge))):
            enlarged = functional.interpolate(merged, scale_factor=2)
            merged = self.merge[level](enlarged + self.lateral[level](levels[level]))
        return merged
