"""The losses of hybrid training: gaze on every eye, and landmarks and radius on synthetic ones.

The equation numbers are those of the HybridGazeNet paper.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from gazeline.models.network import Output
from gazeline.models.reconstruction import cell_centres_px
from gazeline.storage.config.settings import Loss


@dataclass(frozen=True)
class Targets:
    """The labels of N eyes. The first S are synthetic, and only they have an eyeball's labels."""

    gaze_deg: Tensor  # (N, 2)
    landmarks_px: Tensor  # (S, 10, 2)
    radius_px: Tensor  # (S,)
    head_deg: Tensor | None = None  # (N, 2); NaN if unknown
    group_size: int = 1  # this many synthetic eyes in a row are gazes of one person


def hybrid_losses(
    output: Output, kappa_deg: Tensor, targets: Targets, settings: Loss, angular: bool = False
) -> dict[str, Tensor]:
    """Return the weighted terms that the network has heads for. Their sum is the loss.

    They are those of Eq. 11, and any of `_further_losses` that has a weight.

    Args:
        output: The network's output for N eyes.
        kappa_deg: The (N, 2) or (2,) angle from the optical axis to the visual axis.
        targets: The labels of those eyes.
        settings: The terms' weights.
        angular: Whether gaze has the angular loss, in place of Eq. 15.
    """
    synthetic_count = len(targets.radius_px)
    # A synthetic label is the optical axis, and a real one is the visual axis.
    optical_deg = output.optical_axis_deg
    visual_deg = optical_deg + kappa_deg if settings.learns_kappa else optical_deg
    gaze_deg = torch.cat([optical_deg[:synthetic_count], visual_deg[synthetic_count:]])
    if angular:
        gaze = angular_loss_deg(gaze_deg, targets.gaze_deg)
    else:
        gaze = gaze_loss(gaze_deg, targets.gaze_deg, output.alpha)
    losses = {"gaze": settings.gaze_weight * gaze}

    if synthetic_count and output.heatmaps is not None:
        true_heatmaps = target_heatmaps(targets.landmarks_px, settings.heatmap_sigma_px)
        residuals = output.heatmaps[:synthetic_count] - true_heatmaps
        losses["heatmap"] = settings.heatmap_weight * residuals.abs().sum((1, 2, 3)).mean()  # Eq. 8
    if synthetic_count and output.radius_px is not None:
        error_px = functional.l1_loss(output.radius_px[:synthetic_count], targets.radius_px)
        losses["radius"] = settings.radius_weight * error_px  # Eq. 9, which is also Eq. 3
    return losses | _further_losses(output, targets, settings)


def _further_losses(output: Output, targets: Targets, settings: Loss) -> dict[str, Tensor]:
    """Return the weighted terms that are not in the paper, which help synthetic eyes transfer."""
    losses = {}
    count = len(targets.radius_px)
    if settings.landmark_weight and count and output.landmarks_px is not None:
        error_px = functional.l1_loss(output.landmarks_px[:count], targets.landmarks_px)
        losses["landmark"] = settings.landmark_weight * error_px
    if settings.group_weight and count and targets.group_size > 1:
        errors_deg = output.optical_axis_deg[:count] - targets.gaze_deg[:count]
        error = group_loss(errors_deg, output.alpha[:count], targets.group_size)
        losses["group"] = settings.group_weight * error
    if settings.head_pose_weight and output.head_deg is not None and targets.head_deg is not None:
        # An unknown pose gets the network's own estimate as its label, and so has no error.
        true_deg = torch.where(targets.head_deg.isnan(), output.head_deg.detach(), targets.head_deg)
        error_deg = functional.l1_loss(output.head_deg, true_deg)
        losses["head_pose"] = settings.head_pose_weight * error_deg
    return losses


def group_loss(errors_deg: Tensor, alpha: Tensor, group_size: int) -> Tensor:
    """Return the gaze loss of (N, 2) errors, once each person's mean error is taken from them.

    A network that cannot tell one face's gaze from another's draws its answers toward the mean.
    Refinement removes an offset but not such a low gain, so this term rewards following the gaze.
    """
    grouped_deg = errors_deg.view(-1, group_size, 2)
    centred_deg = (grouped_deg - grouped_deg.mean(1, keepdim=True)).view(-1, 2)
    error = functional.smooth_l1_loss(centred_deg, torch.zeros_like(centred_deg), reduction="none")
    # Sigma describes the whole error, so this term does not train it.
    return (torch.exp(-alpha.detach()) * error).sum(-1).mean()


def gaze_loss(gaze_deg: Tensor, true_deg: Tensor, alpha: Tensor) -> Tensor:
    """Return the uncertainty-weighted loss, Eq. 15, of (N, 2) gaze with (N, 2) alpha.

    With an alpha of 0 it is the L1 loss of Eq. 10. Here it is quadratic under 1°, since as printed
    Eq. 15 has no lower bound.
    """
    error = functional.smooth_l1_loss(gaze_deg, true_deg, reduction="none")
    return (torch.exp(-alpha) * error + alpha / 2).sum(-1).mean()


def angular_loss_deg(gaze_deg: Tensor, true_deg: Tensor) -> Tensor:
    """Return the mean angle between (N, 2) directions, which is InitNet's loss.

    It uses atan2, since the arccosine as printed has no gradient where the two are equal.
    """
    pitch, yaw = torch.stack([gaze_deg, true_deg]).deg2rad().unbind(-1)
    gaze, true = torch.stack([pitch.cos() * yaw.sin(), pitch.sin(), pitch.cos() * yaw.cos()], -1)
    sine = torch.linalg.vector_norm(torch.linalg.cross(gaze, true), dim=-1)
    return torch.atan2(sine, (gaze * true).sum(-1)).rad2deg().mean()


def target_heatmaps(landmarks_px: Tensor, sigma_px: float) -> Tensor:
    """Draw (..., 2) points as (..., h, w) Gaussians that each sum to 1."""
    x_px, y_px = cell_centres_px(landmarks_px.device)
    across = _gaussian(x_px - landmarks_px[..., 0, None], sigma_px)
    down = _gaussian(y_px - landmarks_px[..., 1, None], sigma_px)
    return down[..., :, None] * across[..., None, :]


def _gaussian(distance_px: Tensor, sigma_px: float) -> Tensor:
    # The floor keeps far tails away from subnormal numbers, which are very slow.
    return (-0.5 * (distance_px / sigma_px).square()).softmax(-1).clamp(min=1e-12)
