"""From heatmaps to landmarks to gaze, differentiably. Half a pixel is a degree: use fp32."""

import torch
from torch import Tensor

from gazeline.geometry.eyeball import EYEBALL_CENTRE, IRIS_CENTRE
from gazeline.geometry.patch import HEIGHT_PX, WIDTH_PX

HEATMAP_STRIDE_PX = 4

_EXACT_SINE, _MAX_SINE = 0.9, 0.99
_DEG_PER_RAD = 180 / torch.pi  # rad2deg cannot be exported to ONNX


def cell_centres_px(device: torch.device) -> tuple[Tensor, Tensor]:
    """The x of each heatmap column and the y of each row, in the patch."""
    first_px = (HEATMAP_STRIDE_PX - 1) / 2
    return (
        torch.arange(first_px, WIDTH_PX, HEATMAP_STRIDE_PX, device=device),
        torch.arange(first_px, HEIGHT_PX, HEATMAP_STRIDE_PX, device=device),
    )


def soft_argmax_px(heatmaps: Tensor) -> Tensor:
    """(..., h, w) maps that each sum to 1, to their (..., 2) means as (x, y). Eq. 6."""
    x_px, y_px = cell_centres_px(heatmaps.device)
    return torch.stack([heatmaps.sum(-2) @ x_px, heatmaps.sum(-1) @ y_px], -1)


def reconstruct_deg(landmarks_px: Tensor, radius_px: Tensor) -> Tensor:
    """(N, 10, 2) landmarks and (N,) radii to (N, 2) pitch and yaw. Eq. 2, with our signs.

    Exact up to 64° from the camera. Further out the iris is drawn in smoothly: an untrained
    network puts it outside the eyeball, where a hard clamp would leave no gradient.
    """
    sines = (landmarks_px[:, EYEBALL_CENTRE] - landmarks_px[:, IRIS_CENTRE]) / radius_px[:, None]
    length = sines.square().sum(-1, keepdim=True).clamp(min=_EXACT_SINE**2).sqrt()
    excess, room = length - _EXACT_SINE, _MAX_SINE - _EXACT_SINE
    left, up = (sines * (_EXACT_SINE + room * excess / (room + excess)) / length).unbind(-1)
    toward = (1 - left.square() - up.square()).sqrt()
    return torch.stack([up.asin(), torch.atan2(left, toward)], -1) * _DEG_PER_RAD
