"""What training and inference need of any gaze network."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazeline.geometry.eyeball import LANDMARK_COUNT, MIRRORED_LANDMARKS
from gazeline.geometry.patch import EYE, WIDTH_PX, Patch

# Adam moves a weight by about the learning rate each step, and angles have degrees to go.
ANGLE_UNIT_DEG = 10.0

_VIEWS = ((False, 0), (True, 0), (False, 2), (True, 2))  # mirrored, and the shift in pixels


@dataclass(frozen=True)
class Output:
    """For N eyes, in the model's view. A part is None where the network has no head for it."""

    optical_axis_deg: Tensor  # (N, 2): where the eyeball points
    alpha: Tensor  # (N, 2): the log of the error's scale; 0 without uncertainty
    heatmaps: Tensor | None = None  # (N, 10, 16, 24), each summing to 1
    landmarks_px: Tensor | None = None  # (N, 10, 2)
    radius_px: Tensor | None = None  # (N,)


class Prediction(NamedTuple):
    """For N eyes, in the model's view."""

    gaze_deg: Tensor  # (N, 2): the visual axis, which is where a person looks
    sigma_deg: Tensor  # (N, 2)
    landmarks_px: Tensor  # (N, 10, 2); NaN if the network finds none


class GazeNetwork(nn.Module):
    """Takes (N, C, H, W) faces, left eyes or mirrored right ones, from 0 to 1, to an `Output`."""

    sigma_scale: Tensor

    def __init__(
        self, architecture: dict[str, object], *, patch: Patch, views: int, uses_synthetic: bool
    ) -> None:
        super().__init__()
        self.architecture = architecture | {"views": views}
        self.patch, self.views = patch, views
        self.uses_synthetic = uses_synthetic and patch == EYE  # the renderer draws nothing else
        self.angular_loss = False
        # The average person's angle between the two axes. Synthetic labels have none.
        self.kappa = nn.Parameter(torch.zeros(2))
        self.register_buffer("sigma_scale", torch.ones(2))

    @property
    def device(self) -> torch.device:
        return self.kappa.device

    @property
    def kappa_deg(self) -> Tensor:
        return ANGLE_UNIT_DEG * self.kappa

    def predict(self, patches: Tensor) -> Prediction:
        """The mean over the views: each eye, its mirror image, and both again a little shifted."""
        views = _VIEWS[: self.views]
        # As one batch: for a single eye, most of the time goes in reading the weights.
        output: Output = self(torch.cat([_seen(patches, *view) for view in views]))
        found_px = output.landmarks_px
        if found_px is None:
            found_px = torch.nan * output.alpha[:, None].expand(-1, LANDMARK_COUNT, -1)
        axis_deg, alpha, found_px = (
            part.reshape(len(views), -1, *part.shape[1:])
            for part in (output.optical_axis_deg, output.alpha, found_px)
        )
        undone = [_undone(axis_deg[at], found_px[at], *view) for at, view in enumerate(views)]
        axis_deg, found_px = map(torch.stack, zip(*undone, strict=True))
        # The variance of the views as a mixture: those that disagree are less sure.
        variance = (2 * alpha).exp().mean(0) + axis_deg.var(0, correction=0)
        sigma_deg = variance.sqrt() * self.sigma_scale
        return Prediction(axis_deg.mean(0) + self.kappa_deg, sigma_deg, found_px.mean(0))


def _seen(patches: Tensor, mirrored: bool, shift_px: int) -> Tensor:
    seen = patches.flip(-1) if mirrored else patches
    return functional.pad(seen, (shift_px, -shift_px) * 2, mode="replicate")


def _undone(
    axis_deg: Tensor, found_px: Tensor, mirrored: bool, shift_px: int
) -> tuple[Tensor, Tensor]:
    found_px = found_px - shift_px
    return mirror_answers(axis_deg, found_px) if mirrored else (axis_deg, found_px)


def mirror_answers(gaze_deg: Tensor, landmarks_px: Tensor) -> tuple[Tensor, Tensor]:
    x_px, y_px = landmarks_px[:, MIRRORED_LANDMARKS].unbind(-1)
    return gaze_deg * gaze_deg.new_tensor([1, -1]), torch.stack([WIDTH_PX - 1 - x_px, y_px], -1)
