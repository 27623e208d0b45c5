"""The losses of hybrid training: gaze on every eye, landmarks and radius on synthetic ones."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from gazeline.models.network import Output
from gazeline.models.reconstruction import cell_centres_px
from gazeline.storage.settings import Loss


@dataclass(frozen=True)
class Targets:
    """Labels of N eyes. The first S are synthetic, and only they have an eyeball."""

    gaze_deg: Tensor  # (N, 2)
    landmarks_px: Tensor  # (S, 10, 2)
    radius_px: Tensor  # (S,)


def hybrid_losses(
    output: Output, kappa_deg: Tensor, targets: Targets, settings: Loss, angular: bool = False
) -> dict[str, Tensor]:
    """The weighted terms of Eq. 11 that the network has heads for. Their sum is the loss."""
    synthetic, axis_deg = len(targets.radius_px), output.optical_axis_deg
    visual_deg = axis_deg + kappa_deg if settings.learns_kappa else axis_deg
    gaze_deg = torch.cat([axis_deg[:synthetic], visual_deg[synthetic:]])
    if angular:
        losses = {"gaze": settings.gaze_weight * angular_loss_deg(gaze_deg, targets.gaze_deg)}
    else:
        losses = {
            "gaze": settings.gaze_weight * gaze_loss(gaze_deg, targets.gaze_deg, output.alpha)
        }
    if synthetic and output.heatmaps is not None:
        wanted = target_heatmaps(targets.landmarks_px, settings.heatmap_sigma_px)
        apart = (output.heatmaps[:synthetic] - wanted).abs().sum((1, 2, 3)).mean()
        losses["heatmap"] = settings.heatmap_weight * apart
    if synthetic and output.radius_px is not None:
        apart_px = functional.l1_loss(output.radius_px[:synthetic], targets.radius_px)
        losses["radius"] = settings.radius_weight * apart_px
    return losses


def gaze_loss(gaze_deg: Tensor, true_deg: Tensor, alpha: Tensor) -> Tensor:
    """Eq. 15, with the quadratic part under 1° that gives it a lower bound."""
    error = functional.smooth_l1_loss(gaze_deg, true_deg, reduction="none")
    return (torch.exp(-alpha) * error + alpha / 2).sum(-1).mean()


def angular_loss_deg(gaze_deg: Tensor, true_deg: Tensor) -> Tensor:
    """InitNet's loss. As printed, its arccosine has no gradient where the two are equal."""
    pitch, yaw = torch.stack([gaze_deg, true_deg]).deg2rad().unbind(-1)
    first, second = torch.stack([pitch.cos() * yaw.sin(), pitch.sin(), pitch.cos() * yaw.cos()], -1)
    sine = torch.linalg.vector_norm(torch.linalg.cross(first, second), dim=-1)
    return torch.atan2(sine, (first * second).sum(-1)).rad2deg().mean()


def target_heatmaps(landmarks_px: Tensor, sigma_px: float) -> Tensor:
    """(..., 2) points to (..., h, w) Gaussians that each sum to 1."""
    across, down = (
        # The floor keeps far tails away from subnormal numbers, which are very slow.
        (-0.5 * ((centres_px - landmarks_px[..., axis, None]) / sigma_px).square())
        .softmax(-1)
        .clamp(min=1e-12)
        for axis, centres_px in enumerate(cell_centres_px(landmarks_px.device))
    )
    return down[..., :, None] * across[..., None, :]
