"""Read landmarks from heatmaps, and compute gaze from the landmarks. Both are differentiable.

Half a pixel is a degree, so these functions need fp32.
"""

import torch
from torch import Tensor

from gazeline.geometry.eyeball import EYEBALL_CENTRE, IRIS_CENTRE
from gazeline.geometry.patch import HEIGHT_PX, WIDTH_PX

HEATMAP_STRIDE_PX = 4

_EXACT_SINE = 0.9  # the sine of 64°, up to which Eq. 2 is followed exactly
_MAX_SINE = 0.99  # short of 1, where the arcsine's gradient is infinite
_DEG_PER_RAD = 180 / torch.pi  # rad2deg cannot be exported to ONNX


def cell_centres_px(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the x of each heatmap column and the y of each row, in the patch's pixels."""
    first_px = (HEATMAP_STRIDE_PX - 1) / 2
    return (
        torch.arange(first_px, WIDTH_PX, HEATMAP_STRIDE_PX, device=device),
        torch.arange(first_px, HEIGHT_PX, HEATMAP_STRIDE_PX, device=device),
    )


def soft_argmax_px(heatmaps: Tensor) -> Tensor:
    """Return the (..., 2) mean (x, y) of (..., h, w) heatmaps that each sum to 1.

    This is Eq. 6 of the HybridGazeNet paper.
    """
    x_px, y_px = cell_centres_px(heatmaps.device)
    return torch.stack([heatmaps.sum(-2) @ x_px, heatmaps.sum(-1) @ y_px], -1)


def reconstruct_deg(landmarks_px: Tensor, radius_px: Tensor) -> Tensor:
    """Compute (N, 2) pitch and yaw from (N, 10, 2) landmarks and (N,) eyeball radii.

    This is Eq. 2 of the HybridGazeNet paper, which it repeats as Eq. 5. With our signs:

        pitch = arcsin((eyeball y - iris y) / radius)
        yaw = arcsin((eyeball x - iris x) / (radius * cos(pitch)))

    It is exact up to 64° from the camera. Further out, the iris is pulled in smoothly. An untrained
    network puts the iris outside the eyeball, where a hard clamp would leave no gradient.
    """
    sines = (landmarks_px[:, EYEBALL_CENTRE] - landmarks_px[:, IRIS_CENTRE]) / radius_px[:, None]
    left, up = _keep_inside_eyeball(sines).unbind(-1)
    toward = (1 - left.square() - up.square()).sqrt()
    return torch.stack([up.asin(), torch.atan2(left, toward)], -1) * _DEG_PER_RAD


def _keep_inside_eyeball(sines: Tensor) -> Tensor:
    """Shorten the (N, 2) vectors that are longer than `_EXACT_SINE` to less than `_MAX_SINE`."""
    length = sines.square().sum(-1, keepdim=True).clamp(min=_EXACT_SINE**2).sqrt()
    excess = length - _EXACT_SINE
    room = _MAX_SINE - _EXACT_SINE
    new_length = _EXACT_SINE + room * excess / (room + excess)
    return sines * new_length / length
