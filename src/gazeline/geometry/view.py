"""The model's view, in which every eye is a level left eye. Nothing outside a model is mirrored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats, roll, rotation, to_angles, to_vector
from gazeline.geometry.eyeball import MIRRORED_LANDMARKS
from gazeline.geometry.patch import WIDTH_PX, Image


@dataclass(frozen=True)
class View:
    """How each of N samples enters the model."""

    is_right: NDArray[np.bool_]
    roll_deg: Floats  # the turn that its patch was cut with
    toward_deg: Floats | None = None  # (N, 2): the direction that its patch was cut to face

    def mirror_patches(self, patches: Image) -> Image:
        """(N, H, W) or (N, H, W, 3) patches into the view, or back."""
        mirrored = patches.copy()
        mirrored[self.is_right] = patches[self.is_right, :, ::-1]
        return mirrored

    def mirror_landmarks(self, landmarks_px: Floats) -> Floats:
        """(N, 10, 2) landmarks into the view, or back."""
        mirrored = landmarks_px[:, MIRRORED_LANDMARKS] * [-1, 1] + [WIDTH_PX - 1, 0]
        return np.where(self.is_right[:, None, None], mirrored, landmarks_px)

    def gaze_to_model(self, gaze_deg: Floats) -> Floats:
        """(N, 2) directions from the dataset's frame into the view."""
        if self.toward_deg is not None:
            gaze_deg = to_angles(
                np.einsum("nji,nj->ni", rotation(self.toward_deg), to_vector(gaze_deg))
            )
        return self._mirror_yaw(roll(gaze_deg, self.roll_deg))

    def gaze_from_model(self, gaze_deg: Floats) -> Floats:
        gaze_deg = roll(self._mirror_yaw(gaze_deg), -self.roll_deg)
        if self.toward_deg is None:
            return gaze_deg
        return to_angles(np.einsum("nij,nj->ni", rotation(self.toward_deg), to_vector(gaze_deg)))

    def sigma_from_model(self, sigma_deg: Floats) -> Floats:
        """(N, 2) deviations of independent pitch and yaw, along the dataset's axes."""
        swapped = np.sin(np.radians(self.roll_deg))[:, None] ** 2
        return np.asarray(np.sqrt((1 - swapped) * sigma_deg**2 + swapped * sigma_deg[:, ::-1] ** 2))

    def _mirror_yaw(self, gaze_deg: Floats) -> Floats:
        return np.where(self.is_right[:, None], gaze_deg * [1, -1], gaze_deg)
