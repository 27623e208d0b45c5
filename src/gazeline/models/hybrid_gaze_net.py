"""HybridGazeNet (arXiv 2111.11691), and the plainer networks that leave out parts of it.

    image ───── ResNet ┬ FPN decoder ─ heatmaps ─ soft-argmax ─ landmarks ┬ Eq. 2 ─ gaze
    head pose ────┘    ├ radius head ─────────────────────────────────────┘
                       └ uncertainty head ─ alpha

A model without the eyeball's geometry regresses gaze from the pooled features instead. Head pose
is optional, and is not in the paper. It says where the eyeball's centre lies behind the corners.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazeline.geometry.eyeball import LANDMARK_COUNT, MEAN_RADIUS_MM
from gazeline.geometry.patch import PATCHES, PX_PER_MM
from gazeline.models.network import ANGLE_UNIT_DEG, GazeNetwork, Output
from gazeline.models.reconstruction import reconstruct_deg, soft_argmax_px
from gazeline.models.resnet import BACKBONES
from gazeline.storage.config.designs import DESIGNS

# The radius head gives the log of the radius over the mean one, in this unit. So an untrained
# network starts near the mean, and the radius is always positive.
_LOG_RADIUS_UNIT = 0.1
_HEAD_POSE_UNIT_DEG = 20.0  # about the standard deviation of a head's yaw
_HEAD_POSE_FEATURES = 32


class HybridGazeNet(GazeNetwork):
    """Any of the built-in models.

    Args:
        name: A key of `storage.config.designs.DESIGNS`, which decides the heads that there are.
        width: The channels in the backbone's first stage.
        decoder_width: The channels in the FPN decoder.
        views: How many views test-time augmentation averages.
        backbone: A key of `models.resnet.BACKBONES`.
        head_pose: Whether head pose is an input.
    """

    def __init__(
        self,
        name: str,
        width: int,
        decoder_width: int,
        views: int = 1,
        *,
        backbone: str = "resnet18",
        head_pose: bool = False,
    ) -> None:
        design = DESIGNS[name]
        architecture = {
            "name": name,
            "backbone": backbone,
            "width": width,
            "decoder_width": decoder_width,
            "head_pose": head_pose,
        }
        patch = PATCHES[design.patch]
        super().__init__(architecture, patch=patch, views=views, uses_synthetic=design.synthetic)
        self.angular_loss = design.angular_loss
        self.uses_head_pose = head_pose
        self.backbone = BACKBONES[backbone](width, patch.channels)
        channels = self.backbone.channels
        self.gaze_head = None if design.geometry else nn.Linear(channels[-1], 2)
        self.radius_head = nn.Linear(channels[-1], 1) if design.radius else None
        self.uncertainty_head = nn.Linear(channels[-1], 2) if design.uncertainty else None
        self.decoder = FpnDecoder(channels, decoder_width) if design.landmarks else None
        self.pose_encoder = HeadPoseEncoder(channels[:-1]) if head_pose else None
        # Learning to estimate head pose helps the network where it is given none.
        self.pose_head = nn.Linear(channels[-1], 2) if head_pose else None
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, head_deg: Tensor | None = None) -> Output:
        """Run the network on (N, C, H, W) images, from 0 to 1, with any (N, 2) head pose."""
        biases = []
        if self.pose_encoder is not None and head_deg is not None:
            biases = self.pose_encoder(head_deg)
        levels = self.backbone(2 * images - 1, biases)
        heatmaps = None if self.decoder is None else self.decoder(levels)
        # Half a pixel is a degree, so the heads and the geometry stay in fp32.
        with torch.autocast(images.device.type, enabled=False):
            pooled = levels[-1].float().mean((2, 3))
            return self._run_heads(pooled, heatmaps)

    def _run_heads(self, pooled: Tensor, heatmaps: Tensor | None) -> Output:
        landmarks_px = None
        if heatmaps is not None:
            landmarks_px = soft_argmax_px(heatmaps)

        radius_px = None
        if self.radius_head is not None:
            log_ratio = _LOG_RADIUS_UNIT * self.radius_head(pooled)[:, 0]
            radius_px = MEAN_RADIUS_MM * PX_PER_MM * log_ratio.exp()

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

        head_deg = None
        if self.pose_head is not None:
            head_deg = _HEAD_POSE_UNIT_DEG * self.pose_head(pooled)
        return Output(axis_deg, alpha, heatmaps, landmarks_px, radius_px, head_deg)


class HeadPoseEncoder(nn.Module):
    """A small perceptron that turns head pose into a bias for each channel of some stages.

    An unknown pose gives no bias at all, so the rest of the network also works without this part.
    """

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.channels = channels
        self.hidden = nn.Linear(2, _HEAD_POSE_FEATURES)
        self.output = nn.Linear(_HEAD_POSE_FEATURES, sum(channels))

    def forward(self, head_deg: Tensor) -> list[Tensor]:
        """Map (N, 2) head poses, which are NaN if unknown, to each stage's (N, C, 1, 1) bias."""
        is_unknown = head_deg.isnan().any(-1, keepdim=True)
        pose = head_deg.masked_fill(is_unknown, 0) / _HEAD_POSE_UNIT_DEG
        biases = self.output(self.hidden(pose).relu()).masked_fill(is_unknown, 0)
        return list(biases[..., None, None].split(self.channels, 1))


class FpnDecoder(nn.Module):
    """A feature pyramid network that draws one heatmap for each landmark.

    It starts from the backbone's coarsest level, since the eyeball's centre cannot be seen and
    must be found from context.
    """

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
        """Map the backbone's levels to (N, 10, H / 4, W / 4) heatmaps that each sum to 1."""
        merged: Tensor = self.lateral[-1](levels[-1])
        for level in reversed(range(len(self.merge))):
            enlarged = functional.interpolate(merged, scale_factor=2)
            merged = self.merge[level](enlarged + self.lateral[level](levels[level]))
        with torch.autocast(merged.device.type, enabled=False):
            logits: Tensor = self.head(merged.float()).contiguous()
        # This is the spatial softmax, Eq. 7 of the HybridGazeNet paper.
        return logits.flatten(2).softmax(-1).view_as(logits)
