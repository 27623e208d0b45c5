"""The model's view, in which every eye is a level left eye. Nothing outside a model is mirrored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats, roll
from gazeline.geometry.eyeball import MIRRORED_LANDMARKS
from gazeline.geometry.patch import WIDTH_PX, Image


@dataclass(frozen=True)
class View:
    """How each of N samples enters the model."""

    is_right: NDArray[np.bool_]
    roll_deg: Floats  # the turn that its patch was cut with

    def mirror_patches(self, patches: Image) -> Image:
        """(N, H, W) patches into the view, or back."""
        return np.where(self.is_right[:, None, None], patches[..., ::-1], patches)

    def mirror_landmarks(self, landmarks_px: Floats) -> Floats:
        """(N, 10, 2) landmarks into the view, or back."""
        mirrored = landmarks_px[:, MIRRORED_LANDMARKS] * [-1, 1] + [WIDTH_PX - 1, 0]
        return np.where(self.is_right[:, None, None], mirrored, landmarks_px)

    def gaze_to_model(self, gaze_deg: Floats) -> Floats:
        """(N, 2) directions from the dataset's frame into the view."""
        return self._mirror_yaw(roll(gaze_deg, self.roll_deg))

    def gaze_from_model(self, gaze_deg: Floats) -> Floats:
        return roll(self._mirror_yaw(gaze_deg), -self.roll_deg)

    def sigma_from_model(self, sigma_deg: Floats) -> Floats:
        """(N, 2) deviations of independent pitch and yaw, along the dataset's axes."""
        swapped = np.sin(np.radians(self.roll_deg))[:, None] ** 2
        return np.asarray(np.sqrt((1 - swapped) * sigma_deg**2 + swapped * sigma_deg[:, ::-1] ** 2))

    def _mirror_yaw(self, gaze_deg: Floats) -> Floats:
        return np.where(self.is_right[:, None], gaze_deg * [1, -1], gaze_deg)
