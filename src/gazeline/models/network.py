"""The interface that every gaze network has, so that one loop trains them all."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gazeline.geometry.patch import EYE, Patch

# Angles are learnt in this unit. Adam moves a weight by about the learning rate each step, which
# would be too slow for a weight that has whole degrees to go.
ANGLE_UNIT_DEG = 10.0


@dataclass(frozen=True)
class Output:
    """A network's raw output for N patches. A part is None if the network has no head for it."""

    optical_axis_deg: Tensor  # (N, 2): where the eyeball points, in the model's view
    alpha: Tensor  # (N, 2): the log of the error's scale; 0 without an uncertainty head
    heatmaps: Tensor | None = None  # (N, 10, 16, 24), each summing to 1
    landmarks_px: Tensor | None = None  # (N, 10, 2)
    radius_px: Tensor | None = None  # (N,)
    head_deg: Tensor | None = None  # (N, 2): its own estimate of head pose, for training alone


class GazeNetwork(nn.Module):
    """A network whose `forward` maps (N, C, H, W) images, from 0 to 1, to an `Output`.

    The images are faces, left eyes or mirrored right eyes. A second, optional argument is their
    (N, 2) head pose in the model's view, with NaN where it is unknown. `models.prediction` turns
    the output into gaze.

    Attributes:
        architecture: The arguments that build this network again. They go on its card.
        patch: How its input must be cut.
        views: How many views test-time augmentation averages: 1, 2 or 4.
        uses_synthetic: Whether it is pretrained on synthetic eyes, and sees some in each batch.
        uses_head_pose: Whether it reads the head pose that it is given.
        angular_loss: Whether it is trained on the angular error, and not on each axis's.
        sigma_scale: The (2,) factor that calibrates sigma, fitted on the validation people.
    """

    sigma_scale: Tensor

    def __init__(
        self, architecture: dict[str, object], *, patch: Patch, views: int, uses_synthetic: bool
    ) -> None:
        super().__init__()
        self.architecture = architecture | {"views": views}
        self.patch = patch
        self.views = views
        self.uses_synthetic = uses_synthetic and patch == EYE  # the renderer draws nothing else
        self.uses_head_pose = False
        self.angular_loss = False
        self.kappa = nn.Parameter(torch.zeros(2))
        self.register_buffer("sigma_scale", torch.ones(2))

    @property
    def device(self) -> torch.device:
        """Return the device that holds the weights."""
        return self.kappa.device

    @property
    def kappa_deg(self) -> Tensor:
        """Return the average person's (2,) angle kappa, from the optical to the visual axis."""
        return ANGLE_UNIT_DEG * self.kappa
